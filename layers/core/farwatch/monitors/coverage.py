"""Checks due against checks recorded, so that a fault in scheduling cannot be silent.

What is due comes from counting monitors: in a window of whole intervals, each has one check per interval
and location, whatever its phase. This module must use nothing of the dispatcher: no slot, mark or manifest.
Self-hosted nodes are left out, because one that is switched off is no fault of the pipeline.
"""

from collections import Counter, defaultdict
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.fields.times import MINUTE_MS
from farwatch.locations.directory import Directory, load_directory
from farwatch.locations.names import is_self_hosted
from farwatch.monitors.recorded import Recorded, load_recorded, window_ms
from farwatch.monitors.shards import ENTRIES, SHARDS, Shard
from farwatch.results.work import Cadence
from farwatch.store.collection import Collection

_LOOK_BACK_MS = 5 * MINUTE_MS
ANYWHERE = ""
"""As a location: all of them together. Monitors whose locations take turns can be counted only so."""

_GRACE_MS = 90_000
"""For a check to run and be drained."""
_SETTLE_MS = 2 * MINUTE_MS
"""A location that is no longer stale gets its next work this much later."""
_RARE_MISS_SHOWN_MS = 15 * MINUTE_MS
_CURRENT_MS = 150_000
_MOST_SHORTFALLS = 20


class Shortfall(Struct):
    """Monitors of one shard and interval that one location keeps missing."""

    shard: int
    location: str
    interval_s: int
    due: int
    recorded: int


class CheckCoverage(Struct):
    at_ms: int
    due: int = 0
    recorded: int = 0
    shortfalls: list[Shortfall] = []
    """The largest ones."""
    stopped: bool = False
    """For some shard and interval, fewer than half of the latest checks were recorded anywhere."""

    def is_current(self, now_ms: int) -> bool:
        return 0 <= now_ms - self.at_ms <= _CURRENT_MS


class _Expected(Struct, array_like=True):
    location: str
    interval_s: int
    steps: list[tuple[int, int]]
    """From which window on, and how many checks in each interval."""

    def count_in(self, window: int) -> int:
        return next((count for since, count in reversed(self.steps) if since <= window), 0)


class _Window(NamedTuple):
    due: int
    recorded: int


COVERAGE = Collection("pipeline", "coverage", CheckCoverage, "Checks due against checks recorded")
EXPECTED = Collection("expected", "{shard:06}", list[_Expected], "How many checks of a shard are due")


def measure_coverage(backend: Backend) -> CheckCoverage:
    """Each minute. After a stop or a clock step it starts afresh: the canary's silence reported that gap."""
    directory, last = load_directory(backend), COVERAGE.value(backend)
    now_ms = directory.now_ms
    shards = SHARDS.values(backend)
    kept = EXPECTED.scan(backend) if shards and last and last.is_current(now_ms) else ()
    known = {int(stored.key.sort): stored.value for stored in kept}
    expected = in_parallel(
        lambda shard: _update_expected(backend, directory, shard, known.get(shard.number)), shards
    )
    recorded = load_recorded(backend, ((shard.number, name) for shard in shards for name in backend.regions))
    coverage = CheckCoverage(now_ms)
    for shard, series in zip(shards, expected, strict=True):
        _judge(backend, coverage, recorded, shard.number, series)
    coverage.shortfalls.sort(key=lambda shortfall: shortfall.recorded - shortfall.due)
    del coverage.shortfalls[_MOST_SHORTFALLS:]
    backend.table.write(COVERAGE.put(coverage))
    return coverage


def _judge(
    backend: Backend, coverage: CheckCoverage, counts: Recorded, shard: int, series: list[_Expected]
) -> None:
    """One window with missing checks is ignored, since an edit can cause it, unless the interval is long."""
    pooled = {each.interval_s for each in series if each.location == ANYWHERE}
    latest: dict[int, list[_Window]] = defaultdict(list)
    missing = set()
    for each in series:
        windows = _windows(backend, counts, shard, coverage.at_ms, each)
        due, recorded = _total(windows)
        if each.location == ANYWHERE or each.interval_s not in pooled:
            coverage.due += due
            coverage.recorded += recorded
            latest[each.interval_s] += windows[-2:]
        if sum(window.recorded < window.due for window in windows) >= (1 if _is_rare(each) else 2):
            coverage.shortfalls.append(Shortfall(shard, each.location, each.interval_s, due, recorded))
            missing.add(each.interval_s)
    for interval_s in missing:
        due, recorded = _total(latest[interval_s])
        coverage.stopped |= 2 * recorded < due


