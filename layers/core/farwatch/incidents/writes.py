"""One step of the state machine, as the writes of one transaction."""

from farwatch.backends import Backend
from farwatch.backends.table import Delete, Require, Write
from farwatch.events import outbox
from farwatch.fields.base import printable
from farwatch.incidents import store
from farwatch.incidents.baseline import changes_since_healthy
from farwatch.incidents.events import event_of
from farwatch.incidents.state import Incident, Sighting, State, Step, TimelineEntry
from farwatch.monitors.record import Monitor, MonitorRef
from farwatch.monitors.watch import Watched, watch_key
from farwatch.store import records
from farwatch.store.collection import Stored

_DETAIL_CHARS = 200
"""Every batch reads the whole watch set, so its entries stay small."""


def step_writes(
    backend: Backend, stored: Stored[Monitor], before: State, version: str, step: Step
) -> list[Write]:
    monitor, ref = stored.value, stored.value.ref
    writes: list[Write] = [records.put(store.state_key(ref), step.state, version)]
    watched = watched_of(monitor, step.state)
    # Saving a monitor writes its entry too, so after an edit the state does not say what is stored.
    rewatched = watched != watched_of(monitor, before) or before.revision < monitor.target_revision
    if step.happenings or step.incidents or rewatched:
        # An edit that lands first silences the old target.
        writes.append(Require(stored.key, stored.version))
    if rewatched:
        key = watch_key(monitor.shard, monitor.id)
        writes.append(records.put(key, watched) if watched else Delete(key))
    for incident in step.incidents.values():
        writes += incident_writes(monitor, incident)
    for incident, entry in step.timeline:
        writes.append(records.put(store.timeline_key(ref, incident.id, entry.number), entry))
    for happening in step.happenings:
        event = event_of(monitor, happening, backend.clock.now_ms())
        if happening.type == "monitor.down":
            failure = _first_failure(backend, monitor, step, happening.incident)
            event.data.changes = changes_since_healthy(backend, monitor, failure) if failure else []
        writes.append(outbox.record(event))
    return writes


def incident_writes(monitor: Monitor, incident: Incident) -> list[Write]:
    ref, record = monitor.ref, store.IncidentRecord(monitor.id, monitor.name, incident)
    writes: list[Write] = [
        records.put(store.incident_key(ref.workspace, incident.id), record),
        records.put(store.monitor_incident_key(ref, incident.id), record),
    ]
    if (cause := incident.caused_by) and cause.incident:
        key = store.consequence_key(MonitorRef(ref.workspace, cause.monitor), cause.incident, incident.id)
        writes.append(records.put(key, incident.id))
    return writes


def watched_of(monitor: Monitor, state: State) -> Watched | None:
    pending_since_ms = monitor.started_ms if state.passed_revision < monitor.target_revision else None
    if state.plain and not pending_since_ms:
        return None
    troubles = sorted(
        (view for view in state.views.values() if view.status != "up"),
        key=lambda view: (view.status != "down", view.location),
    )
    failures = {name: seen for name, seen in sorted(state.unwell.items()) if seen.status == "down"}
    status = ("degraded" if troubles else "up") if state.held else state.status
    unconfirmed = failures if status == "up" else {}
    worst = next(iter([*troubles, *unconfirmed.values()]), None) or state.incident
    in_maintenance, blind = state.held and bool(troubles), state.blind
    return Watched(
        monitor.id,
        monitor.workspace,
        status,
        failing=[view.location for view in troubles if view.status == "down"],
        deadline_ms=state.deadline_ms,
        silenced=in_maintenance or state.withheld is not None,
        window=state.window if in_maintenance else None,
        withheld=state.withheld is not None,
        blamed=state.withheld.blamed if state.withheld else None,
        pending_since_ms=pending_since_ms if status == "up" else None,
        unconfirmed={name: seen.at_ms for name, seen in unconfirmed.items()},
        detail=_gist(worst) if worst else None,
        unknown=blind,
        unknown_detail=_gist(state.unwell[blind[0]]) if blind else None,
        calming=state.well_since_ms is not None,
    )


def _gist(seen: Sighting | Incident) -> str:
    return printable(seen.detail or seen.error or "", _DETAIL_CHARS)


def _first_failure(
    backend: Backend, monitor: Monitor, step: Step, incident: Incident | None
) -> Sighting | None:
    """With its diagnosis, which only the timeline keeps. An alert that was withheld reads it from there."""
    if not incident:
        return None
    entries = [entry for of, entry in step.timeline if of.id == incident.id and entry.kind == "opened"]
    key = store.timeline_key(monitor.ref, incident.id, 1)
    entries = entries or records.values(backend.table.get_many([key]).values(), TimelineEntry)
    return next((seen for entry in entries for seen in entry.sightings if seen.status == "down"), None)
