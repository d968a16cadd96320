"""A node's manifest: the tasks of each shard that name its location, opened for it alone."""

import logging
from functools import lru_cache
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.locations.nodes import Node
from farwatch.locations.protocol import SCHEMA, AssignedGroup, Assignment, ManifestPart
from farwatch.locations.tickets import ticket_for
from farwatch.monitors import manifests
from farwatch.monitors.shards import SHARDS, Shard
from farwatch.monitors.slots import cadence_at
from farwatch.results.work import Cadence, Task
from farwatch.store.vault import Unreadable, vault

log = logging.getLogger(__name__)

_CACHED_SHARES = 256
_PHASES = 2
"""Raise it when the rule for a node's phases changes, and every node fetches its manifest again."""


def stamp_of(node: Node, *sources: object) -> str:
    """Covers all else that shapes a manifest. Keyed by the node, so it never repeats after a reset."""
    itself = node.vitals and (node.vitals.version, node.vitals.abilities)
    shaped_by = msgspec.msgpack.encode((SCHEMA, _PHASES, itself, node.active, sources))
    return blake2b(shaped_by, key=node.ticket_key, person=b"stamp", digest_size=12).hexdigest()


def part_stamp(node: Node, shard: Shard) -> str | None:
    """None if the node runs nothing of this shard."""
    share = shard.shares.get(node.location)
    return stamp_of(node, share.stamp) if share and share.groups and node.active else None


def runs_at(node: Node, cadence: Cadence) -> bool:
    abilities = node.vitals.abilities if node.vitals else ()
    return node.location in cadence.locations and all(need in abilities for need in cadence.needs)


def build_part(backend: Backend, node: Node, number: int) -> ManifestPart:
    """Each cadence has the node's own phase, so an agent of any version is staggered."""
    shard = SHARDS.get(backend, number)
    if not shard or not (stamp := part_stamp(node, shard.value)):
        return ManifestPart("", [])
    groups = [
        AssignedGroup(cadence_at(group.cadence, node.location, ()), assign(backend, node, group.tasks, None))
        for group in manifests.groups_of(backend, number, shard.value.stamp)
        if runs_at(node, group.cadence)
    ]
    return ManifestPart(stamp, groups)


def assign(backend: Backend, node: Node, tasks: list[Task], slot_ms: int | None) -> list[Assignment]:
    """The one place where a check is opened for a node."""
    return [
        Assignment(replace(task, sealed=b""), _opened(backend, task), ticket_for(node, task, slot_ms))
        for task in tasks
        if node.workspace in (None, task.workspace)
    ]


def monitors_at(backend: Backend, location: str, shard: Shard) -> frozenset[str]:
    """The ids of a shard's monitors that name this location. Read once for each of the location's stamps."""
    share = shard.shares.get(location)
    if not share or not share.groups:
        return frozenset()
    known = _share_cache(backend, location, shard.number)
    if (monitors := known.get(share.stamp)) is None:
        groups = manifests.groups_of(backend, shard.number, shard.stamp)
        monitors = frozenset(
            task.monitor for group in groups if location in group.cadence.locations for task in group.tasks
        )
        known.clear()
        known[share.stamp] = monitors
    return monitors


@lru_cache(maxsize=_CACHED_SHARES)
def _share_cache(_backend: Backend, _location: str, _shard: int) -> dict[str, frozenset[str]]:
    return {}


def _opened(backend: Backend, task: Task) -> bytes:
    try:
        return vault(backend, "checks").open(task.sealed, task.workspace)
    except Unreadable as error:
        log.error("monitor %s cannot be read: %s", task.monitor, error)
        return b""
