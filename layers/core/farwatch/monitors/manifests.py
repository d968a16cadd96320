"""One encoded manifest per shard and stamp, kept as a blob and reused by every region and minute."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby, pairwise

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import LOCAL, Backend
from farwatch.backends.errors import BackendError
from farwatch.fields.times import MINUTE_MS
from farwatch.locations.names import is_aws_region
from farwatch.monitors.shards import ENTRIES, SHARDS
from farwatch.monitors.slots import spread
from farwatch.results.work import Cadence, Group, Manifest, Task

MANIFESTS = "manifests/"
_KEEP_SUPERSEDED_MS = 15 * MINUTE_MS


class _Heading(Struct):
    cadence: Cadence


class _Outline(Struct):
    groups: list[_Heading]


def manifest_key(shard: int, stamp: str) -> str:
    return f"{MANIFESTS}{shard}/{stamp}"


def arrange(backend: Backend, groups: Iterable[Group], shard_load: int) -> list[Group]:
    """One group for each cadence, which is one batch. Where no batch is billed, a few smaller ones."""
    tasks: dict[Cadence, list[Task]] = defaultdict(list)
    for group in groups:
        tasks[group.cadence] += group.tasks
    arranged: list[Group] = []
    for cadence, members in tasks.items():
        group = Group(cadence, members)
        arranged += [group] if _is_billed(backend, cadence) else spread(group, shard_load)
    return arranged


def _is_billed(backend: Backend, cadence: Cadence) -> bool:
    return LOCAL not in backend.regions and any(map(is_aws_region, cadence.locations or backend.regions))


@lru_cache(maxsize=1024)
def cadences(backend: Backend, shard: int, stamp: str) -> list[Cadence]:
    """The cadence of each group of a manifest, which is built if it does not exist yet."""
    key = manifest_key(shard, stamp)
    while not (encoded := backend.blobs.get(key)):
        # Entries may be newer than the stamp, so two builders can differ. The first to finish wins.
        entries = ENTRIES.values(backend, shard)
        stored = SHARDS.get(backend, shard)
        groups = (group for entry in entries for group in entry)
        load = stored.value.load if stored else 0
        encoded = msgspec.msgpack.encode(Manifest(1, arrange(backend, groups, load)))
        if backend.blobs.put(key, encoded, overwrite=False):
            break
    return [group.cadence for group in msgspec.msgpack.decode(encoded, type=_Outline).groups]


def load_manifest(backend: Backend, shard: int, stamp: str) -> Manifest | None:
    encoded = backend.blobs.get(manifest_key(shard, stamp))
    if not encoded:
        return None
    manifest = msgspec.msgpack.decode(encoded, type=Manifest)
    for group in manifest.groups:  # A task that 0.1.0 stored has no interval of its own.
        interval_s = group.cadence.interval_s
        group.tasks = [
            task if task.interval_s else replace(task, interval_s=interval_s) for task in group.tasks
        ]
    return manifest


def groups_of(backend: Backend, shard: int, stamp: str) -> list[Group]:
    cadences(backend, shard, stamp)  # Builds the manifest, if no tick has yet.
    manifest = load_manifest(backend, shard, stamp)
    if manifest is None:
        raise BackendError(f"the manifest of shard {shard} was replaced while it was read")
    return manifest.groups


def remove_superseded(backend: Backend) -> None:
    """A manifest stays for a while after its successor appears, for the work that still names it."""
    blobs = list(backend.blobs.list(MANIFESTS))
    current = {manifest_key(shard.number, shard.stamp) for shard in SHARDS.values(backend)}
    cutoff_ms = backend.clock.now_ms() - _KEEP_SUPERSEDED_MS
    for _, versions in groupby(blobs, key=lambda blob: blob.key.rpartition("/")[0]):
        for blob, successor in pairwise(sorted(versions, key=lambda blob: blob.modified_ms)):
            if successor.modified_ms < cutoff_ms and blob.key not in current:
                backend.blobs.delete(blob.key)
