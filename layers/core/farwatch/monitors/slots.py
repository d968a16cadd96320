"""Scheduling as arithmetic: slots follow from a phase and an interval, so nothing is written per check."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import gcd

from msgspec.structs import replace

from farwatch.results.work import Cadence, Group, Task

_MONITORS_PER_GROUP = 25
_MOST_GROUPS = 8
_LEAST_SPACING_S = 2
_ROUNDED_FROM_S = 600
"""From this interval up, moving a location by under a minute hardly makes the gaps uneven."""


def phase_of(shard: int, interval_s: int, scatter: str = "") -> int:
    """A shard's monitors share a second, so that they share batches: the bill is per batch.

    The multipliers are prime to 60 and to 1,440, which spreads shards over the minute and the day.
    Domain lookups give their monitor's id as `scatter`: a registry would refuse hundreds at once.
    """
    minute = shard * 163 % 1440 + zlib.crc32(scatter.encode()) % 96 * 15
    return (shard * 37 % 60 + minute * 60) % interval_s


def cadence_at(cadence: Cadence, location: str, own: Sequence[str]) -> Cadence:
    """The cadence as one location runs it. Locations are evenly spaced, so an outage is seen sooner.

    `own` is every location of the monitor, stale or not. It matters only for one that the monitor does not
    name, so a node's slots follow from the cadence alone. Locations that take turns are spaced already.
    """
    if cadence.rotate:
        return cadence
    ring = cadence.locations if location in cadence.locations else tuple(own)
    return _shifted(cadence, _offset_s(cadence.interval_s, location, ring))


@lru_cache(maxsize=4096)
def _offset_s(interval_s: int, location: str, ring: tuple[str, ...]) -> int:
    return _stagger_s(interval_s, sorted(ring).index(location), len(ring))


def _stagger_s(interval_s: int, position: int, count: int) -> int:
    """Of the even spacings, the one that keeps a location on the second of its one-minute checks.

    Monitors of different intervals then still share batches. With three locations, the second one is
    20 s into a minute, and 200 s (not 100 s) into five minutes.
    """
    modulus = count * gcd(interval_s, 60)
    strides = (n for n in range(1, count) if gcd(n, count) == 1 and (n * interval_s - 60) % modulus == 0)
    offset_s = position * next(strides, 1) % count * interval_s // count
    if interval_s >= _ROUNDED_FROM_S and interval_s % 60 == 0:
        offset_s += (position * 60 // count - offset_s) % 60
    return offset_s


def spread(group: Group, shard_load: int) -> Iterator[Group]:
    """Split a group into a few that are evenly spaced across its interval.

    Their number doubles as the shard grows. Each doubling moves half of the monitors, and no other change
    moves any.
    """
    interval_s, count = group.cadence.interval_s, 1
    most = min(_MOST_GROUPS, interval_s // _LEAST_SPACING_S)
    while count * _MONITORS_PER_GROUP < shard_load and count * 2 <= most:
        count *= 2
    parts: dict[int, list[Task]] = defaultdict(list)
    for task in group.tasks:
        parts[zlib.crc32(task.monitor.encode()) * count >> 32].append(task)
    for number, tasks in parts.items():
        yield Group(_shifted(group.cadence, number * interval_s // count), tasks)


def _shifted(cadence: Cadence, by_s: int) -> Cadence:
    return replace(cadence, phase_s=(cadence.phase_s + by_s) % cadence.interval_s)


def slots_between(cadence: Cadence, start_ms: int, end_ms: int) -> range:
    """From `start_ms`, up to but not including `end_ms`."""
    interval_ms = cadence.interval_s * 1000
    return range(start_ms + (cadence.phase_s * 1000 - start_ms) % interval_ms, end_ms, interval_ms)


def locations_at(cadence: Cadence, slot_ms: int, live: Sequence[str]) -> Sequence[str]:
    if cadence.rotate and live:
        return (live[slot_ms // 1000 // cadence.interval_s % len(live)],)
    return live


def checks_between(
    cadence: Cadence, own: Sequence[str], live: Iterable[str], start_ms: int, end_ms: int
) -> Iterator[tuple[int, str]]:
    """The slot and the location of each check that is due, in order of time for each location."""
    live = tuple(live)
    for location in live:
        for slot_ms in slots_between(cadence_at(cadence, location, own), start_ms, end_ms):
            if not cadence.rotate or location in locations_at(cadence, slot_ms, live):
                yield slot_ms, location
