"""A node's inbox: tagged messages that reach it at its next sync."""

from collections.abc import Iterable
from secrets import token_hex
from typing import NamedTuple

import msgspec

from farwatch.backends import Backend
from farwatch.locations.protocol import MAX_MESSAGES_PER_SYNC, NodeMessage
from farwatch.store.collection import Collection

MAX_BODY_BYTES = 380 * 1024
_BYTES_PER_SYNC = 2 * 1024 * 1024


class Letter(NamedTuple):
    kind: str
    """The agent looks it up in its table of handlers."""
    body: object
    """Anything that msgspec can encode, up to `MAX_BODY_BYTES`."""
    expires_ms: int
    """From then it is no longer delivered."""
    urgent: bool = False
    """Delivered ahead of any that is not."""


_INBOX = Collection("node-inbox#{location}", "{id}", NodeMessage, "A message for a node", encoding="msgpack")


def post(backend: Backend, location: str, letters: Iterable[Letter]) -> None:
    now_ms = backend.clock.now_ms()
    puts = []
    for position, letter in enumerate(letters):
        identifier = f"{int(not letter.urgent)}{now_ms:011x}{position:04x}{token_hex(4)}"
        message = NodeMessage(identifier, letter.kind, msgspec.msgpack.encode(letter.body))
        puts.append(_INBOX.put(message, location, identifier, expires_ms=letter.expires_ms))
    backend.table.write_many(puts)


def waiting(backend: Backend, location: str) -> list[NodeMessage]:
    """As many as one sync carries."""
    messages, size = [], 0
    for item in _INBOX.items(backend, location, limit=MAX_MESSAGES_PER_SYNC):
        messages.append(_INBOX.decode(item).value)
        if (size := size + len(item.body)) >= _BYTES_PER_SYNC:
            break
    return messages


def has_waiting(backend: Backend, location: str) -> bool:
    return any(_INBOX.items(backend, location, limit=1))


def acknowledge(backend: Backend, location: str, identifiers: Iterable[str]) -> None:
    if deletes := [_INBOX.delete(location, identifier) for identifier in set(identifiers)]:
        backend.table.write_many(deletes)
