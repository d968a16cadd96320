"""Promises 2, 3 and 4, for results: each acknowledged one is kept, and counted once as what it was."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import pairwise
from math import ceil

from farwatch.backends import Backend
from farwatch.history.series import STATUSES
from farwatch.history.statistics import monitor_stats
from farwatch.history.view import View
from farwatch.monitors.record import Monitor
from farwatch.results.outcome import Status
from simulation.account import Account, Look, Slot, Story, Violation, clock_of
from simulation.scenario import FOREVER_MS

SAVE_TAKES_MS = 32_000
"""From reading the clock to writing the monitor, in a request that stalls."""
_SENT_AHEAD_MS = 120_000


def read_results(view: View, monitor: Monitor) -> list[tuple[Slot, Status, int]]:
    return [
        ((location, slot_ms), STATUSES[status], total - 1)
        for checks in view.read_hours(monitor, sorted(view.raw_hours(monitor)))
        for location, series in checks.items()
        for slot_ms, status, total in zip(series.slot_ms, series.status, series.total, strict=True)
    ]


def misrecorded(
    story: Story, results: list[tuple[Slot, Status, int]], owed: Collection[Slot]
) -> Iterator[Violation]:
    """`owed` are the slots that were certain to be there before the read began."""
    times = Counter(slot for slot, _, _ in results)
    for slot in sorted(set(owed) - times.keys()):
        if not may_be_in_a_pause(story, slot):
            yield Violation(3, f"{_name(story, slot)} was acknowledged, and is lost")
    for slot, status, total_ms in results:
        really = {
            (look.status, look.total_ms)
            for result in story.offered.get(slot, ())
            for look in story.reported[slot[0], result.outcome.started_ms]
        }
        if times[slot] > 1:
            yield Violation(4, f"{_name(story, slot)} is there {times[slot]} times")
        elif (status, total_ms) not in really:
            promise = 2 if ("unknown", total_ms) in really else 4
            yield Violation(
                promise, f"{_name(story, slot)} is kept as {status} in {total_ms} ms, not as {really}"
            )


def miscounted(account: Account, backend: Backend, story: Story, monitor: Monitor) -> Iterator[Violation]:
    """Once nothing is in flight."""
    results = read_results(View(backend, [monitor]), monitor)
    yield from misrecorded(story, results, story.acknowledged.keys())
    for slot, status, _ in results:
        if not account.scenario.step.by_ms and _is_in_a_pause(story, slot, margin_ms=-SAVE_TAKES_MS):
            yield Violation(4, f"{_name(story, slot)} is counted, and the monitor was paused then")
        observed = any(r.outcome.status != "unknown" for r in story.acknowledged.get(slot, ()))
        if status == "unknown" and observed and not may_be_in_a_pause(story, slot):
            yield Violation(3, f"{_name(story, slot)} was observed and acknowledged, and is kept as unknown")
    arrived = story.acknowledged.keys() | {slot for slot, _, _ in results}
    for look in story.looks:
        if _is_owed(story, look) and (look.location, look.asked_ms) not in arrived:
            yield Violation(3, f"the agent's check of {story.name} at {clock_of(look.at_ms)} never arrived")
    yield from _extra_slots(account, story, [slot for slot, _, _ in results])
    statuses = Counter(status for _, status, _ in results)
    totals_ms = sorted(total_ms for _, status, total_ms in results if status in ("up", "degraded"))
    expected = {
        "checks": len(results) - statuses["unknown"],
        "failed": statuses["down"],
        "degraded": statuses["degraded"],
        "unknown": statuses["unknown"],
        "incidents": sum(change.type == "monitor.down" for change in story.changes) + len(story.past),
        **{
            name: totals_ms[ceil(len(totals_ms) * percent / 100) - 1] if totals_ms else None
            for name, percent in (("p50_ms", 50), ("p95_ms", 95), ("max_ms", 100))
        },
    }
    stats = monitor_stats(backend, monitor, "7d")
    if wrong := {name: (stats[name], value) for name, value in expected.items() if stats[name] != value}:
        yield Violation(4, f"the statistics of {story.name} differ, as (reported, real): {wrong}")


def may_be_in_a_pause(story: Story, slot: Slot) -> bool:
    return _is_in_a_pause(story, slot, margin_ms=SAVE_TAKES_MS)


def _is_in_a_pause(story: Story, slot: Slot, margin_ms: int) -> bool:
    """Work that was sent before a pause still runs, and its results are left out of history."""
    ends_ms = [
        # If the clock is set back during a pause, the pause still lasted as long as it did.
        max(after.wall_ms, setting.wall_ms + after.at_ms - setting.at_ms)
        for setting, after in pairwise(story.settings)
    ]
    return any(
        not setting.active and setting.wall_ms - margin_ms <= slot[1] < end_ms + margin_ms
        for setting, end_ms in zip(story.settings, [*ends_ms, FOREVER_MS], strict=True)
    )


def _is_owed(story: Story, look: Look) -> bool:
    """Intake refuses an agent's check of a monitor that has left it."""
    setting = next(setting for setting, until_ms in story.periods if look.at_ms < until_ms)
    assigned = setting.active and look.location in setting.locations
    return look.spooled and not look.recheck and assigned


def _extra_slots(account: Account, story: Story, slots: list[Slot]) -> Iterator[Violation]:
    """A save or a missed slot earns one check outside the schedule. A repeated tick earns none.

    A dispatch that is cut short between sending and marking leaves a slot that looks missed.
    """
    if any(story.name in other.settings[0].depends_on for other in account.stories.values()):
        return  # A dependant's failure has it checked at once.
    interval_ms = story.settings[-1].interval_s * 1000
    spare = 2 * len(story.settings) + account.broken_ticks * (interval_ms > 180_000)
    # Other locations bring other slots, and the old ones that were sent ahead are still checked.
    moves = sum(before.locations != after.locations for before, after in pairwise(story.settings))
    spare += moves * (_SENT_AHEAD_MS // interval_ms)
    # Time that the clock shows twice is checked twice, in other slots after an edit or from a spool.
    spare += ceil(max(-account.scenario.step.by_ms, 0) / interval_ms)
    for location in sorted({location for location, _ in slots}):
        times_ms = sorted(slot_ms for place, slot_ms in slots if place == location)
        if len(times_ms) > (times_ms[-1] - times_ms[0]) // interval_ms + 1 + spare:
            when = list(map(clock_of, times_ms))
            yield Violation(4, f"{story.name} has more checks from {location} than were due: {when}")


def _name(story: Story, slot: Slot) -> str:
    return f"the result of {story.name} from {slot[0]} for {clock_of(slot[1])}"
