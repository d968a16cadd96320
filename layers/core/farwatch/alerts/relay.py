"""Emptying the outbox: each event either has an effect, or goes into the inboxes of its channels."""

import logging
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from farwatch.alerts.effects import Effects
from farwatch.alerts.routing import route_event
from farwatch.alerts.threads import Posting, read_thread, thread_key
from farwatch.backends import Backend
from farwatch.backends.parallel import chunks_by_weight, in_parallel
from farwatch.backends.table import MAX_TRANSACTION_WRITES, Delete, Item, Write
from farwatch.events import outbox
from farwatch.events.outbox import Event
from farwatch.store import records
from farwatch.store.collection import Stored

log = logging.getLogger(__name__)

MAX_EVENT_BYTES = 32 * 1024
"""So that a full transaction of deliveries is within its size."""
_COPY = "copy-"
"""Begins the subject of an event's copy for its listeners."""


def relay(backend: Backend, effects: Effects, subjects: Sequence[str]) -> None:
    """A subject that fails holds back no other. Its error is raised at the end."""
    run = _Relay(backend, effects)
    try:
        records.retry_conflicts(partial(run.empty, subjects))
    finally:
        run.posting.send()
        outbox.announce(backend, run.copies)
    if run.errors:
        raise next(iter(run.errors.values()))


class _Relay:
    def __init__(self, backend: Backend, effects: Effects) -> None:
        self.backend, self.effects = backend, effects
        self.posting = Posting(backend)
        self.copies: list[str] = []
        self.errors: dict[str, Exception] = {}

    def empty(self, subjects: Sequence[str]) -> None:
        backlogs = in_parallel(partial(outbox.waiting, self.backend), dict.fromkeys(subjects))
        while backlogs := [own for own in backlogs if own and own[0].value.subject not in self.errors]:
            heads = [own.pop(0) for own in backlogs]
            self._route([head for head in heads if not self._is_effect(head.value)])
            self._take_effects([head for head in heads if self._is_effect(head.value)])

    def _is_effect(self, event: Event) -> bool:
        return event.type in self.effects.instead or event.subject.startswith(_COPY)

    def _take_effects(self, heads: list[Stored[Event]]) -> None:
        """They leave the outbox together, because a commit for each costs more than most effects do."""
        in_parallel(self._take_effect, heads)
        if done := [Delete(head.key) for head in heads if head.value.subject not in self.errors]:
            self.backend.table.write_many(done)

    def _take_effect(self, stored: Stored[Event]) -> None:
        event = replace(stored.value, subject=stored.value.subject.removeprefix(_COPY))
        instead = self.effects.instead.get(event.type)
        try:
            for effect in [instead] if instead else self.effects.listeners.get(event.type, ()):
                effect(self.backend, event)
        except Exception as error:
            self.errors[stored.value.subject] = error

    def _route(self, heads: list[Stored[Event]]) -> None:
        keys = [thread_key(head.value.workspace, head.value.subject) for head in heads]
        threads = self.backend.table.get_many(keys) if keys else {}
        planned = []
        for head, key in zip(heads, keys, strict=True):
            try:
                planned.append((head.value, self._writes(head, threads.get(key))))
            except Exception as error:
                self.errors[head.value.subject] = error
        for group in chunks_by_weight(planned, lambda plan: len(plan[1]), MAX_TRANSACTION_WRITES):
            self.backend.table.write(*(write for _, writes in group for write in writes))
            for event, _ in group:
                log.info("%s %s", event.type, event.id, extra={"farwatch_event": event})

    def _writes(self, stored: Stored[Event], item: Item | None) -> list[Write]:
        event = _bounded(stored.value)
        writes: list[Write] = [Delete(stored.key, stored.version)]
        if self.posting.is_deleted(event.workspace):
            return writes
        if event.type in self.effects.listeners:
            writes.append(outbox.record(replace(event, subject=_COPY + event.subject)))
            self.copies.append(_COPY + event.subject)
        thread = read_thread(item)
        tellings = route_event(
            thread, event, self.posting.routes(event.workspace), self.backend.clock.now_ms()
        )
        return writes + self.posting.writes(
            event.workspace, event.subject, records.version_of(item), thread, tellings
        )


def _bounded(event: Event) -> Event:
    """Halves the longest list in its data until it fits, and says in `truncated` which lists were cut."""
    while len(msgspec.json.encode(event)) > MAX_EVENT_BYTES:
        lists = {name: own for name, own in event.data.items() if isinstance(own, list) and len(own) > 1}
        lists.pop("truncated", None)
        if not lists:
            break
        name = max(lists, key=lambda name: len(msgspec.json.encode(lists[name])))
        cut = sorted({name, *event.data.get("truncated", ())})
        event = replace(
            event, data={**event.data, name: lists[name][: len(lists[name]) // 2], "truncated": cut}
        )
    return event
