"""Answering a node's sync. While nothing is new, no manifest is read or built."""

from collections.abc import Callable, Sequence

import msgspec

from farwatch.backends import Backend
from farwatch.locations import inbox
from farwatch.locations.directory import load_directory
from farwatch.locations.job_orders import open_for_node
from farwatch.locations.nodes import Node, note_seen
from farwatch.locations.protocol import (
    WORK_MESSAGE,
    AssignedWork,
    NodeMessage,
    Sync,
    Turn,
    Vitals,
    turns_digest,
)
from farwatch.monitors import manifests
from farwatch.monitors.node_manifests import assign, part_stamp, runs_at, stamp_of
from farwatch.monitors.shards import SHARDS, Shard, takes_turns
from farwatch.results.job import JOB_MESSAGE
from farwatch.results.work import Work
from farwatch.store.collection import Stored


def _open_work(backend: Backend, node: Node, body: bytes) -> object:
    work = msgspec.msgpack.decode(body, type=Work)
    tasks = work.tasks if node.active else []
    return AssignedWork(work.slot_ms, work.expires_ms, assign(backend, node, tasks, work.slot_ms))


OPENERS: dict[str, Callable[[Backend, Node, bytes], object]] = {
    WORK_MESSAGE: _open_work,
    JOB_MESSAGE: open_for_node,
}
"""The kinds of message that are stored sealed. Any other reaches the node as it was posted."""


def sync_node(
    backend: Backend,
    stored: Stored[Node],
    vitals: Vitals,
    *,
    held_stamp: str | None,
    held_turns: str | None,
    acknowledged: Sequence[str],
) -> tuple[str, Sync | None]:
    """The stamp of the node's whole manifest, and the news, if there is any."""
    node = note_seen(backend, stored, vitals)
    inbox.acknowledge(backend, node.location, acknowledged)
    # Read before the stamps, so that a node never gets an edit's first check and an older manifest.
    messages = inbox.waiting(backend, node.location)
    shards = {shard.number: shard for shard in SHARDS.values(backend)}
    stamps = {number: stamp for number, shard in shards.items() if (stamp := part_stamp(node, shard))}
    stamp = stamp_of(node, stamps)
    turns = _turns(backend, node, [shards[number] for number in stamps])
    if not messages and (held_stamp, held_turns) == (stamp, turns_digest(turns)):
        return stamp, None
    opened = [_opened(backend, node, message) for message in messages]
    return stamp, Sync(node.location, node.active, stamps, turns, opened)


def _opened(backend: Backend, node: Node, message: NodeMessage) -> NodeMessage:
    if not (opener := OPENERS.get(message.kind)):
        return message
    return NodeMessage(message.id, message.kind, msgspec.msgpack.encode(opener(backend, node, message.body)))


def _turns(backend: Backend, node: Node, shards: list[Shard]) -> list[Turn]:
    """The same lists that the dispatcher rotates through."""
    shared = {
        (cadence.locations, cadence.needs)
        for shard in shards
        if shard.shares[node.location].rotating
        for cadence in manifests.cadences(backend, shard.number, shard.stamp)
        if takes_turns(cadence) and runs_at(node, cadence)
    }
    if not shared:
        return []
    directory = load_directory(backend)
    return [
        Turn(named, needs, directory.live(directory.assign(named, needs))) for named, needs in sorted(shared)
    ]
