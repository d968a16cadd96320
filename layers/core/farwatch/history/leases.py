"""One compactor to a shard at a time, and how far behind each shard is."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError, Conflict
from farwatch.backends.table import Key
from farwatch.fields.times import MINUTE_MS
from farwatch.store import records

LEASE_MS = 11 * MINUTE_MS
"""Longer than the function can run, so no holder outlives its lease."""
LAG_LIMIT_MS = 30 * MINUTE_MS

_LEASES = "history-leases"


class Lease(Struct):
    shard: int
    caught_up_ms: int
    """Everything in the tail at this time has been compacted."""
    until_ms: int = 0


def load_leases(backend: Backend) -> dict[int, Lease]:
    return {lease.shard: lease for lease in records.values(backend.table.query(_LEASES), Lease)}


def compaction_lag_ms(backend: Backend) -> int | None:
    """Of the shard that is furthest behind. None until compaction has run."""
    now_ms = backend.clock.now_ms()
    return max((max(0, now_ms - lease.caught_up_ms) for lease in load_leases(backend).values()), default=None)


@contextmanager
def leased(backend: Backend, shard: int) -> Iterator[Lease | None]:
    """None if another run holds the shard. Changes to the lease are saved on release."""
    key, now_ms = Key(_LEASES, f"{shard:06}"), backend.clock.now_ms()
    stored = records.load(backend.table, key, Lease)
    lease = stored.value if stored else Lease(shard, now_ms)
    # A lease from further ahead was taken before the clock was set back.
    taken = now_ms < lease.until_ms <= now_ms + 2 * LEASE_MS
    lease.until_ms = now_ms + LEASE_MS
    claim = records.put(key, lease, records.version_of(stored))
    try:
        if not taken:
            backend.table.write(claim)
    except Conflict:
        taken = True
    if taken:
        yield None
        return
    try:
        yield lease
    finally:
        lease.until_ms = 0
        with suppress(BackendError, Conflict):  # It expires anyway.
            backend.table.write(records.put(key, lease, claim.version))
