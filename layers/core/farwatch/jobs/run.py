"""Running one order at its location: a region, `local` or an agent."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from farwatch.backends.errors import BackendError
from farwatch.checks.engine import Engine
from farwatch.checks.failure import Failure
from farwatch.checks.resolver import locate
from farwatch.fields.base import printable
from farwatch.fields.network import NetworkSettings
from farwatch.fields.urls import Url, parse_url
from farwatch.jobs.request import check_of
from farwatch.jobs.trace_worker import TraceUpdate
from farwatch.jobs.tracer import Busy, Tracer
from farwatch.results.job import (
    CHECK_TIMEOUT_S,
    OpenOrder,
    Part,
    PartState,
    Report,
    TestName,
    without_verdict,
)
from farwatch.results.outcome import Outcome, Timings

log = logging.getLogger(__name__)

_REPORT_EVERY_S = 0.25
_RETRY_WAITS_S = (0.2, 1, 3, 6)
_STATE_BY_ERROR: dict[str | None, PartState] = {
    "blocked_target": "failed",
    "no_icmp": "unsupported",
    "no_ipv6": "unsupported",
    "overloaded": "timed_out",
}


def run_order(engine: Engine, tracer: Tracer, order: OpenOrder, send: Callable[[Report], None]) -> None:
    """Returns when every part has ended. `send` raises `BackendError` if it is worth trying again."""
    if order.start_within_s <= 0:
        return
    url, tracing = parse_url(order.url), None
    if "trace" in order.tests:
        trace = _trace(engine.settings, tracer, url.host, order.start_within_s)
        # Not in a pool, whose threads would keep a stopping process alive until the trace ends.
        tracing = threading.Thread(target=_deliver, args=(order, trace, send), daemon=True)
        tracing.start()
    if tests := [test for test in order.tests if test != "trace"]:
        _deliver(order, _checks(engine, url, tests, order.start_within_s), send)
    if tracing:
        tracing.join()


def _checks(
    engine: Engine, url: Url, tests: Sequence[TestName], start_within_s: float
) -> Iterator[list[Part]]:
    checks = [check_of(url, test) for test in tests]
    run = engine.submit(checks, background=True, start_within_s=start_within_s)
    for finished in run.progress(_REPORT_EVERY_S):
        parts = []
        for index, outcome in finished:
            if (tests[index], outcome.error) == ("dns", "dns_not_found"):
                outcome = _ipv6_records(engine, url) or outcome
            parts.append(part_of(tests[index], outcome))
        yield parts


def _ipv6_records(engine: Engine, url: Url) -> Outcome | None:
    lookup = check_of(url, "dns", record="AAAA")
    (outcome,) = engine.submit([lookup], background=True, start_within_s=CHECK_TIMEOUT_S).outcomes()
    return outcome if outcome.status == "up" else None


def _trace(
    network: NetworkSettings, tracer: Tracer, host: str, start_within_s: float
) -> Iterator[list[Part]]:
    try:
        # traceroute gets only a vetted address, IPv4 if there is one, and never a name to look up again.
        address = min(asyncio.run(locate(network, host, CHECK_TIMEOUT_S)), key=lambda each: ":" in each)
        for update in tracer.trace(address, start_within_s):
            yield [trace_part(address, update)]
    except Failure as failure:
        yield [without_verdict("trace", "failed", failure.error, failure.detail)]
    except Busy:
        yield [without_verdict("trace", "timed_out", "overloaded", "too many traces are running here")]
    except OSError as error:
        detail = f"the probe itself failed: {error.strerror}"
        yield [without_verdict("trace", "failed", "probe_error", detail)]


def part_of(test: TestName, outcome: Outcome) -> Part:
    """`done` means that the test has a verdict, good or bad."""
    state = _STATE_BY_ERROR.get(outcome.error, "failed" if outcome.status == "unknown" else "done")
    if state != "done":
        outcome.status = "unknown"
    return Part(test, state, outcome)


def trace_part(address: str, update: TraceUpdate) -> Part:
    hops = update.hops
    match update.ending:
        case None:
            return Part("trace", "running", hops=hops)
        case "idle":
            return without_verdict("trace", "timed_out", "trace_idle", "traceroute fell silent", hops)
        case "capped":
            return without_verdict("trace", "timed_out", "trace_too_long", "traceroute ran too long", hops)
        case "broken":
            detail = f"traceroute failed: {printable(update.complaint, 200)}"
            return without_verdict("trace", "failed", "probe_error", detail, hops)
    answers = [each for hop in hops[-1:] for each in hop if each and each.address == address]
    if answers:
        timings = Timings(total=min(answer.round_trip_us for answer in answers))
        return Part("trace", "done", Outcome("up", timings=timings, address=address), hops)
    # Many healthy hosts drop a trace's probes, so this is no sign of an outage.
    return without_verdict("trace", "done", "not_reached", f"the trace ended before {address}", hops)


def _deliver(order: OpenOrder, stream: Iterator[list[Part]], send: Callable[[Report], None]) -> None:
    """What cannot be sent goes with the next report. The tests are never run again for it."""
    held: dict[TestName, Part] = {}

    def flush() -> None:
        try:
            if held:
                send(Report(1, order.workspace, order.job, list(held.values())))
                held.clear()
        except BackendError as error:
            log.warning("a report of job %s was not sent: %s", order.job, error)

    for parts in stream:
        held.update((part.test, part) for part in parts)
        flush()
    for wait_s in _RETRY_WAITS_S:
        if held:
            time.sleep(wait_s)
            flush()
