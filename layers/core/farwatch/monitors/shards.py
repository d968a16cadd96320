"""Shards: up to about a thousand monitors that are dispatched together, under one version stamp."""

from secrets import token_hex

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.fields.times import DAY_MS
from farwatch.locations.names import is_self_hosted
from farwatch.monitors.record import Monitor
from farwatch.results.work import Cadence, Group
from farwatch.store.collection import Collection, Stored

CAPACITY = 1000
_EMPTY_SHARE_KEPT_MS = 30 * DAY_MS
"""A node's late results are accepted only while it has a share, so this is longer than any can be late."""


class Share(Struct, array_like=True):
    """What one self-hosted location runs of a shard."""

    stamp: str = ""
    """Like the shard's own, but moves only for the monitors that name this location."""
    changed_ms: int = 0
    groups: int = 0
    """How many monitors and sub-checks."""
    rotating: int = 0
    """How many of those take turns with other locations."""


class Shard(Struct, omit_defaults=True):
    number: int
    load: int = 0
    stamp: str = ""
    """Random, so that it never repeats. Moves in the same transaction as a change that reaches probes."""
    shares: dict[str, Share] = {}
    changed_ms: int = 0
    """When the stamp last moved."""


class Mark(Struct):
    """Every slot of a shard before `through_ms` has been sent."""

    through_ms: int


SHARDS = Collection("shards", "{shard:06}", Shard, "A shard's load and stamps")
ENTRIES = Collection("shard#{shard}", "{monitor}", list[Group], "What a monitor adds to its shard's manifest")
MARKS = Collection("dispatched", "{shard:06}", Mark, "How far a shard's slots have been sent")


def restamp(shard: Shard, before: Monitor | None, after: Monitor, now_ms: int) -> None:
    """Account for a change that reaches probes."""
    shard.load += weight(after.sealed) - (weight(before.sealed) if before else 0)
    shard.stamp, shard.changed_ms = token_hex(8), now_ms
    for monitor, step in ((before, -1), (after, 1)):
        for group in monitor.groups() if monitor else ():
            for location in filter(is_self_hosted, group.cadence.locations):
                share = shard.shares.setdefault(location, Share())
                share.stamp, share.changed_ms = shard.stamp, now_ms
                share.groups += step
                share.rotating += step * takes_turns(group.cadence)
    shard.shares = {
        location: share
        for location, share in shard.shares.items()
        if share.groups or share.changed_ms > now_ms - _EMPTY_SHARE_KEPT_MS
    }


def takes_turns(cadence: Cadence) -> bool:
    return cadence.rotate and len(cadence.locations) > 1


def weight(sealed: bytes) -> int:
    """A large monitor takes several places, which bounds the size of a manifest."""
    return 1 + len(sealed) // 4096


def load_shards(backend: Backend) -> dict[int, Stored[Shard]]:
    return {stored.value.number: stored for stored in SHARDS.scan(backend)}
