"""One monitor's statistics, from the coarsest data that is exact: days, then hours, then raw results."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain
from typing import Any

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel, side_by_side
from farwatch.fields.errors import BadInput
from farwatch.fields.times import DAY_MS, HOUR_MS, format_time
from farwatch.history.packs import key_of
from farwatch.history.periods import RAW_DAYS, Period, default_step_ms, floor, last, parse_length, starts
from farwatch.history.rollups import Grain, read_rollups
from farwatch.history.series import DEGRADED, DOWN, between
from farwatch.history.tally import Tally, tally_of, total_of
from farwatch.history.uptime import load_ledgers
from farwatch.history.view import View
from farwatch.locations.names import display_name
from farwatch.monitors.record import Monitor

MAX_POINTS = 2500
_PERCENTS = {"min_ms": 0, "p50_ms": 50, "p90_ms": 90, "p95_ms": 95, "p99_ms": 99, "max_ms": 100}

_Portion = tuple[str, int, Tally]
"""A location, a start time, and the tally of its results in the step, hour or day from then."""


def monitor_stats(backend: Backend, monitor: Monitor, period: str = "24h") -> dict[str, Any]:
    window = last(period, backend.clock.now_ms())
    return _stats(View(backend, [monitor]), monitor, period, window, DAY_MS)[0]


def monitor_report(view: View, monitor: Monitor, period: str, location: str | None) -> dict[str, Any]:
    """Its stats, with the `points` of one location or of all together, from one read of its history."""
    window = last(period, view.backend.clock.now_ms())
    step_ms = default_step_ms(window)
    stats, parts = _stats(view, monitor, period, window, step_ms)
    steps: dict[int, list[Tally]] = defaultdict(list)
    for name, at_ms, tally in parts:
        if location in (None, display_name(name)):
            steps[floor(at_ms, step_ms)].append(tally)
    points = [{"at": format_time(at_ms), **_figures(total_of(steps[at_ms]))} for at_ms in sorted(steps)]
    return {**stats, "step_s": step_ms // 1000, "points": points}


def _stats(
    view: View, monitor: Monitor, period: str, window: Period, step_ms: int
) -> tuple[dict[str, Any], list[_Portion]]:
    parts, ledgers = side_by_side(
        lambda: _parts(view, monitor, window, step_ms), lambda: load_ledgers(view, window)
    )
    tallies: dict[str, list[Tally]] = defaultdict(list)
    for location, _, tally in parts:
        tallies[display_name(location)].append(tally)
    locations = {name: total_of(found) for name, found in tallies.items()}
    ledger = ledgers[monitor.id]
    stats = {
        "monitor": monitor.id,
        "period": period,
        "from": format_time(window.start_ms),
        "to": format_time(window.end_ms - 1),
        **ledger.accounts().as_json(),
        "incidents": len(ledger.outages),
        **_figures(total_of(locations.values())),
        "locations": [{"location": name, **_figures(tally)} for name, tally in sorted(locations.items())],
    }
    return stats, parts


def latency_series(
    backend: Backend, monitor: Monitor, period: str = "24h", step: str | None = None
) -> dict[str, Any]:
    """For each location, and for all together, a point for every step that has a result."""
    now_ms = backend.clock.now_ms()
    window = last(period, now_ms)
    step_ms = parse_length("step", step) if step else default_step_ms(window)
    if (HOUR_MS % step_ms and step_ms % HOUR_MS) or DAY_MS % step_ms:
        raise BadInput("step must divide an hour, or be whole hours that divide a day, such as 5m, 1h or 1d")
    if step_ms < HOUR_MS and window.start_ms < floor(now_ms, DAY_MS) - RAW_DAYS * DAY_MS:
        raise BadInput(f"steps under an hour need raw results, which are kept for {RAW_DAYS} days")
    window = Period(floor(window.start_ms, step_ms), window.end_ms)
    if len(starts(window, step_ms)) > MAX_POINTS:
        raise BadInput(f"that is over {MAX_POINTS} points: ask for a shorter period or a longer step")
    points: dict[str, dict[int, list[Tally]]] = defaultdict(lambda: defaultdict(list))
    together: dict[int, list[Tally]] = defaultdict(list)
    for location, at_ms, tally in _parts(View(backend, [monitor]), monitor, window, step_ms):
        points[display_name(location)][floor(at_ms, step_ms)].append(tally)
        together[floor(at_ms, step_ms)].append(tally)
    times = {at_ms: format_time(at_ms) for at_ms in together}

    def listed(tallies: dict[int, list[Tally]]) -> list[dict[str, Any]]:
        return [{"at": times[at_ms], **_figures(total_of(tallies[at_ms]))} for at_ms in sorted(tallies)]

    return {
        "monitor": monitor.id,
        "from": format_time(window.start_ms),
        "to": format_time(now_ms),
        "step_s": step_ms // 1000,
        "points": listed(together),
        "locations": [{"location": name, "points": listed(found)} for name, found in sorted(points.items())],
    }


def _figures(tally: Tally) -> dict[str, Any]:
    return {
        "checks": tally.checks,
        "reachable": tally.reachable,
        "degraded": tally.statuses[DEGRADED],
        "failed": tally.statuses[DOWN],
        "unknown": tally.unknown,
        **dict(zip(_PERCENTS, tally.percentiles_ms(list(_PERCENTS.values())), strict=True)),
        "mean_ms": tally.means_ms(),
    }


def settled_days(view: View, monitor: Monitor) -> Callable[[int], bool]:
    """Tells whether the rollups hold every result of the day around a time."""
    catalog, key = view.catalogs[monitor.shard], key_of(monitor.ref)
    in_tail = {floor(hour_ms, DAY_MS) for hour_ms in view.tail_hours(monitor)}
    return lambda at_ms: (day_ms := floor(at_ms, DAY_MS)) not in in_tail and not catalog.is_open(day_ms, key)


def _parts(view: View, monitor: Monitor, period: Period, step_ms: int) -> list[_Portion]:
    """Each result of the period is in exactly one part, and no part crosses a step."""
    settled = settled_days(view, monitor)

    @cache
    def source(hour_ms: int) -> Grain | None:
        """None for raw results."""
        if settled(hour_ms):
            grains: list[tuple[Grain, int]] = [("daily", DAY_MS), ("hourly", HOUR_MS)]
            for grain, size_ms in grains:
                start_ms = floor(hour_ms, size_ms)
                if size_ms <= step_ms and period.start_ms <= start_ms and start_ms + size_ms <= period.end_ms:
                    return grain
        return None

    def rolled_up(grain: Grain) -> Iterator[_Portion]:
        # The period ends now. So if it includes a whole hour of a settled day, it includes the last.
        days = [day_ms for day_ms in starts(period, DAY_MS) if source(day_ms + DAY_MS - HOUR_MS) == grain]
        span = Period(days[0], days[-1] + 1) if days else None
        for rollup in read_rollups(view.backend, grain, key_of(monitor.ref), span) if span else ():
            yield from (
                (rollup.location, at_ms, tally) for at_ms, tally in rollup.tallies() if source(at_ms) == grain
            )

    def raw() -> Iterator[_Portion]:
        touched = starts(period, HOUR_MS)
        hours = [
            hour_ms for hour_ms in view.raw_hours(monitor) if hour_ms in touched and source(hour_ms) is None
        ]
        size_ms = min(step_ms, HOUR_MS)
        for checks in view.read_hours(monitor, hours):
            for location, series in between(checks, *period).items():
                for at_ms in starts(Period(series.slot_ms[0], series.slot_ms[-1] + 1), size_ms):
                    if (some := series.between(at_ms, at_ms + size_ms)).slot_ms:
                        yield location, at_ms, tally_of(some)

    readers = [raw(), rolled_up("daily"), rolled_up("hourly")]
    return list(chain.from_iterable(in_parallel(list, readers)))
