"""The DNS check: ask for one type of record, and compare the answer with what is expected."""

import contextlib
import ipaddress
import re
from dataclasses import astuple
from hashlib import blake2s
from typing import Any

import pycares

from farwatch.checks.dialling import lanes
from farwatch.checks.dns.model import DnsExpect, DnsMonitor
from farwatch.checks.dns.records import RecordType, normalise_record, record_name
from farwatch.checks.endpoints import join_endpoint
from farwatch.checks.failure import Failure
from farwatch.checks.guard import is_public
from farwatch.checks.resolver import Answer, Resolver, lookup_failure, name_is_absent
from farwatch.checks.session import CheckSession
from farwatch.checks.stopwatch import Stopwatch
from farwatch.fields.base import printable
from farwatch.fields.network import split_endpoint
from farwatch.results.facts import MAX_ANSWER_CHARS, MAX_ANSWERS, DnsFacts, Facts
from farwatch.results.outcome import Outcome

_HOLD_NAMES = ("CNAME", "MX", "NS", "PTR", "SOA", "SRV")
_FINAL_DOT = re.compile(r"(?<=[^\s.])\.(?=\s|$)")


async def check(monitor: DnsMonitor, session: CheckSession, deadline: float) -> Outcome:
    watch = Stopwatch(session.now)
    kind = getattr(pycares, f"QUERY_TYPE_{monitor.record}")
    facts = None
    try:
        (result, error), doubtful = await _ask(monitor, kind, session, watch, deadline)
        if not name_is_absent(error):
            failure = lookup_failure(monitor.target, error)
            failure.doubtful &= doubtful
            raise failure
        # An answer also holds the aliases that led to it.
        records = [record.data for record in result.answer if record.type == kind] if result else []
        answers = sorted({_text(monitor.record, record) for record in records}, key=str.casefold)
        facts = Facts(dns=_facts(answers))
        if not answers:
            no_name = error == pycares.errno.ARES_ENOTFOUND
            absent = "does not exist" if no_name else f"has no {monitor.record} record"
            raise Failure("dns_not_found", f"{monitor.host} {absent}", doubtful=not monitor.name_server)
        if fault := mismatch(monitor.record, monitor.expect, answers):
            raise Failure("dns_mismatch", f"{fault}; the answer is {', '.join(answers[:MAX_ANSWERS])}")
    except Failure as failure:
        failure.timings, failure.facts = watch.timings(), facts
        raise
    return Outcome("up", timings=watch.timings(), facts=facts)


async def _ask(
    monitor: DnsMonitor, kind: int, session: CheckSession, watch: Stopwatch, deadline: float
) -> tuple[Answer, bool]:
    """The answer, and whether the lack of one could be this node's doing."""
    if not monitor.name_server:
        try:
            return await session.records(monitor.host, kind, deadline), True
        finally:
            watch.lap("dns")
    host, port = split_endpoint(monitor.name_server)
    try:
        addresses = [lane[0] for lane in reversed(lanes(await session.locate(host, deadline)))]
    finally:
        watch.lap("dns")
    resolver = Resolver(",".join(join_endpoint(address, port) for address in addresses))
    try:
        answer = await resolver.records(monitor.host, kind, deadline)
        watch.lap("first_byte")
    finally:
        resolver.close()
    silent = answer[1] in (pycares.errno.ARES_ETIMEOUT, pycares.errno.ARES_ECONNREFUSED)
    return answer, silent and is_public(addresses[0])


def mismatch(record: RecordType, expect: DnsExpect, answers: list[str]) -> str | None:
    """The first expectation that the answers do not meet."""
    if expect.contains is not None:
        wanted = expect.contains.casefold()
        if record in _HOLD_NAMES:
            wanted = _FINAL_DOT.sub("", wanted)
        if address := _whole_address(record, wanted):
            found = address in answers
        else:
            found = any(wanted in answer.casefold() for answer in answers)
        if not found:
            return f"no record contains {expect.contains!r}"
    if not expect.values:
        return None
    spellings = {answer: _spellings(record, answer) for answer in answers}
    values = [normalise_record(record, value) for value in expect.values]
    present = set().union(*spellings.values())
    if missing := [value for value in values if value.casefold() not in present]:
        return f"{printable(missing[0], 120)!r} is missing"
    expected = {value.casefold() for value in values}
    if expect.exact and (extra := [answer for answer in answers if not spellings[answer] & expected]):
        return f"{printable(extra[0], 120)!r} is not expected"
    return None


def _whole_address(record: RecordType, text: str) -> str | None:
    """192.0.2.1 is no part of 192.0.2.15. Text that ends in `::` is a prefix."""
    if record in ("A", "AAAA") and not text.endswith("::"):
        with contextlib.suppress(ValueError):
            return str(ipaddress.ip_address(text.strip()))
    return None


def _spellings(record: RecordType, answer: str) -> set[str]:
    """The expected values that this answer satisfies."""
    return {answer.casefold(), answer.rpartition(" ")[2]} if record in ("MX", "SRV") else {answer.casefold()}


def _text(record: RecordType, data: Any) -> str:
    match record:
        case "A":
            return str(data.addr)
        case "AAAA":
            return normalise_record(record, data.addr)
        case "TXT":
            return _decoded(data.data)
        case "CAA":
            return f"{data.critical} {data.tag.lower()} {_decoded(data.value)}".rstrip()
    # The fields are in the order of a zone file, and each is a number or a name.
    return " ".join(
        str(part) if isinstance(part, int) else record_name(_decoded(part)) for part in astuple(data)
    )


def _decoded(text: str | bytes) -> str:
    return text if isinstance(text, str) else text.decode(errors="backslashreplace")


def _facts(answers: list[str]) -> DnsFacts:
    whole = ascii(sorted({answer.casefold() for answer in answers}))
    shown = tuple(printable(answer, MAX_ANSWER_CHARS) for answer in answers[:MAX_ANSWERS])
    return DnsFacts(shown, len(answers), blake2s(whole.encode(), digest_size=8).hexdigest())
