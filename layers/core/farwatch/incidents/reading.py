"""Incidents, as people look them up."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from farwatch.backends import Backend
from farwatch.incidents import store
from farwatch.incidents.state import State, TimelineEntry
from farwatch.incidents.store import IncidentRecord
from farwatch.locations.names import display_name
from farwatch.monitors.record import MonitorRef
from farwatch.monitors.usage import load_usage
from farwatch.monitors.watch import watched_in
from farwatch.store import records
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
        keys = [store.incident_key(actor.workspace, found) for found in ids[:limit]]
        items = backend.table.get_many(keys)
        return records.values((items[key] for key in keys if key in items), IncidentRecord)
    key = store.monitor_incident_key(ref, "") if ref else store.incident_key(actor.workspace, "")
    stored = backend.table.query(
        key.partition, after=low or None, before=high, descending=True, limit=None if state else limit
    )
    every = (records.decode(item, IncidentRecord).value for item in stored)
    return list(islice((record for record in every if not state or record.incident.closed_ms), limit))


def _open_ids(backend: Backend, workspace: str, only: MonitorRef | None) -> Iterator[str]:
    """From the watch sets, so that years of closed incidents are not read."""
    shards = () if only else load_usage(backend, workspace).value.shards
    down = [
        MonitorRef(workspace, watched.monitor)
        for watched in watched_in(backend, shards)
        if watched.workspace == workspace and watched.status == "down"
    ]
    states = records.values(
        backend.table.get_many(map(store.state_key, [only] if only else down)).values(), State
    )
    return (state.incident.id for state in states if state.incident)


def get_incident(backend: Backend, actor: Actor, incident: str) -> tuple[IncidentRecord, list[TimelineEntry]]:
    actor.require(Permission.READ)
    stored = records.load(backend.table, store.incident_key(actor.workspace, incident), IncidentRecord)
    if not stored:
        raise NotFound("there is no such incident")
    return stored.value, store.load_timeline(
        backend, MonitorRef(actor.workspace, stored.value.monitor), incident
    )


def consequences_of(backend: Backend, actor: Actor, record: IncidentRecord) -> list[IncidentRecord]:
    """The first incidents of dependants that this one caused."""
    actor.require(Permission.READ)
    key = store.consequence_key(MonitorRef(actor.workspace, record.monitor), record.incident.id, "")
    ids = records.values(backend.table.query(key.partition, prefix=key.sort, limit=MAX_CONSEQUENCES), str)
    keys = [store.incident_key(actor.workspace, found) for found in ids]
    items = backend.table.get_many(keys) if keys else {}
    return records.values((items[key] for key in keys if key in items), IncidentRecord)


def stored_body(backend: Backend, actor: Actor, incident: str, entry: str, location: str) -> bytes:
    """What the target answered to one location, in one entry of the timeline. It is a stranger's bytes."""
    keys = (
        seen.body_key
        for found in get_incident(backend, actor, incident)[1]
        for seen in found.sightings
        if (str(found.number), display_name(seen.location)) == (entry, location) and seen.body_key
    )
    if (key := next(keys, None)) and (body := backend.blobs.get(key)) is not None:
        return body
    raise NotFound("no body is kept for that entry and location")
