"""One compactor to a shard at a time, and how far behind each shard is."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.fields.times import MINUTE_MS
from farwatch.store.collection import Collection
from farwatch.store.lease import Lease

LEASE_MS = 11 * MINUTE_MS
"""Longer than the function can run, so no holder outlives its lease."""
LAG_LIMIT_MS = 30 * MINUTE_MS


class Compaction(Struct):
    shard: int
    caught_up_ms: int
    """Everything in the tail at this time has been compacted."""
    until_ms: int = 0


COMPACTIONS = Collection(
    "history-leases", "{shard:06}", Compaction, "How far a shard is compacted, and a lease"
)
_LEASE = Lease(COMPACTIONS, LEASE_MS)


def compaction_lag_ms(backend: Backend) -> int | None:
    """Of the shard that is furthest behind. None until compaction has run."""
    now_ms = backend.clock.now_ms()
    return max((max(0, now_ms - shard.caught_up_ms) for shard in COMPACTIONS.values(backend)), default=None)


@contextmanager
def leased(backend: Backend, shard: int) -> Iterator[Compaction | None]:
    """None if another run holds the shard. Changes to the record are saved on release."""
    hold = _LEASE.acquire(backend, shard, new=Compaction(shard, backend.clock.now_ms()))
    try:
        yield hold.stored.value if hold else None
    finally:
        if hold:
            hold.give_up(replace(hold.stored.value, until_ms=0))
