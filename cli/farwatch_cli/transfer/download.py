"""Copying a running deployment whose storage offers no snapshot.

A result moves from a payload to the tail to a pack that a catalog names, and then to rollups. Copying in
that order finds it in at least one place. Queues are not copied: what they held is sent again.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import get_args

from farwatch.backends import Backend
from farwatch.backends.blobs import BlobInfo
from farwatch.backends.limits import is_plain_path
from farwatch.backends.parallel import in_parallel
from farwatch.backends.table import Delete, Key, Put, Table
from farwatch.fields.times import MINUTE_MS
from farwatch.history.catalog import CATALOGS
from farwatch.monitors.manifests import MANIFESTS
from farwatch.monitors.shards import MARKS, Mark, load_shards
from farwatch.store.vault import Purpose

MOST_SCANS = 5

_AT_ONCE = 200
_QUEUED_MS = 2 * MINUTE_MS
"""How far ahead a tick sends work."""
_BUSY = frozenset(
    """
    pipeline nodes self-hosted dispatched expected recorded heartbeats inspections throttle
    hourly daily status-confirmed status-due status-files status-publications
    """.split()  # noqa: SIM905
)
"""How the partitions begin that change all the time, and whose records need not match any others."""
_OF_COMPACTION = ("history", "history-leases")
"""Catalogs are copied earlier, and the copy has no compactor that could hold a lease."""


def download(source: Backend, target: Backend) -> bool:
    """False if the records never held still, so that a change made meanwhile may be copied only in part."""
    copied = _copy_blobs(source, target, set())
    write_all(target.tail, source.tail.scan())
    # Read now: the packs that a catalog names are deleted some minutes after it changes.
    history = {
        item.key: Put(item.key, item.body, version=item.version)
        for shard in load_shards(source)
        for item in source.table.query(CATALOGS.key(shard).partition)
    }
    _copy_blobs(source, target, copied)
    settled = _copy_table(source.table, target.table)
    write_all(target.table, history.values())
    target.table.write_many(marks_without_queues(source))
    for name in get_args(Purpose):
        if ring := source.keys.get(name):
            target.keys.put(name, ring)
    return settled


def marks_without_queues(source: Backend) -> list[Put]:
    """Work that was waiting in a queue is not copied, so the dispatcher must send it again."""
    return [
        MARKS.put(Mark(mark.through_ms - _QUEUED_MS), int(key.sort)) for key, mark, _ in MARKS.scan(source)
    ]


def write_all(table: Table, puts: Iterable[Put]) -> None:
    rest = iter(puts)
    while some := list(islice(rest, _AT_ONCE)):
        table.write_many(some)


def _copy_blobs(source: Backend, target: Backend, copied: set[BlobInfo]) -> set[BlobInfo]:
    """Manifests are built again when they are missing, and their form depends on where probes run."""

    def copy(blob: BlobInfo) -> None:
        if (body := source.blobs.get(blob.key)) is not None:
            target.blobs.put(blob.key, body)

    found = {blob for blob in source.blobs.list("") if is_plain_path(blob.key)}
    in_parallel(copy, [blob for blob in found - copied if not blob.key.startswith(MANIFESTS)])
    return found


def _copy_table(source: Table, target: Table) -> bool:
    """A scan can see half of a transaction. Two in a row that find the same versions have not.

    If no two agree, what only the last scan missed is kept: it may have been moving to another key.
    """
    before: dict[Key, str] = {}
    for scans in range(1, MOST_SCANS + 1):
        found = _scan_into(source, target, before)
        settled = scans > 1 and all(_kind(key) in _BUSY for key, _ in found.items() ^ before.items())
        if settled or scans < MOST_SCANS:
            target.write_many([Delete(key) for key in before.keys() - found.keys()])
        if settled:
            return True
        before = found
    return False


def _scan_into(source: Table, target: Table, copied: dict[Key, str]) -> dict[Key, str]:
    """Copies what has changed, and returns the version of every record."""
    versions = {}

    def changed() -> Iterator[Put]:
        for put in source.scan():
            if _kind(put.key) not in _OF_COMPACTION:
                versions[put.key] = put.version
                if copied.get(put.key) != put.version:
                    yield put

    write_all(target, changed())
    return versions


def _kind(key: Key) -> str:
    return key.partition.partition("#")[0]
