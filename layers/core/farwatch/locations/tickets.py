"""Tickets: a keyed hash of each task that a node is given, so that checking an upload needs no reads."""

from hashlib import blake2b

import msgspec

from farwatch.locations.nodes import Node
from farwatch.results.batch import Result
from farwatch.results.work import Task

_BYTES = 12


def ticket_for(node: Node, task: Task | Result, slot_ms: int | None) -> bytes:
    """`slot_ms` is None for a manifest's task, which is good for every slot."""
    issued = (task.monitor, task.workspace, task.shard, task.revision, task.recheck, task.sub_check, slot_ms)
    return blake2b(msgspec.msgpack.encode(issued), key=node.ticket_key, digest_size=_BYTES).digest()
