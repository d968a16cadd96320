"""Paging a pager with tags while a monitor that is routed to it cannot be observed.

The workspace's own notice may name any monitor, so each such pager gets a notice that names only its own.
"""

from collections import defaultdict
from collections.abc import Mapping

from msgspec import Struct

from farwatch.alerts.audience import covers
from farwatch.backends import Backend
from farwatch.channels.rules import Routing
from farwatch.channels.store import CHANNELS
from farwatch.events import outbox
from farwatch.events.outbox import Event
from farwatch.events.types import OBSERVED, UNOBSERVED
from farwatch.history.silence import UNOBSERVED_MONITORS, describe_coverage
from farwatch.monitors.record import MONITORS
from farwatch.store.collection import Collection, version_of
from farwatch.store.retry import retried


class Paged(Struct):
    open: bool = False
    number: int = 0
    """Of the latest event."""


PAGED = Collection("unobserved-pages#{workspace}", "{channel}", Paged, "Whether a pager with tags is paged")


def page_tagged_pagers(backend: Backend, event: Event) -> None:
    """Looks again after each change, because a parallel run may have read newer data than this one did."""
    while subjects := _update_pages(backend, event.workspace):
        outbox.announce(backend, subjects)


@retried
def _update_pages(backend: Backend, workspace: str) -> list[str]:
    """Returns the subjects of the events that it wrote."""
    paged = {stored.key.sort: stored for stored in PAGED.scan(backend, workspace)}
    pagers = {
        channel.id: route
        for channel in CHANNELS.values(backend, workspace)
        if (route := channel.route).pages and route.rules.tags and route.wants(UNOBSERVED)
    }
    unobserved = _unobserved_by_pager(backend, workspace, pagers) if pagers else {}
    now_ms, subjects = backend.clock.now_ms(), []
    for channel in unobserved.keys() ^ {channel for channel, stored in paged.items() if stored.value.open}:
        stored, ids = paged.get(channel), unobserved.get(channel, set())
        after = Paged(bool(ids), max(now_ms, stored.value.number + 1 if stored else 0))
        # The end names no channel: it goes to whoever heard the start.
        kind, to = (UNOBSERVED, (pagers[channel].name,)) if ids else (OBSERVED, ())
        data = describe_coverage(backend, workspace, kind, ids, len(ids))
        event = Event(workspace, f"{channel}-coverage", after.number, kind, now_ms, data, to)
        backend.table.write(
            PAGED.put(after, workspace, channel, expect=version_of(stored)), outbox.record(event)
        )
        subjects.append(event.subject)
    return subjects


def _unobserved_by_pager(
    backend: Backend, workspace: str, pagers: Mapping[str, Routing]
) -> dict[str, set[str]]:
    """If all of a monitor's pagers have `escalate_after`, the one with the shortest is paged at once."""
    refs = [(workspace, each) for ids in UNOBSERVED_MONITORS.values(backend, workspace) for each in ids]
    found = defaultdict(set)
    for _, monitor, _ in MONITORS.get_many(backend, refs).values():
        waits_ms = {
            channel: route.rules.escalate_after_ms
            for channel, route in pagers.items()
            if covers(route, monitor.channels, monitor.tags)
        }
        for channel, wait_ms in waits_ms.items():
            if wait_ms == min(waits_ms.values()):
                found[channel].add(monitor.id)
    return found
