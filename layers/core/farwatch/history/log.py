"""A monitor's raw results, newest first, as pages or as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from heapq import merge
from typing import Any, NamedTuple

from farwatch.backends import Backend
from farwatch.history.packs import key_of
from farwatch.history.periods import Period, last, starts
from farwatch.history.rollups import read_rollups
from farwatch.history.series import PHASES, STATUSES, Checks, Row, Series, between, timing_ms
from farwatch.history.statistics import settled_days
from farwatch.history.view import View
from farwatch.locations.names import display_name
from farwatch.model.errors import BadInput
from farwatch.model.fields import without_invisible
from farwatch.model.outcome import Status
from farwatch.model.times import HOUR_MS, format_time
from farwatch.monitors.record import Monitor

CSV_COLUMNS = ("monitor", "slot", "started_at", "location", "status", "status_code", "error", "detail")

_FIRST_HOURS = 2
_LATER_HOURS = (16, 32)
"""How many hours a page reads at once, in turn. After the last, it ends even if it is not full."""
_POSITION = re.compile(r"(\d{1,15}) (.*)", re.ASCII)
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")


@dataclass(frozen=True)
class Wanted:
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
    backend: Backend, monitor: Monitor, wanted: Wanted, limit: int, after: str | None = None
) -> LogPage:
    now_ms = backend.clock.now_ms()
    before = _parse_position(after) if after else (now_ms + 1, "")
    period = Period(last(wanted.period, now_ms).start_ms if wanted.period else 0, before[0] + 1)
    view = View(backend, [monitor])
    touched = starts(period, HOUR_MS)
    hours = sorted((hour_ms for hour_ms in view.raw_hours(monitor) if hour_ms in touched), reverse=True)
    found: list[tuple[int, str, Row]] = []
    for turn, count in enumerate((_FIRST_HOURS, *_LATER_HOURS)):
        if turn == 1:
            hours = _worth_reading(view, monitor, wanted, hours)
        reading, hours = hours[:count], hours[count:]
        for checks in view.read_hours(monitor, reading):
            for entry in _newest_first(between(checks, *period), wanted):
                if len(found) == limit:
                    return LogPage([_as_json(*each) for each in found], f"{found[-1][0]} {found[-1][1]}")
                if entry[:2] < before:
                    found.append(entry)
    return LogPage([_as_json(*each) for each in found], f"{hours[0] + HOUR_MS} " if hours else None)


def _parse_position(text: str) -> tuple[int, str]:
    if not (found := _POSITION.fullmatch(text)):
        raise BadInput("cursor must be the next_cursor of an earlier page")
    return int(found[1]), found[2]


def _worth_reading(view: View, monitor: Monitor, wanted: Wanted, hours: list[int]) -> list[int]:
    """The rollups rule out hours with nothing wanted, so finding last week's one failure takes few reads."""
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


def _newest_first(checks: Checks, wanted: Wanted) -> Iterator[tuple[int, str, Row]]:
    def entries(location: str, series: Series) -> Iterator[tuple[int, str, Row]]:
        for row in reversed(list(zip(*series, strict=True))):
            if wanted.status in (None, STATUSES[row[1]]):
                yield row[0], location, row

    return merge(*(entries(name, series) for name, series in checks.items() if wanted.at(name)), reverse=True)


def _as_json(slot_ms: int, location: str, row: Row) -> dict[str, Any]:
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


def as_csv(monitor: Monitor, checks: Iterable[dict[str, Any]], *, heading: bool) -> str:
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    if heading:
        writer.writerow([*CSV_COLUMNS, *(f"{phase}_ms" for phase in PHASES)])
    inert = cache(lambda text: text and _inert(text))
    writer.writerows(
        (
            inert(monitor.name),
            check["slot"],
            check["started_at"],
            inert(check["location"]),
            check["status"],
            check["status_code"],
            inert(check["error"]),
            inert(check["detail"]),
            *check["timings_ms"].values(),
        )
        for check in checks
    )
    return out.getvalue()


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, even one that it split off at a semicolon."""
    text = re.sub(r"([;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", without_invisible(text))
    return f"'{text}" if _FORMULA.match(text) else text
