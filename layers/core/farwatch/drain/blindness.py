"""If late results fail for network reasons across unrelated domains, the node had lost its own network.

One batch is not enough to judge a long loss: it may cover only its start or end, or hold few domains, and
the last batches are not late. So the first batch that shows the loss stores a blind period, and the
following batches are judged by that period.
"""

import ipaddress
from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import attrgetter

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.parallel import chunks
from farwatch.checks.model import MAX_TIMEOUT_S
from farwatch.events import outbox
from farwatch.fields.base import printable
from farwatch.fields.times import DAY_MS, MINUTE_MS
from farwatch.fields.urls import host_of
from farwatch.locations.conditions import past_blindness
from farwatch.monitors.record import MONITORS, MonitorRef
from farwatch.results.batch import Batch, Result
from farwatch.results.outcome import MAX_DETAIL_CHARS
from farwatch.store.collection import Collection, version_of
from farwatch.store.retry import retried

LATE_AFTER_MS = 5 * MINUTE_MS
FAILING_SHARE = 0.9
UNRELATED_DOMAINS = 5
NETWORK_ERRORS = frozenset({"timeout", "unreachable", "dns_failure", "dns_not_found"})

_MONITORS_PER_READ = 25
_MOST_MONITORS = 200
_KEPT_MS = 8 * DAY_MS
_BLIND_WORDS = "this location is blind"
"""An agent of 0.1.0 has no `blind` field, and puts these words in the detail."""
_NOTE = " (not counted: this location had no network)"


class BlindPeriod(Struct):
    from_ms: int
    until_ms: int
    """When the location next uploaded, or just before its first check that reached the network again."""

    def covers(self, result: Result) -> bool:
        """A check that timed out may have started before the period's first reported failure."""
        from_ms = self.from_ms - (MAX_TIMEOUT_S * 1000 if _is_network_failure(result) else 0)
        return from_ms <= result.outcome.started_ms <= self.until_ms


BLIND_PERIODS = Collection(
    "blind-spells", "{location}", BlindPeriod, "A location's latest time without network"
)


def discount_blindness(backend: Backend, payload: str, batch: Batch) -> None:
    """Turns the batch's blind failures into `unknown`, in place. Safe to repeat."""
    scheduled = [result for result in batch.results if result.recheck is None]
    late_ms = backend.clock.now_ms() - LATE_AFTER_MS
    if not scheduled or (
        scheduled[0].outcome.started_ms >= late_ms and not any(map(_blames_target, scheduled))
    ):
        return
    scheduled.sort(key=attrgetter("outcome.started_ms"))
    for result in _judge(backend, payload, batch.location, scheduled):
        if _blames_target(result):
            outcome = result.outcome
            outcome.status, outcome.blind = "unknown", True
            outcome.detail = printable(outcome.detail or "", MAX_DETAIL_CHARS - len(_NOTE)) + _NOTE


def shows_blindness(results: Sequence[Result]) -> bool:
    """Whether every result is `unknown`, and at least one because the location failed its self-test."""
    return all(result.outcome.status == "unknown" for result in results) and any(
        result.outcome.blind or _BLIND_WORDS in (result.outcome.detail or "") for result in results
    )


@retried
def _judge(backend: Backend, payload: str, location: str, results: list[Result]) -> Sequence[Result]:
    """Those of the results, which are in order of time, that the location took while it was blind."""
    stored, now_ms = BLIND_PERIODS.get(backend, location), backend.clock.now_ms()
    blind: list[Result] = []
    period, opened = stored.value if stored else None, False
    if period and (inside := list(filter(period.covers, results))):
        if _mostly_failed(inside):
            return inside
        blind = list(takewhile(_is_network_failure, inside))
        period = BlindPeriod(period.from_ms, inside[len(blind)].outcome.started_ms - 1)
    ending = results if _mostly_failed(results) else [*takewhile(_is_network_failure, results[::-1])][::-1]
    if ending and (accepted_ms := _accepted_late_ms(backend, payload, ending)):
        blind += ending
        period, opened = BlindPeriod(ending[0].outcome.started_ms, accepted_ms), True
    if period and (not stored or period != stored.value):
        writes, notice = past_blindness(backend, location, period.from_ms) if opened else ([], None)
        put = BLIND_PERIODS.put(period, location, expect=version_of(stored), expires_ms=now_ms + _KEPT_MS)
        outbox.commit(backend, [put, *writes], notice)
    return blind


def _accepted_late_ms(backend: Backend, payload: str, results: Sequence[Result]) -> int | None:
    """When they were accepted, if they came late and span enough domains.

    Time spent in our own queue does not make a result late.
    """
    late_from_ms = results[0].outcome.started_ms + LATE_AFTER_MS
    failed = (MonitorRef(result.workspace, result.monitor) for result in filter(_is_network_failure, results))
    refs = list(dict.fromkeys(failed))
    if backend.clock.now_ms() <= late_from_ms or len(refs) < UNRELATED_DOMAINS:
        return None
    accepted_ms = next((blob.modified_ms for blob in backend.blobs.list(payload)), 0)
    return accepted_ms if accepted_ms > late_from_ms and _span_enough_domains(backend, refs) else None


def _span_enough_domains(backend: Backend, refs: Sequence[MonitorRef]) -> bool:
    domains: set[str] = set()
    for chunk in chunks(refs[:_MOST_MONITORS], _MONITORS_PER_READ):
        domains.update(domain_of(found.value.target) for found in MONITORS.get_many(backend, chunk).values())
        if len(domains) >= UNRELATED_DOMAINS:
            return True
    return False


def domain_of(target: str) -> str:
    """What related targets have in common: their registered domain, or the network of their address."""
    from farwatch.checks.domain.check import registered_domain

    host = host_of(target)
    try:
        return str(ipaddress.ip_network((host, 48 if ":" in host else 24), strict=False))
    except ValueError:
        return registered_domain(host) or host


def _is_network_failure(result: Result) -> bool:
    return result.outcome.error in NETWORK_ERRORS


def _blames_target(result: Result) -> bool:
    """A network failure that is still `down`, because the node passed its self-test."""
    return result.outcome.status == "down" and result.outcome.error in NETWORK_ERRORS


def _mostly_failed(results: Iterable[Result]) -> bool:
    """An `unknown` that is not a network failure is left out of the count."""
    failures = [
        result.outcome.error in NETWORK_ERRORS
        for result in results
        if result.outcome.status != "unknown" or _is_network_failure(result)
    ]
    return sum(failures) >= FAILING_SHARE * len(failures)
