"""Telling the notify function to look at a channel's inbox."""

from collections.abc import Iterable

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.queues import ALERTS, message_at
from farwatch.channels.store import ChannelRef


class Wake(Struct, tag="wake/1", frozen=True):
    """The alerts-queue message saying that a channel may have something to send."""

    channel: ChannelRef
    due_ms: int = 0
    """The end of the pause that this message was sent to wait out."""
    urgent: bool = False
    """An outage may be waiting, which the hourly limit must not hold back."""


def wake(backend: Backend, channels: Iterable[ChannelRef], due_ms: int = 0, *, urgent: bool = False) -> None:
    now_ms = backend.clock.now_ms()
    if messages := [message_at(Wake(channel, due_ms, urgent), due_ms, now_ms) for channel in channels]:
        backend.queues.send(ALERTS, messages)
