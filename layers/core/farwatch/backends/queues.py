"""At-least-once queues, as SQS keeps them, and the list of those that a deployment has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import msgspec

MAX_MESSAGE_BYTES = 1024 * 1024
MAX_DELAY_S = 900
_MAX_RETRY_S = 120


@dataclass(frozen=True)
class Queue:
    """The one definition of a queue, from which the CDK app and the local server both build it."""

    name: str
    function: str
    """The module of `farwatch_functions` that consumes it."""
    batch_size: int
    visibility_s: int
    max_receives: int
    """A message received this many times without being deleted becomes a dead letter."""
    fifo: bool = False
    regional: bool = False
    """One in each probe region, rather than one in the home region."""


WORK = Queue("work", "probe", batch_size=1, visibility_s=200, max_receives=2, regional=True)
RECHECKS = Queue("rechecks", "probe", batch_size=10, visibility_s=200, max_receives=2, regional=True)
RESULTS = Queue("results", "drain", batch_size=10, visibility_s=130, max_receives=1000, fifo=True)
ANSWERS = Queue("answers", "drain", batch_size=10, visibility_s=130, max_receives=1000)
ALERTS = Queue("alerts", "notify", batch_size=10, visibility_s=130, max_receives=20)
PAGES = Queue("pages", "publish", batch_size=10, visibility_s=50, max_receives=20)

QUEUES = (WORK, RECHECKS, RESULTS, ANSWERS, ALERTS, PAGES)
"""AWS bills the polling of each, even when it is empty. Add one only for messages that must never wait."""

RETIRED = {
    Queue("jobs", "", batch_size=10, visibility_s=130, max_receives=10, regional=True): WORK,
    Queue("parts", "", batch_size=10, visibility_s=30, max_receives=20): PAGES,
}
"""Queues of 0.1.0, and where their messages go now. Nothing polls them, so they cost nothing."""


class Message(NamedTuple):
    body: str
    delay_s: int = 0
    """Standard queues only."""
    group: str | None = None
    """FIFO queues only, and required there, as is `dedupe_id`."""
    dedupe_id: str | None = None
    """A repeat within five minutes is dropped, even if the first has been deleted."""


class Received(NamedTuple):
    id: str
    receipt: str
    body: str
    group: str | None
    receive_count: int
    sent_ms: int


class Depth(NamedTuple):
    waiting: int
    in_flight: int
    delayed: int
    dead: int


def message_at(body: msgspec.Struct, due_ms: int, now_ms: int) -> Message:
    """A wait longer than the queue allows ends early, and is for the message's handler to finish."""
    delay_s = min(max(0, -((now_ms - due_ms) // 1000)), MAX_DELAY_S)
    return Message(msgspec.json.encode(body).decode(), delay_s)


def retry_delay_s(receive_count: int) -> int:
    """How long a message waits after a failure."""
    return min(1 << (receive_count - 1), _MAX_RETRY_S)


class Queues(Protocol):
    """`region` is given for a regional queue, and only for one."""

    def send(self, queue: Queue, messages: Sequence[Message], region: str | None = None) -> None:
        """Send any number of messages, in order. On `BackendError` some may have been sent."""

    def receive(self, queue: Queue, region: str | None = None) -> list[Received]:
        """Up to `batch_size` messages, without waiting. A FIFO group with one in flight yields none."""

    def delete(self, queue: Queue, receipts: Sequence[str], region: str | None = None) -> None: ...

    def retry_after(self, queue: Queue, receipt: str, delay_s: int, region: str | None = None) -> None:
        """Make a received message visible again after `delay_s`, rather than the visibility timeout."""

    def depth(self, queue: Queue, region: str | None = None) -> Depth: ...

    def redrive(self, queue: Queue, region: str | None = None) -> int:
        """Move up to 1,000 dead letters back to their queue, and return how many."""
