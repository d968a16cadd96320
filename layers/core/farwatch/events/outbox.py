"""Events, written in the same transaction as the change that they announce and acted on afterwards."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from secrets import token_hex
from typing import TYPE_CHECKING, Any, Generic

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError
from farwatch.backends.parallel import chunks
from farwatch.backends.queues import ALERTS, Message
from farwatch.backends.table import ABSENT, Put, Write
from farwatch.events.payloads import IncidentData, MonitorData
from farwatch.events.types import EventType, type_named
from farwatch.store.collection import Collection, Stored

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    P = TypeVar("P", default=Any)  # A plain `Event` may hold any payload.
else:
    from typing import TypeVar

    P = TypeVar("P")

BUCKETS = 8
"""Partitions to spread a burst over. DynamoDB takes 1,000 writes a second in each."""
_SUBJECTS_PER_MESSAGE = 20


class Event(Struct, Generic[P], omit_defaults=True):
    workspace: str
    subject: str
    """What it is about, such as a monitor's id. One subject's events are handled in order of `number`."""
    number: int
    type: str
    at_ms: int
    data: P
    """The payload that its type declares."""
    channels: tuple[str, ...] | None = None
    """Names of the channels to tell, or None for all."""
    nonce: str = ""
    """Random, because a restored backup counts `number` again. Events that 0.1.0 stored have none."""

    def __post_init__(self) -> None:
        """Decoding leaves `data` as a dict, because only `type` says what it is."""
        if not isinstance(self.data, payload := self.kind.payload):
            self.data = msgspec.convert(self.data, payload)  # type: ignore[assignment]

    @property
    def kind(self) -> EventType:
        return type_named(self.type)

    @property
    def monitor(self) -> MonitorData | None:
        """The one monitor that it is about. An event with none is an operational notice."""
        return getattr(self.data, "monitor", None)

    @property
    def incident(self) -> IncidentData | None:
        return getattr(self.data, "incident", None)

    @property
    def id(self) -> str:
        return f"evt_{self.subject}_{self.number}{self.nonce and '-'}{self.nonce}"


OUTBOX = Collection("outbox#{bucket}", "{subject}#{number:016}", Event, "An event that has yet to be relayed")


def with_new_id(event: Event[P]) -> Event[P]:
    """`record` does this. Call it only for an event that skips the outbox, and before it is stored."""
    return replace(event, nonce=token_hex(6))


class Relay(Struct, tag="relay/1"):
    """The alerts-queue message saying that these subjects have events waiting."""

    subjects: list[str]


class RepublishPages(Struct, tag="nudge/1"):
    """The alerts-queue message saying that what these workspaces' status pages show may have changed."""

    workspaces: list[str]


def bucket_of(subject: str) -> int:
    return zlib.crc32(subject.encode()) % BUCKETS


def record(event: Event) -> Put:
    """For a transaction that `commit` does not make. Call `announce` once it has committed."""
    event = event if event.nonce else with_new_id(event)
    return OUTBOX.put(event, bucket_of(event.subject), event.subject, event.number, expect=ABSENT)


def commit(backend: Backend, writes: Iterable[Write], *events: Event | None) -> None:
    """Write a change and its events in one transaction, and announce them. Raises `Conflict`."""
    news = [event for event in events if event]
    backend.table.write(*writes, *map(record, news))
    announce(backend, [event.subject for event in news])


def announce(backend: Backend, subjects: Iterable[str]) -> None:
    """If this is lost in a crash, the sweeper finds the events."""
    messages = [
        Message(msgspec.json.encode(Relay(list(chunk))).decode())
        for chunk in chunks(list(dict.fromkeys(subjects)), _SUBJECTS_PER_MESSAGE)
    ]
    if messages:
        backend.queues.send(ALERTS, messages)


def republish_pages(backend: Backend, workspaces: Iterable[str]) -> None:
    """If this is lost, the pages catch up through their next event or refresh."""
    if distinct := sorted(set(workspaces)):
        with suppress(BackendError):
            backend.queues.send(ALERTS, [Message(msgspec.json.encode(RepublishPages(distinct)).decode())])


def waiting(backend: Backend, subject: str) -> list[Stored[Event]]:
    return list(OUTBOX.scan(backend, bucket_of(subject), subject, limit=100))


def all_waiting(backend: Backend, limit_per_bucket: int) -> Iterator[Event]:
    for bucket in range(BUCKETS):
        yield from OUTBOX.values(backend, bucket, limit=limit_per_bucket)
