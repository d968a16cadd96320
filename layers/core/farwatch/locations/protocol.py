"""What an agent and its deployment say to each other. Bodies are MessagePack, in gzip."""

import re
import zlib
from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from farwatch.results.batch import Result
from farwatch.results.work import Cadence, Task

T = TypeVar("T")

SCHEMA = 1
"""Part of every stamp: raise it when a manifest changes shape, and every node fetches it again."""

SYNC_PATH = "/agent/v1/sync"
MANIFEST_PATH = "/agent/v1/manifest"
UPLOAD_PATH = "/agent/v1/results"
CONTENT_TYPE = "application/octet-stream"

TIME_HEADER = "Farwatch-Time-Ms"
UPLOAD_URL_HEADER = "Farwatch-Upload-Url"
SYNC_EVERY_HEADER = "Farwatch-Sync-Every-S"

SYNC_EVERY_S = 9
"""Leaves a second for the requests, so that a new monitor is checked within ten."""
MAX_UPLOAD_RESULTS = 200
MAX_UPLOAD_BYTES = 4_000_000
"""Once it is decompressed."""
MAX_MESSAGES_PER_SYNC = 50
_MOST_ENTRIES_READ = 10_000
"""An upload of 4 MB can hold four million entries, and decoding those would take 250 MB."""

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
"""All that decoding damaged MessagePack can raise."""

TOKEN_PREFIX = "fwn_"
_TOKEN = re.compile(rf"{TOKEN_PREFIX}([0-9a-f]{{24}})_[0-9a-f]{{32,128}}")
_GZIP = 16 + zlib.MAX_WBITS

Word = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9.+_-]{0,39}\Z")]
Count = Annotated[int, Meta(ge=0, le=10**15)]


class Vitals(Struct, omit_defaults=True):
    """What a node says about itself at each sync."""

    version: Word
    abilities: Annotated[tuple[Word, ...], Meta(max_length=16)] = ()
    pending: Count = 0
    """Results in its spool."""
    lag_ms: Count = 0
    """The age of the oldest of them."""
    dropped: Count = 0
    """Results that it has given up since it started."""
    skew_ms: Annotated[int, Meta(ge=-(10**15), le=10**15)] = 0
    """How far its machine's clock is ahead of the deployment's."""


class Assignment(Struct, array_like=True, gc=False):
    """A task, opened for a node."""

    task: Task
    """With nothing in `sealed`."""
    check: bytes
    """The fields of its check, as JSON. Empty if the deployment cannot open them."""
    ticket: bytes
    """Comes back with each result, and proves that the node was given this task."""


class AssignedGroup(Struct):
    cadence: Cadence
    assignments: list[Assignment]


class ManifestPart(Struct):
    """One shard of a node's manifest."""

    stamp: str
    groups: list[AssignedGroup]


class AssignedWork(Struct):
    """The body of a `work` message. With no assignments it only asks the node to show that it is alive."""

    slot_ms: int
    expires_ms: int
    assignments: list[Assignment]


class NodeMessage(Struct):
    """One item of a node's inbox. It is delivered at every sync until the node acknowledges its id."""

    id: str
    kind: str
    body: bytes


WORK_MESSAGE = "work"


class Turn(Struct, array_like=True, frozen=True):
    """Who shares the slots of the rotating monitors that have these locations and needs."""

    locations: tuple[str, ...]
    needs: tuple[str, ...]
    live: tuple[str, ...]


class Sync(Struct):
    location: str
    active: bool
    stamps: dict[int, str]
    """Of each part of the manifest, by shard."""
    turns: list[Turn]
    messages: list[NodeMessage]


class UploadEntry(Struct, array_like=True, gc=False):
    ticket: bytes
    result: Result


class Upload(Struct):
    version: Literal[1]
    entries: Annotated[list[msgspec.Raw], Meta(max_length=_MOST_ENTRIES_READ)]
    """Each is an `UploadEntry`, read apart so that a bad one costs no other."""


IN_THE_FUTURE = "it started in the future: the node's clock is ahead"
"""The one reason for a rejection that an agent can mend: it sends the result again with a corrected date."""


class Rejection(Struct):
    index: int
    reason: str


class Receipt(Struct):
    """Every result of the upload is now either kept or rejected."""

    accepted: int
    rejected: list[Rejection]
    messages_waiting: bool = False


def node_id_in(token: str) -> str | None:
    found = _TOKEN.fullmatch(token)
    return found[1] if found else None


def turns_digest(turns: Sequence[Turn]) -> str:
    return f"{zlib.crc32(msgspec.msgpack.encode(turns)):08x}"


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), 1, _GZIP)


def unpack(packed: bytes, kind: type[T]) -> T:
    """Raises `zlib.error` or one of `UNREADABLE`."""
    return msgspec.msgpack.decode(zlib.decompress(packed, _GZIP), type=kind)
