"""Reading a payload, so that one bad result costs no other."""

from typing import Literal

import msgspec
from msgspec import Struct

from farwatch.locations.protocol import UNREADABLE
from farwatch.results.batch import Batch, Result

_BATCH = msgspec.msgpack.Decoder(Batch)
_RESULT = msgspec.msgpack.Decoder(Result)


class _Envelope(Struct):
    version: Literal[1]
    node: str
    location: str
    results: list[msgspec.Raw]


def decode_batch(encoded: bytes) -> tuple[Batch | None, list[tuple[bytes, Exception]]]:
    """The readable results, and a payload holding the rest, with the first cause."""
    try:
        return _BATCH.decode(encoded), []
    except UNREADABLE as error:
        cause = error
    try:
        envelope = msgspec.msgpack.decode(encoded, type=_Envelope)
    except UNREADABLE:
        return None, [(encoded, cause)]
    batch = Batch(1, envelope.node, envelope.location, [])
    unreadable = []
    for raw in envelope.results:
        try:
            batch.results.append(_RESULT.decode(raw))
        except UNREADABLE:
            unreadable.append(raw)
    envelope.results = unreadable
    return batch, [(msgspec.msgpack.encode(envelope), cause)]