def _total(windows: list[_Window]) -> _Window:
    return _Window(sum(window.due for window in windows), sum(window.recorded for window in windows))


def _is_rare(series: _Expected) -> bool:
    return 2 * window_ms(series.interval_s) > _LOOK_BACK_MS


def _windows(
    backend: Backend, recorded: Recorded, shard: int, now_ms: int, series: _Expected
) -> list[_Window]:
    """Those that ended lately, oldest first. An extra check never makes up for a miss in another window."""
    length_ms, until_ms = window_ms(series.interval_s), now_ms - _GRACE_MS
    last = until_ms // length_ms - 1
    numbers = range((until_ms - _LOOK_BACK_MS) // length_ms, last + 1)
    if _is_rare(series):
        numbers = range(last, last + (until_ms % length_ms < _RARE_MISS_SHOWN_MS))
    locations = [series.location] if series.location != ANYWHERE else backend.regions
    windows = []
    for number in numbers:
        due = series.count_in(number) * length_ms // (series.interval_s * 1000)
        count = sum(recorded.count(shard, location, series.interval_s, number) for location in locations)
        windows.append(_Window(due, min(count, due)))
    return windows


def _update_expected(
    backend: Backend, directory: Directory, shard: Shard, known: list[_Expected] | None
) -> list[_Expected]:
    """Written only when it changes."""
    now_ms = directory.now_ms
    counts: Counter[tuple[str, int]] = Counter()
    for cadence, monitors in _count_monitors(backend, shard.number, shard.stamp).items():
        for location in _counted_at(directory, cadence):
            counts[location, cadence.interval_s] += monitors
    for location, interval_s in list(counts):
        if location != ANYWHERE and (ANYWHERE, interval_s) in counts:
            counts[ANYWHERE, interval_s] += counts[location, interval_s]
    before = {(each.location, each.interval_s): each.steps for each in known or ()}
    expected = [
        _with_count(_Expected(*place, before.get(place, [])), count, now_ms)
        for place, count in sorted(counts.items())
    ]
    if expected != known:
        backend.table.write(EXPECTED.put(expected, shard.number))
    return expected


def _with_count(series: _Expected, count: int, now_ms: int) -> _Expected:
    """More monitors count only once their checks have begun. Fewer count from the previous measurement."""
    if series.steps and count == series.steps[-1][1]:
        return series
    length_ms = window_ms(series.interval_s)
    oldest = (now_ms - _GRACE_MS - _LOOK_BACK_MS) // length_ms - 1
    fell, settled = (now_ms - _CURRENT_MS) // length_ms, (now_ms + _SETTLE_MS) // length_ms + 1
    counts = {number: series.count_in(number) for number in range(oldest, settled)}
    counts |= {number: min(counts[number], count) for number in range(fell, settled)} | {settled: count}
    steps = [next(same) for _, same in groupby(counts.items(), key=lambda step: step[1])]
    return replace(series, steps=steps)


def _counted_at(directory: Directory, cadence: Cadence) -> list[str]:
    """Where a monitor has one check in each interval."""
    live = directory.live(directory.assign(cadence.locations, cadence.needs))
    regions = [name for name in live if not is_self_hosted(name)]
    if not cadence.rotate or len(live) <= 1:
        return regions
    return [ANYWHERE] if len(regions) == len(live) else []


@lru_cache(maxsize=1024)
def _count_monitors(backend: Backend, shard: int, _stamp: str) -> Counter[Cadence]:
    entries = ENTRIES.values(backend, shard)
    return Counter(group.cadence for entry in entries for group in entry if not group.tasks[0].sub_check)
