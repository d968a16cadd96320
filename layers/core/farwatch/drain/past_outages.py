"""Outages that a node saw while it was cut off, and that were over before a vote could be held.

Failures in a row that began in late results are followed until they end. They become a closed incident
if, with the node's own rechecks, they reached the monitor's threshold, and most of the locations that
could observe the monitor at the time saw them too.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.drain.blindness import NETWORK_ERRORS
from farwatch.fields.base import printable
from farwatch.fields.times import DAY_MS, HOUR_MS
from farwatch.history.periods import Period, starts
from farwatch.history.series import STATUSES
from farwatch.history.view import View
from farwatch.incidents.past import record_past_outage
from farwatch.incidents.state import Observation
from farwatch.locations.directory import Directory, load_directory
from farwatch.locations.names import is_aws_region
from farwatch.monitors.record import MONITORS, Monitor, MonitorRef
from farwatch.results.batch import Result
from farwatch.results.outcome import PASSING
from farwatch.store.collection import Collection

LATE_AFTER_MS = 20_000
"""From the end of a check to the drain. A node that is connected takes a second or two."""

_CUT_OFF_AFTER_MS = 10_000
"""A result waits less than this in a node's spool, unless the node is cut off."""
_MOST_STREAKS = 1000
_DETAIL_CHARS = 120
_KEPT_MS = 30 * DAY_MS
_HOURS_COMPARED = 24


class FailureStreak(Struct, array_like=True):
    """One monitor's failures in a row at one node."""

    workspace: str
    revision: int
    first: Observation
    last_ms: int
    count: int = 0
    had_network: bool = False
    """There is evidence that the node's own loss of network did not cause these failures."""


LATE_FAILURES = Collection(
    "late-failures",
    "{location}",
    dict[str, FailureStreak],
    "Failures that a node reported late, until they end",
)


def find_past_outages(backend: Backend, location: str, scheduled: Sequence[Result]) -> None:
    """Safe to repeat. A region is never cut off: it hands in its results itself, or loses them."""
    if not scheduled or is_aws_region(location) or location in backend.regions:
        return
    stored, now_ms = LATE_FAILURES.get(backend, location), backend.clock.now_ms()
    if not stored and not any(_is_late_failure(result, now_ms) for result in scheduled):
        return
    streaks = {monitor: replace(streak) for monitor, streak in stored.value.items()} if stored else {}
    results = sorted(scheduled, key=lambda result: result.outcome.started_ms)
    if ended := _follow(streaks, location, results, now_ms):
        _judge(backend, location, ended)
    streaks = {monitor: streak for monitor, streak in streaks.items() if streak.last_ms > now_ms - _KEPT_MS}
    if streaks != (stored.value if stored else {}):
        put = LATE_FAILURES.put(streaks, location, expires_ms=now_ms + _KEPT_MS)
        backend.table.write(put if streaks else LATE_FAILURES.delete(location))


def _is_late_failure(result: Result, now_ms: int) -> bool:
    outcome = result.outcome
    ended_ms = outcome.started_ms + outcome.timings.total // 1000
    return outcome.status == "down" and now_ms - ended_ms > LATE_AFTER_MS


def _follow(
    streaks: dict[str, FailureStreak], location: str, results: Sequence[Result], now_ms: int
) -> list[tuple[MonitorRef, FailureStreak, Observation]]:
    """Updates `streaks`. Returns those that have ended, each with the result that ended it."""
    ended, passed_ms = [], 0
    cut_off_ms = results[0].outcome.started_ms + _CUT_OFF_AFTER_MS
    for result in results:
        outcome, streak = result.outcome, streaks.get(result.monitor)
        if streak and outcome.started_ms <= streak.last_ms:
            continue
        if streak and result.revision == streak.revision:
            streak.count = max(streak.count, result.failures_before)
        if outcome.status in PASSING:
            passed_ms = outcome.started_ms
        if streak and (outcome.status != "down" or result.revision != streak.revision):
            last = Observation(location, outcome.status, outcome.started_ms)
            ended.append((MonitorRef(streak.workspace, result.monitor), streaks.pop(result.monitor), last))
            streak = None
        if not streak and _is_late_failure(result, now_ms) and len(streaks) < _MOST_STREAKS:
            detail = printable(outcome.detail or "", _DETAIL_CHARS) or None
            first = Observation(
                location, "down", outcome.started_ms, outcome.error, detail, outcome.status_code
            )
            streak = streaks[result.monitor] = FailureStreak(result.workspace, result.revision, first, 0)
            # A check passed after the node was cut off, so the cut did not cause this failure.
            streak.had_network = passed_ms >= cut_off_ms
        if streak:
            streak.count, streak.last_ms = streak.count + 1, outcome.started_ms
            streak.had_network |= outcome.error not in NETWORK_ERRORS or passed_ms > streak.first.at_ms
    return ended


def _judge(
    backend: Backend, location: str, ended: Sequence[tuple[MonitorRef, FailureStreak, Observation]]
) -> None:
    stored, directory = MONITORS.get_many(backend, {ref for ref, _, _ in ended}), load_directory(backend)
    outages = [
        (monitor, streak, last)
        for ref, streak, last in ended
        if streak.had_network and ref in stored and (monitor := stored[ref].value).active
        if streak.revision >= monitor.target_revision and streak.count >= monitor.failure_threshold
    ]
    # Parents go first, so that their dependants find their incidents.
    outages.sort(key=lambda outage: "depends_on" in outage[0].settings)
    view = View(backend, list({monitor.id: monitor for monitor, _, _ in outages}.values()))
    for monitor, streak, last in outages:
        # The outage ends at most one interval after its last failure.
        span = Period(streak.first.at_ms, min(last.at_ms, streak.last_ms + monitor.cadence.interval_s * 1000))
        others, awaited = _others_saw(view, directory, monitor, location, span)
        votes = [streak.first, *others]
        if 2 * sum(vote.status == "down" for vote in votes) > len(votes) + awaited:
            record_past_outage(backend, monitor, votes, len(votes) + awaited, last, span.end_ms)


def _others_saw(
    view: View, directory: Directory, monitor: Monitor, location: str, span: Period
) -> tuple[list[Observation], int]:
    """A vote for each other location with results from then, and how many nodes may still upload theirs."""
    cadence = monitor.cadence
    others = [name for name in directory.assign(cadence.locations, cadence.needs) if name != location]
    seen: dict[str, list[Observation]] = defaultdict(list)
    hours = list(starts(span, HOUR_MS))[:_HOURS_COMPARED]
    for checks in view.read_hours(monitor, hours):
        for name in sorted(checks.keys() - {location}):  # It may have had other locations then.
            series = checks[name].between(*span)
            seen[name] += [
                Observation(name, STATUSES[status], slot_ms, error or None, detail or None)
                for slot_ms, status, error, detail in zip(
                    series.slot_ms, series.status, series.error, series.detail, strict=True
                )
                if STATUSES[status] != "unknown"
            ]
    awaited = sum(
        not seen[name]
        and (health := directory.health[name]).seen_ms is not None
        and span.start_ms - DAY_MS < (health.completed_ms or 0) < span.end_ms
        for name in others
    )
    return [_vote(results) for results in seen.values() if results], awaited


def _vote(results: list[Observation]) -> Observation:
    failures = [seen for seen in results if seen.status == "down"]
    if 2 * len(failures) > len(results):
        return failures[0]
    return next(seen for seen in results if seen.status != "down")
