"""A monitor's raw results, newest first, whole or in pages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import merge
from itertools import islice
from typing import Any, NamedTuple

from farwatch.backends import Backend
from farwatch.fields.errors import BadInput
from farwatch.fields.times import HOUR_MS, format_time
from farwatch.history.packs import key_of
from farwatch.history.periods import Period, last, starts
from farwatch.history.rollups import read_rollups
from farwatch.history.series import PHASES, STATUSES, Checks, Row, Series, between, timing_ms
from farwatch.history.statistics import settled_days
from farwatch.history.view import View
from farwatch.locations.names import display_name
from farwatch.monitors.record import Monitor
from farwatch.results.outcome import Status

_FIRST_HOURS = 2
_LATER_HOURS = 16
"""How many hours are read at once."""
_READS_PER_PAGE = 4
"""After these, a page ends even if it is not full."""
_POSITION = re.compile(r"(\d{1,15}) (.*)", re.ASCII)

LogEntry = tuple[int, str, Row]
"""A slot, a location, and the result."""


@dataclass(frozen=True)
class LogFilter:
    period: str | None = None
    status: Status | None = None
    location: str | None = None

    def at(self, location: str) -> bool:
        return self.location in (None, display_name(location))


class LogPage(NamedTuple):
    checks: list[dict[str, Any]]
    position: str | None
    """Where the next page starts, if there may be one."""


def check_log(
    backend: Backend, monitor: Monitor, wanted: LogFilter, limit: int, after: str | None = None
) -> LogPage:
    found: list[LogEntry] = []
    position = None
    for entries, position in islice(_reads(backend, monitor, wanted, after), _READS_PER_PAGE):
        found += islice(entries, limit + 1 - len(found))
        if len(found) > limit:
            position = position_of(found[limit - 1])
            break
    return LogPage([as_json(*each) for each in found[:limit]], position)


def read_log(backend: Backend, monitor: Monitor, wanted: LogFilter, after: str | None) -> Iterator[LogEntry]:
    """All of it, read as it is taken."""
    return (entry for entries, _ in _reads(backend, monitor, wanted, after) for entry in entries)


def position_of(entry: LogEntry) -> str:
    return f"{entry[0]} {entry[1]}"


def _reads(
    backend: Backend, monitor: Monitor, wanted: LogFilter, after: str | None
) -> Iterator[tuple[Iterator[LogEntry], str | None]]:
    """The entries of a few hours at a time, each with the position of the hours that are left."""
    now_ms = backend.clock.now_ms()
    before = _parse_position(after) if after else (now_ms + 1, "")
    period = Period(last(wanted.period, now_ms).start_ms if wanted.period else 0, before[0] + 1)
    view = View(backend, [monitor])
    touched = starts(period, HOUR_MS)
    hours = sorted((hour_ms for hour_ms in view.raw_hours(monitor) if hour_ms in touched), reverse=True)

    def read(some: list[int], rest: list[int]) -> tuple[Iterator[LogEntry], str | None]:
        entries = (
            entry
            for checks in view.read_hours(monitor, some)
            for entry in _newest_first(between(checks, *period), wanted)
            if entry[:2] < before
        )
        return entries, f"{rest[0] + HOUR_MS} " if rest else None

    yield read(hours[:_FIRST_HOURS], hours[_FIRST_HOURS:])
    hours = _worth_reading(view, monitor, wanted, hours[_FIRST_HOURS:])
    for start in range(0, len(hours) or 1, _LATER_HOURS):
        yield read(hours[start : start + _LATER_HOURS], hours[start + _LATER_HOURS :])


def _parse_position(text: str) -> tuple[int, str]:
    if not (found := _POSITION.fullmatch(text)):
        raise BadInput("cursor must be the next_cursor of an earlier page")
    return int(found[1]), found[2]


def _worth_reading(view: View, monitor: Monitor, wanted: LogFilter, hours: list[int]) -> list[int]:
    """Skips the hours whose rollups show no matching result, so a rare failure is found in few reads."""
    if not hours:
        return hours
    settled = settled_days(view, monitor)
    matching = {
        hour_ms
        for rollup in read_rollups(
            view.backend, "hourly", key_of(monitor.ref), Period(hours[-1], hours[0] + 1)
        )
        if wanted.at(rollup.location)
        for hour_ms, statuses in rollup.statuses()
        if not wanted.status or statuses[STATUSES.index(wanted.status)]
    }
    return [hour_ms for hour_ms in hours if hour_ms in matching or not settled(hour_ms)]


def _newest_first(checks: Checks, wanted: LogFilter) -> Iterator[LogEntry]:
    def entries(location: str, series: Series) -> Iterator[LogEntry]:
        for row in reversed(list(zip(*series, strict=True))):
            if wanted.status in (None, STATUSES[row[1]]):
                yield row[0], location, row

    return merge(*(entries(name, series) for name, series in checks.items() if wanted.at(name)), reverse=True)


def as_json(slot_ms: int, location: str, row: Row) -> dict[str, Any]:
    _, status, _, delay_ms, status_code, *timings, error, detail = row
    return {
        "slot": format_time(slot_ms),
        "started_at": format_time(max(0, slot_ms + delay_ms)),
        "location": display_name(location),
        "status": STATUSES[status],
        "status_code": status_code or None,
        "error": error or None,
        "detail": detail or None,
        "timings_ms": dict(zip(PHASES, map(timing_ms, timings), strict=True)),
    }
