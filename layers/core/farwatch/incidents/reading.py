"""Incidents, as people look them up."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from farwatch.backends import Backend
from farwatch.incidents.state import TimelineEntry
from farwatch.incidents.store import (
    CONSEQUENCES,
    INCIDENTS,
    MONITOR_INCIDENTS,
    STATES,
    TIMELINES,
    IncidentRecord,
)
from farwatch.locations.names import display_name
from farwatch.monitors.record import MonitorRef
from farwatch.monitors.usage import load_usage
from farwatch.monitors.watch import watched_in
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import NotFound

MAX_CONSEQUENCES = 200


def find_incidents(
    backend: Backend,
    actor: Actor,
    *,
    monitor: str | None = None,
    state: Literal["open", "closed"] | None = None,
    since_ms: int | None = None,
    until_ms: int | None = None,
    before: str | None = None,
    limit: int,
) -> list[IncidentRecord]:
    """Newest first, by the time of confirmation, which the range applies to. `before` is an incident's id."""
    actor.require(Permission.READ)
    # An id starts with that time.
    low = f"{max(since_ms, 0):011x}" if since_ms else ""
    high = min(before or "g", "g" if until_ms is None else f"{min(max(until_ms, 0), 16**11 - 1):011x}")
    if low >= high:
        return []
    ref = MonitorRef(actor.workspace, monitor) if monitor else None
    if state == "open":
        ids = sorted(
            (found for found in _open_ids(backend, actor.workspace, ref) if low < found < high), reverse=True
        )
        return _load(backend, actor.workspace, ids[:limit])
    collection, parts = (MONITOR_INCIDENTS, ref) if ref else (INCIDENTS, (actor.workspace,))
    every = collection.scan(
        backend, *parts, after=low or None, before=high, descending=True, limit=None if state else limit
    )
    return list(islice((record for _, record, _ in every if not state or record.incident.closed_ms), limit))


def _load(backend: Backend, workspace: str, ids: list[str]) -> list[IncidentRecord]:
    found = INCIDENTS.get_many(backend, ((workspace, each) for each in ids))
    return [found[workspace, each].value for each in ids if (workspace, each) in found]


def _open_ids(backend: Backend, workspace: str, only: MonitorRef | None) -> Iterator[str]:
    """From the watch sets, so that years of closed incidents are not read."""
    shards = () if only else load_usage(backend, workspace).value.shards
    down = [
        MonitorRef(workspace, watched.monitor)
        for watched in watched_in(backend, shards)
        if watched.workspace == workspace and watched.status == "down"
    ]
    states = STATES.get_many(backend, [only] if only else down).values()
    return (state.incident.id for _, state, _ in states if state.incident)


def get_incident(backend: Backend, actor: Actor, incident: str) -> tuple[IncidentRecord, list[TimelineEntry]]:
    actor.require(Permission.READ)
    if not (record := INCIDENTS.value(backend, actor.workspace, incident)):
        raise NotFound("there is no such incident")
    return record, TIMELINES.values(backend, actor.workspace, record.monitor, incident)


def consequences_of(backend: Backend, actor: Actor, record: IncidentRecord) -> list[IncidentRecord]:
    """The first incidents of dependants that this one caused."""
    actor.require(Permission.READ)
    ids = CONSEQUENCES.values(
        backend, actor.workspace, record.monitor, record.incident.id, limit=MAX_CONSEQUENCES
    )
    return _load(backend, actor.workspace, ids)


def stored_body(backend: Backend, actor: Actor, incident: str, entry: str, location: str) -> bytes:
    """What the target answered to one location, in one entry of the timeline. The bytes are untrusted."""
    keys = (
        seen.body_key
        for found in get_incident(backend, actor, incident)[1]
        for seen in found.observations
        if (str(found.number), display_name(seen.location)) == (entry, location) and seen.body_key
    )
    if (key := next(keys, None)) and (body := backend.blobs.get(key)) is not None:
        return body
    raise NotFound("no body is kept for that entry and location")
