"""Events, written in the same transaction as the change that they announce and acted on afterwards."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from secrets import token_hex
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError
from farwatch.backends.parallel import chunks
from farwatch.backends.queues import ALERTS, Message
from farwatch.backends.table import ABSENT, Key, Put
from farwatch.store import records
from farwatch.store.records import Stored

BUCKETS = 8
"""Partitions to spread a burst over. DynamoDB takes 1,000 writes a second in each."""
_SUBJECTS_PER_MESSAGE = 20


class Event(Struct, omit_defaults=True):
    workspace: str
    subject: str
    """What it is about, such as a monitor's id. One subject's events are handled in order of `number`."""
    number: int
    type: str
    at_ms: int
    data: dict[str, Any]
    channels: tuple[str, ...] | None = None
    """Names of the channels to tell, or None for all."""
    nonce: str = ""
    """Random, because a restored backup counts `number` again. Events that 0.1.0 stored have none."""

    @property
    def id(self) -> str:
        return f"evt_{self.subject}_{self.number}{self.nonce and '-'}{self.nonce}"


def with_new_id(event: Event) -> Event:
    """`record` does this. Call it only for an event that skips the outbox, and before it is stored."""
    return replace(event, nonce=token_hex(6))


class Relay(Struct, tag="relay/1"):
    """The alerts-queue message saying that these subjects have events waiting."""

    subjects: list[str]


class Nudge(Struct, tag="nudge/1"):
    """The alerts-queue message saying that what these workspaces' status pages show may have changed."""

    workspaces: list[str]


def bucket_of(subject: str) -> int:
    return zlib.crc32(subject.encode()) % BUCKETS


def record(event: Event) -> Put:
    """For the change's own transaction. Call `announce` once that has committed."""
    key = Key(f"outbox#{bucket_of(event.subject)}", f"{event.subject}#{event.number:016}")
    return records.put(key, event if event.nonce else with_new_id(event), ABSENT)


def announce(backend: Backend, subjects: Iterable[str]) -> None:
    """If this is lost in a crash, the sweeper finds the events."""
    messages = [
        Message(msgspec.json.encode(Relay(list(chunk))).decode())
        for chunk in chunks(list(dict.fromkeys(subjects)), _SUBJECTS_PER_MESSAGE)
    ]
    if messages:
        backend.queues.send(ALERTS, messages)


def nudge(backend: Backend, workspaces: Iterable[str]) -> None:
    """If this is lost, the pages catch up through their next event or refresh."""
    if distinct := sorted(set(workspaces)):
        with suppress(BackendError):
            backend.queues.send(ALERTS, [Message(msgspec.json.encode(Nudge(distinct)).decode())])


def waiting(backend: Backend, subject: str) -> list[Stored[Event]]:
    items = backend.table.query(f"outbox#{bucket_of(subject)}", prefix=f"{subject}#", limit=100)
    return [records.decode(item, Event) for item in items]


def all_waiting(backend: Backend, limit_per_bucket: int) -> Iterator[Event]:
    for bucket in range(BUCKETS):
        yield from records.values(backend.table.query(f"outbox#{bucket}", limit=limit_per_bucket), Event)
