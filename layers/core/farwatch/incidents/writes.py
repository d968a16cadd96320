"""One step of the state machine, as the writes of one transaction."""

from farwatch.backends import Backend
from farwatch.backends.table import Require, Write
from farwatch.events import outbox
from farwatch.events.shared_ids import with_shared_id
from farwatch.fields.base import printable
from farwatch.incidents import store
from farwatch.incidents.baseline import changes_since_healthy
from farwatch.incidents.events import event_of
from farwatch.incidents.state import Incident, MachineStep, Observation, State
from farwatch.incidents.store import CONSEQUENCES, INCIDENTS, MONITOR_INCIDENTS, STATES, TIMELINES
from farwatch.monitors.record import Monitor
from farwatch.monitors.watch import WATCHED, Watched
from farwatch.store.collection import Stored

_DETAIL_CHARS = 200
"""Every batch reads the whole watch set, so its entries stay small."""


def step_writes(
    backend: Backend,
    stored: Stored[Monitor],
    before: State,
    version: str,
    step: MachineStep,
    entries: tuple[Watched | None, Watched | None],
) -> list[Write]:
    """`entries` are the monitor's in the watch set, before the step and after it."""
    monitor, ref = stored.value, stored.value.ref
    writes: list[Write] = [STATES.put(step.state, *ref, expect=version)]
    was_watched, watched = entries
    # Saving a monitor writes its entry too, so after an edit the state does not say what is stored.
    rewatched = watched != was_watched or before.revision < monitor.target_revision
    if step.transitions or step.incidents or rewatched:
        # If an edit is saved first, this step fails, so nothing is announced about the old target.
        writes.append(Require(stored.key, stored.version))
    if rewatched:
        parts = monitor.shard, monitor.id
        writes.append(WATCHED.put(watched, *parts) if watched else WATCHED.delete(*parts))
    for incident in step.incidents.values():
        writes += incident_writes(monitor, incident)
    for incident, entry in step.timeline:
        writes.append(TIMELINES.put(entry, *ref, incident.id, entry.number))
    for transition in step.transitions:
        event = with_shared_id(event_of(monitor, transition, step.now_ms), step.copied_ms)
        if transition.type == "monitor.down":
            failure = _first_failure(backend, monitor, step, transition.incident)
            event.data.changes = changes_since_healthy(backend, monitor, failure) if failure else []
            event.data.excerpt = (
                failure.excerpt if failure and monitor.settings.get("excerpt", True) else None
            )
        writes.append(outbox.record(event))
    return writes


def incident_writes(monitor: Monitor, incident: Incident) -> list[Write]:
    ref, record = monitor.ref, store.IncidentRecord(monitor.id, monitor.name, incident)
    writes: list[Write] = [
        INCIDENTS.put(record, ref.workspace, incident.id),
        MONITOR_INCIDENTS.put(record, *ref, incident.id),
    ]
    if (cause := incident.caused_by) and cause.incident:
        writes.append(
            CONSEQUENCES.put(incident.id, ref.workspace, cause.monitor, cause.incident, incident.id)
        )
    return writes


def watched_of(monitor: Monitor, state: State) -> Watched | None:
    pending_since_ms = monitor.started_ms if state.passed_revision < monitor.target_revision else None
    if state.is_quiet and not pending_since_ms:
        return None
    troubles = sorted(
        (seen for seen in state.confirmed.values() if seen.status != "up"),
        key=lambda seen: (seen.status != "down", seen.location),
    )
    failures = {name: seen for name, seen in sorted(state.not_passing.items()) if seen.status == "down"}
    status = ("degraded" if troubles else "up") if state.suppressed else state.status
    unconfirmed = failures if status == "up" else {}
    worst = next(iter([*troubles, *unconfirmed.values()]), None) or state.incident
    in_maintenance, blind = state.suppressed and bool(troubles), state.blind
    return Watched(
        monitor.id,
        monitor.workspace,
        status,
        failing=[seen.location for seen in troubles if seen.status == "down"],
        deadline_ms=state.deadline_ms,
        silenced=in_maintenance or state.withheld is not None,
        window=state.window if in_maintenance else None,
        withheld=state.withheld is not None,
        blamed=state.withheld.blamed if state.withheld else None,
        snoozed=state.withheld is not None and state.withheld.snoozed,
        pending_since_ms=pending_since_ms if status == "up" else None,
        unconfirmed={name: seen.at_ms for name, seen in unconfirmed.items()},
        unproven=[name for name, seen in unconfirmed.items() if seen.after_unknown],
        detail=_short_detail(worst) if worst else None,
        unknown=blind,
        unknown_detail=_short_detail(state.not_passing[blind[0]]) if blind else None,
        calming=state.well_since_ms is not None,
    )


def _short_detail(seen: Observation | Incident) -> str:
    return printable(seen.detail or seen.error or "", _DETAIL_CHARS)


def _first_failure(
    backend: Backend, monitor: Monitor, step: MachineStep, incident: Incident | None
) -> Observation | None:
    """With its diagnosis, which only the timeline keeps. For a withheld alert, that entry is read back."""
    if not incident:
        return None
    entries = [entry for of, entry in step.timeline if of.id == incident.id and entry.kind == "opened"]
    entries = entries or TIMELINES.values(backend, *monitor.ref, incident.id, limit=1)
    return next((seen for entry in entries for seen in entry.observations if seen.status == "down"), None)
