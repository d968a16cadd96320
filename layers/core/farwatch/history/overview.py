"""Uptime and the latest checks of a page of monitors, with no read per monitor."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from farwatch.backends import Backend
from farwatch.fields.times import format_time
from farwatch.history.periods import last
from farwatch.history.recent import STRIP_SLOTS
from farwatch.history.series import DOWN, STATUSES, UNKNOWN, UP, Checks
from farwatch.history.uptime import load_ledgers
from farwatch.history.view import View
from farwatch.monitors.record import Monitor
from farwatch.results.outcome import Status

_time_of = lru_cache(maxsize=1024)(format_time)
_Seen = dict[str, tuple[int, int]]
"""By location, a status and a stored total time."""


def overview(backend: Backend, monitors: Sequence[Monitor], period: str = "24h") -> dict[str, dict[str, Any]]:
    """By monitor id, for monitors of one workspace. `recent` has the latest slots, oldest first."""
    window, view = last(period, backend.clock.now_ms()), View(backend, monitors)
    ledgers = load_ledgers(view, window)
    found = {}
    for monitor in monitors:
        strip = recent_slots(view, monitor)
        observed: dict[str, Any] = next((slot for slot in reversed(strip) if slot["status"] != "unknown"), {})
        found[monitor.id] = {
            **ledgers[monitor.id].accounts().as_json(),
            "last_checked_at": observed.get("at"),
            "last_latency_ms": observed.get("latency_ms"),
            "recent": strip,
        }
    return found


def recent_slots(view: View, monitor: Monitor) -> list[dict[str, Any]]:
    """Each round's verdict, and the median latency of the locations that reached the target."""
    checks = view.recents()[monitor.id].latest(view.tail(monitor))
    return [
        {
            "at": _time_of(slot_ms),
            "status": _verdict([status for status, _ in seen.values()]),
            "latency_ms": _median([total - 1 for status, total in seen.values() if status < DOWN and total]),
        }
        for slot_ms, seen in _rounds(checks, monitor.cadence.interval_s * 1000)
    ]


def _rounds(checks: Checks, interval_ms: int) -> list[tuple[int, _Seen]]:
    """The latest rounds, oldest first, each under its last slot.

    Locations take turns within an interval. A round has at most one result of each, within one interval.
    Counting back from the newest keeps the last round whole, so one location is never taken for all.
    """
    by_slot: dict[int, _Seen] = defaultdict(dict)
    for location, series in checks.items():
        for slot_ms, status, total in zip(series.slot_ms, series.status, series.total, strict=True):
            by_slot[slot_ms][location] = status, total
    rounds: list[tuple[int, _Seen]] = []
    for slot_ms in sorted(by_slot, reverse=True):
        seen = by_slot[slot_ms]
        if rounds and rounds[-1][0] - slot_ms < interval_ms and rounds[-1][1].keys().isdisjoint(seen):
            rounds[-1][1].update(seen)
        else:
            rounds.append((slot_ms, seen))
    return rounds[:STRIP_SLOTS][::-1]


def _verdict(statuses: list[int]) -> Status:
    observers = len(statuses) - statuses.count(UNKNOWN)
    if not observers:
        return STATUSES[UNKNOWN]
    if statuses.count(UP) == observers:
        return "up"
    return "down" if 2 * statuses.count(DOWN) > observers else "degraded"


def _median(values: list[int]) -> int | None:
    return sorted(values)[(len(values) - 1) // 2] if values else None
