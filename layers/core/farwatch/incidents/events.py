"""The events that the state machine's conclusions become. Their `data` is what a webhook receives."""

from farwatch.events.outbox import Event
from farwatch.events.payloads import (
    CauseData,
    IdAndName,
    IncidentData,
    MonitorData,
    ObservationData,
    StatusChange,
)
from farwatch.fields.times import format_time
from farwatch.incidents.state import Incident, Observation, Transition
from farwatch.locations.names import display_name
from farwatch.monitors.record import Monitor


def event_of(monitor: Monitor, transition: Transition, now_ms: int) -> Event[StatusChange]:
    data = StatusChange(
        describe_monitor(monitor),
        transition.status,
        describe_incident(transition.incident) if transition.incident else None,
        [
            describe_observation(seen)
            for seen in sorted(transition.observations, key=lambda seen: seen.location)
        ],
    )
    return Event(
        monitor.workspace, monitor.id, transition.number, transition.type, now_ms, data, monitor.channels
    )


def describe_monitor(monitor: Monitor) -> MonitorData:
    return MonitorData(
        id=monitor.id,
        name=monitor.name,
        type=monitor.type,
        target=monitor.target,
        tags=tuple(monitor.tags),
        description=monitor.settings.get("description"),
        runbook=monitor.settings.get("runbook"),
    )


def describe_incident(incident: Incident) -> IncidentData:
    closed_ms, cause = incident.closed_ms, incident.caused_by
    return IncidentData(
        id=incident.id,
        opened_at=format_time(incident.opened_ms),
        confirmed_at=format_time(incident.confirmed_ms),
        closed_at=format_time(closed_ms) if closed_ms else None,
        duration_s=(closed_ms - incident.opened_ms) / 1000 if closed_ms else None,
        close_reason=incident.close_reason,
        error=incident.error,
        detail=incident.detail,
        address=incident.address,
        flapping=incident.flapping,
        confirmed_by=[display_name(name) for name in incident.failing],
        observers=incident.observers,
        confirmed_alone=incident.observers == 1,
        past=incident.past,
        caused_by=CauseData(IdAndName(cause.monitor, cause.name), cause.incident) if cause else None,
    )


def describe_observation(seen: Observation) -> ObservationData:
    return ObservationData(
        name=display_name(seen.location),
        status=seen.status,
        checked_at=format_time(seen.at_ms),
        error=seen.error,
        detail=seen.detail,
        status_code=seen.status_code,
        total_ms=seen.total_ms,
    )
