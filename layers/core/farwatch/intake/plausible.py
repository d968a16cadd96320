"""Whether a result from a node is one that the engine could have produced. Later stages rely on it."""

import re

import msgspec

from farwatch.fields.base import printable
from farwatch.fields.times import DAY_MS, MINUTE_MS
from farwatch.locations.protocol import IN_THE_FUTURE
from farwatch.results.batch import Result
from farwatch.results.facts import MAX_OTHER_CERTIFICATES, MAX_STEPS, Facts
from farwatch.results.outcome import MAX_DETAIL_CHARS, Outcome

MAX_AGE_DAYS = 7
CLOCK_TOLERANCE_MS = 10_000
_MAX_ANSWER_AGE_MS = 10 * MINUTE_MS
_MAX_WAIT_MS = DAY_MS + 10 * MINUTE_MS
"""A check may start up to an interval after its slot."""
_MAX_TIMING_US = 1_000_000_000
_MAX_BODY_BYTES = 1024 * 1024
_MAX_OTHER_BYTES = 32 * 1024
_CODE = re.compile(r"[a-z][a-z0-9_]{0,39}")
_ADDRESS = re.compile(r"[0-9A-Fa-f:.]{0,45}")
_INSTANTS_S = range(-62_135_596_800, 253_402_300_800)
"""The years 1 to 9999."""


def flaw(result: Result, encoded_bytes: int, now_ms: int) -> str | None:
    outcome = result.outcome
    if outcome.started_ms > now_ms + CLOCK_TOLERANCE_MS:
        return IN_THE_FUTURE
    if result.slot_ms < now_ms - MAX_AGE_DAYS * DAY_MS:
        return f"it is over {MAX_AGE_DAYS} days old"
    if not -CLOCK_TOLERANCE_MS <= outcome.started_ms - result.slot_ms <= _MAX_WAIT_MS:
        return "it did not start near its slot"
    if result.recheck is not None and outcome.started_ms < now_ms - _MAX_ANSWER_AGE_MS:
        return "it answers a recheck that is long over"
    return outcome_flaw(outcome, encoded_bytes)


def outcome_flaw(outcome: Outcome, encoded_bytes: int) -> str | None:
    if not all(0 <= span <= _MAX_TIMING_US for span in msgspec.structs.astuple(outcome.timings) if span):
        return "a timing is out of range"
    if not 0 <= (outcome.status_code or 0) <= 999:
        return "its status code is out of range"
    if outcome.error is not None and not _CODE.fullmatch(outcome.error):
        return "its error is not a code"
    if outcome.address is not None and not _ADDRESS.fullmatch(outcome.address):
        return "its address is not an IP address"
    if outcome.detail and outcome.detail != printable(outcome.detail, MAX_DETAIL_CHARS):
        return f"its detail is not one line of up to {MAX_DETAIL_CHARS} characters"
    body_bytes = len(outcome.diagnosis.body or b"") if outcome.diagnosis else 0
    if body_bytes > _MAX_BODY_BYTES or encoded_bytes - body_bytes > _MAX_OTHER_BYTES:
        return "it is too large"
    if outcome.facts and not _in_range(outcome.facts):
        return "a date or a figure among its facts is out of range"
    return None


def _in_range(facts: Facts) -> bool:
    certificate, domain, ping = facts.certificate, facts.domain, facts.ping
    if (ping and not ping.sent) or len(facts.steps) > MAX_STEPS + 1:
        return False
    certificates = (certificate, *certificate.others) if certificate else ()
    if len(certificates) > 1 + MAX_OTHER_CERTIFICATES or any(other.others for other in certificates[1:]):
        return False
    instants = [
        *(instant for each in certificates for instant in (each.not_before, each.not_after, each.expires)),
        *((domain.expires or 0,) if domain else ()),
    ]
    figures = [
        *((ping.sent, ping.received, ping.min_us, ping.mean_us, ping.max_us) if ping else ()),
        *((facts.dns.count,) if facts.dns else ()),
        *(span for step in facts.steps for span in (step.total_us, *step.phases_us.values())),
    ]
    return all(instant in _INSTANTS_S for instant in instants) and all(
        0 <= (figure or 0) <= _MAX_TIMING_US for figure in figures
    )
