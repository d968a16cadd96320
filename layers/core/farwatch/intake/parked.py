"""Results that the drain cannot record. They never expire, and can be replayed."""

import logging
from collections.abc import Iterator

from farwatch.backends import Backend
from farwatch.intake.accept import PAYLOADS, payload_key, point_at

log = logging.getLogger(__name__)

PARKED = "parked/"


def park(backend: Backend, node: str, encoded: bytes, cause: Exception) -> None:
    key = PARKED + payload_key(node, encoded).removeprefix(PAYLOADS)
    backend.blobs.put(key, encoded)
    log.error("parked %s, which cannot be recorded: %s: %s", key, type(cause).__name__, cause)


def parked(backend: Backend) -> Iterator[str]:
    return (blob.key for blob in backend.blobs.list(PARKED))


def replay_parked(backend: Backend) -> int:
    """Hand everything back to the drain, which parks again whatever still cannot be recorded."""
    blobs = list(backend.blobs.list(PARKED))
    for blob in blobs:
        if (encoded := backend.blobs.get(blob.key)) is not None:
            payload = PAYLOADS + blob.key.removeprefix(PARKED)
            backend.blobs.put(payload, encoded)
            # Before the pointer, or this could delete what the drain has just parked again.
            backend.blobs.delete(blob.key)
            point_at(backend, payload, attempt=backend.clock.now_ms(), stored_ms=blob.modified_ms)
    return len(blobs)
