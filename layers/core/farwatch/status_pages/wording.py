"""The words and figures that a page, its feed, its badges and its mail share."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

from farwatch.fields.durations import describe_duration
from farwatch.status_pages.past import DayBar
from farwatch.status_pages.present import Present, State

LABELS: dict[State, str] = {
    "down": "Down",
    "affected": "Affected by another outage",
    "degraded": "Degraded",
    "maintenance": "Maintenance",
    "unknown": "No data",
    "up": "Operational",
    "paused": "Not monitored",
}
_HEADLINES: dict[State, str] = {
    "down": "Some systems are down",
    "affected": "Some systems are affected by an outage",
    "degraded": "Some systems are degraded",
    "maintenance": "Maintenance is under way",
    "unknown": "Some systems have no recent data",
    "up": "All systems operational",
    "paused": "Monitoring is paused",
}
_NAMED = 4


def headline(present: Present) -> str:
    states = {state for _, state in present.components} - {"paused"}
    if present.state == "down" and states == {"down"}:
        return "All systems are down"
    if present.state == "unknown" and states <= {"unknown"}:
        return "There is no recent data"
    return _HEADLINES[present.state]


def some(names: Sequence[str]) -> str:
    shown = [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1} more"] if len(names) > _NAMED else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def percent(uptime: float | None) -> str:
    """Rounded down, so that any downtime shows."""
    if uptime is None:
        return "no data"
    return "100%" if uptime == 100 else f"{round(uptime * 10_000) // 100 / 100:.2f}%"


def length(length_ms: int) -> str:
    return describe_duration(max(length_ms // 1000, 1))


@lru_cache(maxsize=256)
def date(at_ms: int) -> str:
    moment = datetime.fromtimestamp(at_ms // 1000, UTC)
    return f"{moment.day} {moment:%b %Y}"


def moment(at_ms: int) -> str:
    return f"{date(at_ms)}, {datetime.fromtimestamp(at_ms // 1000, UTC):%H:%M} UTC"


def day_summary(day: DayBar) -> str:
    spent = day.accounts
    parts = [
        f"{words} {length(spent_ms)}"
        for words, spent_ms in (
            ("down for", spent.down_ms),
            ("maintenance for", spent.maintenance_ms),
            ("no data for", spent.unobserved_ms + spent.paused_ms),
        )
        if spent_ms
    ]
    if not (spent.up_ms or spent.down_ms or spent.maintenance_ms):
        return "no data"
    return ", ".join(parts) or "no downtime"
