"""Intake acknowledges first: write the payload, send a pointer to it, and leave the rest to the drain."""

from hashlib import sha256

import msgspec

from farwatch.backends import Backend
from farwatch.backends.queues import ANSWERS, RESULTS, Message
from farwatch.results.batch import Batch, Pointer

PAYLOADS = "payloads/"
_ANSWERS_SUFFIX = ".answers"


def accept(backend: Backend, batch: Batch) -> None:
    """Once this returns the batch is kept. It is named by its hash, so a repeat is harmless."""
    encoded = msgspec.msgpack.encode(batch)
    answers = bool(batch.results) and all(result.recheck is not None for result in batch.results)
    key = payload_key(batch.node, encoded) + (_ANSWERS_SUFFIX if answers else "")
    backend.blobs.put(key, encoded)
    # Empty batches have the same hash, but each must be drained: it shows that the node is alive.
    point_at(backend, key, attempt=0 if batch.results else backend.clock.now_ms())


def payload_key(node: str, encoded: bytes) -> str:
    return f"{PAYLOADS}{node}/{sha256(encoded).hexdigest()[:32]}"


def node_of(key: str) -> str:
    return key.split("/")[1]


def is_answers(key: str) -> bool:
    return key.endswith(_ANSWERS_SUFFIX)


def point_at(backend: Backend, key: str, attempt: int, stored_ms: int | None = None) -> None:
    """The FIFO queue drops a second pointer to the same payload, unless `attempt` differs."""
    body = msgspec.json.encode(Pointer(1, key, stored_ms)).decode()
    if is_answers(key):
        backend.queues.send(ANSWERS, [Message(body)])
    else:
        dedupe_id = f"{key.rpartition('/')[2]}-{attempt}"
        backend.queues.send(RESULTS, [Message(body, group=node_of(key), dedupe_id=dedupe_id)])
