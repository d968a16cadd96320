"""Removing a monitor's or a workspace's history.

Packs are shared, and only the compactor writes them. So a purge is a request, and one rewrite of each
pack serves all the requests that are waiting.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.parallel import chunks, in_parallel
from farwatch.backends.table import ABSENT
from farwatch.history.catalog import RETIRED_FOR_MS, Editor, load_catalogs, widen
from farwatch.history.packs import Pack, key_of, pack_keys, read_pack, ref_of, write_pack
from farwatch.history.parquet import parquet_key
from farwatch.history.rollups import remove_rollups
from farwatch.history.selection import Wanted, checks_in
from farwatch.history.tail import select_tail
from farwatch.monitors.record import Monitor
from farwatch.monitors.shards import load_shards
from farwatch.store.collection import Collection

_MONITORS_PER_STEP = 16


class PurgeRequest(Struct):
    subject: str
    """`WORKSPACE/MONITOR`, or `WORKSPACE/` for all of a workspace."""
    scrubbed_ms: int | None = None
    """From then on, only retired packs hold any of it."""


_REQUESTS = Collection(
    "history#{shard}", "purge#{subject}", PurgeRequest, "History that is waiting to be removed"
)


@dataclass(frozen=True)
class Purges:
    requests: dict[str, PurgeRequest]

    def covers(self, key: str) -> bool:
        return key in self.requests or f"{ref_of(key).workspace}/" in self.requests


def purge_monitor(backend: Backend, monitor: Monitor) -> bool:
    """True when nothing is left, which takes about three runs of the compactor."""
    return _request(backend, monitor.shard, key_of(monitor.ref), {monitor.id: monitor.workspace})


def purge_workspace(backend: Backend, workspace: str) -> bool:
    """As `purge_monitor`."""
    return all(
        in_parallel(lambda shard: _request(backend, shard, f"{workspace}/", None), load_shards(backend))
    )


def _request(backend: Backend, shard: int, subject: str, wanted: Wanted | None) -> bool:
    if _REQUESTS.get(backend, shard, subject):
        return False
    in_tail = [key_of(ref) for ref in checks_in(select_tail(backend, shard, wanted))]
    compacted = pack_keys(backend, load_catalogs(backend, [shard])[shard].recent)
    if not any(map(Purges({subject: PurgeRequest(subject)}).covers, [*in_tail, *compacted])):
        return True
    with suppress(Conflict):
        backend.table.write(_REQUESTS.put(PurgeRequest(subject), shard, subject, expect=ABSENT))
    return False


def load_purges(backend: Backend, shard: int) -> Purges:
    return Purges({request.subject: request for request in _REQUESTS.values(backend, shard)})


def scrub_packs(editor: Editor, purges: Purges) -> Iterator[None]:
    """Parquet files that others share are left marked for export. Yields after each commit."""
    backend, catalog = editor.backend, editor.catalog
    if all(request.scrubbed_ms for request in purges.requests.values()):
        return
    for packs in (catalog.hours, catalog.months):
        for at_ms, keys in zip(
            list(packs), in_parallel(lambda pack: pack_keys(backend, pack), packs.values()), strict=True
        ):
            if not (touched := {ref_of(key).workspace for key in keys if purges.covers(key)}):
                continue
            if packs is catalog.hours:
                shared = [key for key in keys if ref_of(key).workspace in touched and not purges.covers(key)]
                for workspace in touched - {ref_of(key).workspace for key in shared}:
                    backend.blobs.delete(parquet_key(workspace, at_ms, editor.shard))
                if shared:
                    widen(catalog.unexported, at_ms, shared)
            if rest := _without(editor, packs.pop(at_ms), purges):
                packs[at_ms] = rest
            editor.commit()
            yield


def finish_purges(editor: Editor, purges: Purges) -> Iterator[None]:
    """After `scrub_packs` and the export. The recent pack goes last: it lists the monitors to purge."""
    backend, catalog = editor.backend, editor.catalog
    if not purges.requests:
        return
    keys = list(filter(purges.covers, pack_keys(backend, catalog.recent)))
    for step in chunks(keys, _MONITORS_PER_STEP):
        in_parallel(lambda key: remove_rollups(backend, "hourly", key), step)
        in_parallel(lambda key: remove_rollups(backend, "daily", key), step)
        yield
    if keys and catalog.recent:
        catalog.recent = _without(editor, catalog.recent, purges)
    before_ms = backend.clock.now_ms()
    editor.commit()
    editor.remove_orphans()
    writes = [
        _REQUESTS.delete(editor.shard, subject)
        if request.scrubbed_ms and before_ms - request.scrubbed_ms >= RETIRED_FOR_MS
        else _REQUESTS.put(
            PurgeRequest(subject, request.scrubbed_ms or backend.clock.now_ms()), editor.shard, subject
        )
        for subject, request in purges.requests.items()
    ]
    backend.table.write_many(writes)


def _without(editor: Editor, pack: Pack, purges: Purges) -> Pack | None:
    rest = {key: record for key, record in read_pack(editor.backend, pack).items() if not purges.covers(key)}
    return write_pack(editor.backend, editor.shard, pack.label, rest) if rest else None
