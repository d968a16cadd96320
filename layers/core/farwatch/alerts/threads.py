"""Writing what routing decides: a subject's thread, its deliveries and its timer, all or none."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import msgspec
from msgspec import Struct

from farwatch.alerts.inbox import Delivery
from farwatch.alerts.routing import Telling, Thread, next_follow_up_ms, route_event
from farwatch.backends import Backend
from farwatch.backends.parallel import chunks
from farwatch.backends.queues import ALERTS, message_at
from farwatch.backends.table import ABSENT, Delete, Item, Key, Write
from farwatch.channels.rules import Route
from farwatch.channels.store import CHANNELS, Channel, ChannelRef
from farwatch.channels.wake import wake
from farwatch.events.outbox import Event, bucket_of
from farwatch.fields.times import DAY_MS
from farwatch.store import records
from farwatch.workspaces.record import is_deleted

KEEP_TRYING_MS = 3 * DAY_MS
_TIMERS_PER_MESSAGE = 20


class Timer(Struct, frozen=True, array_like=True):
    """A time to look at a thread again. Only the thread says what is due, so a stale timer is harmless."""

    workspace: str
    subject: str
    due_ms: int

    @property
    def key(self) -> Key:
        return Key(f"timers#{bucket_of(self.subject)}", f"{self.due_ms:013}#{self.workspace}#{self.subject}")


class FollowUp(Struct, tag="follow-up/1"):
    """The alerts-queue message that rings these timers."""

    timers: list[Timer]


def thread_key(workspace: str, subject: str) -> Key:
    return Key(f"threads#{workspace}", subject)


def read_thread(item: Item | None) -> Thread:
    return msgspec.json.decode(item.body, type=Thread) if item else Thread()


def set_timers(backend: Backend, timers: Iterable[Timer]) -> None:
    """If this is lost in a crash, the sweeper finds their items."""
    by_second = defaultdict(list)
    for timer in timers:
        by_second[timer.due_ms // 1000].append(timer)
    now_ms = backend.clock.now_ms()
    messages = [
        message_at(FollowUp(list(chunk)), max(timer.due_ms for timer in chunk), now_ms)
        for together in by_second.values()
        for chunk in chunks(together, _TIMERS_PER_MESSAGE)
    ]
    if messages:
        backend.queues.send(ALERTS, messages)


class Posting:
    """The writes of one queue message, and the messages to send once they have committed."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._channels: Callable[[str], dict[str, Channel]] = cache(self._load_channels)
        self.routes: Callable[[str], dict[str, Route]] = cache(self._load_routes)
        self.is_deleted: Callable[[str], bool] = cache(lambda workspace: is_deleted(backend, workspace))
        self._woken: set[ChannelRef] = set()
        self._urgent: set[ChannelRef] = set()
        self._timers: dict[Key, Timer] = {}

    def _load_channels(self, workspace: str) -> dict[str, Channel]:
        return {stored.value.id: stored.value for stored in CHANNELS.scan(self._backend, workspace)}

    def _load_routes(self, workspace: str) -> dict[str, Route]:
        return {channel.id: channel.route for channel in self._channels(workspace).values()}

    def read_ahead(self, events: Sequence[Event]) -> None:
        keys = [thread_key(event.workspace, event.subject) for event in events]
        self._threads = self._backend.table.get_many(keys) if keys else {}

    def writes_for(self, event: Event) -> list[Write]:
        if self.is_deleted(event.workspace):
            return []
        item = self._threads.get(thread_key(event.workspace, event.subject))
        thread = read_thread(item)
        tellings = route_event(thread, event, self.routes(event.workspace), self._backend.clock.now_ms())
        return self.writes(event.workspace, event.subject, records.version_of(item), thread, tellings)

    def writes(
        self, workspace: str, subject: str, version: str, thread: Thread, tellings: Sequence[Telling]
    ) -> list[Write]:
        channels, now_ms = self._channels(workspace), self._backend.clock.now_ms()
        thread.queued_ms = max(now_ms, thread.queued_ms + 1)
        thread.last = {channel: sort for channel, sort in thread.last.items() if channel in channels}
        thread.names = {channel: name for channel, name in thread.names.items() if channel in channels}
        writes: list[Write] = []
        for channel, event, ends in tellings:
            delivery = Delivery(
                channels[channel].ref, event, thread.queued_ms, thread.last.get(channel), ends
            )
            thread.last[channel] = delivery.key.sort
            writes.append(records.put(delivery.key, delivery))
            (self._urgent if delivery.urgent else self._woken).add(delivery.channel)
        key = thread_key(workspace, subject)
        if (due_ms := next_follow_up_ms(thread, self.routes(workspace))) != thread.timer_ms:
            if thread.timer_ms:
                writes.append(Delete(Timer(workspace, subject, thread.timer_ms).key))
            if due_ms:
                timer = self._timers[key] = Timer(workspace, subject, due_ms)
                writes.append(records.put(timer.key, timer))
            thread.timer_ms = due_ms
        settled = not thread.outage and not any(thread.heard.values())
        if settled and not writes and version == ABSENT:
            return []
        return [*writes, records.put(key, thread, version, now_ms + 2 * KEEP_TRYING_MS if settled else None)]

    def announce(self) -> None:
        """A message about a write that did not commit finds nothing to do."""
        wake(self._backend, sorted(self._woken - self._urgent))
        wake(self._backend, sorted(self._urgent), urgent=True)
        set_timers(self._backend, self._timers.values())
