"""Noting which locations a save has given to monitors, or taken from them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError, Conflict
from farwatch.backends.parallel import in_parallel
from farwatch.locations.directory import Directory
from farwatch.monitors.record import Monitor
from farwatch.monitors.recorded import await_passes

_Place = tuple[int, str]
"""A shard and a location."""


def note_moves(
    backend: Backend, directory: Directory, saves: Sequence[tuple[Monitor | None, Monitor]]
) -> None:
    """Each save is a monitor before and after. Call it before their first checks are sent."""
    assign = cache(directory.assign)

    def places(monitor: Monitor | None) -> set[_Place]:
        if not monitor or not monitor.active or monitor.self_reporting:
            return set()
        return {(monitor.shard, name) for name in assign(monitor.cadence.locations, monitor.cadence.needs)}

    joined: dict[_Place, set[str]] = defaultdict(set)
    left: dict[_Place, set[str]] = defaultdict(set)
    for before, after in saves:
        old, new = places(before), places(after)
        for place in old ^ new:
            (left if place in old else joined)[place].add(after.id)
    with suppress(BackendError, Conflict):  # The monitors are saved, and must still be checked.
        in_parallel(lambda at: await_passes(backend, *at, joined[at], left[at]), sorted({*joined, *left}))
