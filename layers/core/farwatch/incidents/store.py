"""Where states, incidents and timelines are kept."""

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.table import Key
from farwatch.incidents.state import Incident, TimelineEntry
from farwatch.monitors.record import MonitorRef
from farwatch.store import records

DIAGNOSES = "diagnoses/"


class IncidentRecord(Struct):
    monitor: str
    monitor_name: str
    incident: Incident


def state_key(ref: MonitorRef) -> Key:
    return Key(f"states#{ref.workspace}", ref.id)


def inspection_key(ref: MonitorRef) -> Key:
    return Key(f"inspections#{ref.workspace}", ref.id)


def incident_key(workspace: str, incident: str) -> Key:
    return Key(f"incidents#{workspace}", incident)


def monitor_incident_key(ref: MonitorRef, incident: str) -> Key:
    """A second copy, so that one monitor's incidents can be listed without reading the others'."""
    return Key(f"incidents#{ref.workspace}#{ref.id}", incident)


def timeline_key(ref: MonitorRef, incident: str, number: int) -> Key:
    return Key(f"timeline#{ref.workspace}#{ref.id}", f"{incident}#{number:04}")


def consequence_key(parent: MonitorRef, incident: str, consequence: str) -> Key:
    """Holds the id of a dependant's incident that this one caused. It is purged with the timeline."""
    return Key(timeline_key(parent, incident, 0).partition, f"caused#{incident}#{consequence}")


def body_key(ref: MonitorRef, recheck: int, location: str) -> str:
    return f"{DIAGNOSES}{ref.workspace}/{ref.id}/{recheck}-{location}"


def list_incidents(backend: Backend, workspace: str) -> list[IncidentRecord]:
    """Newest first."""
    items = backend.table.query(incident_key(workspace, "").partition, descending=True)
    return records.values(items, IncidentRecord)


def load_timeline(backend: Backend, ref: MonitorRef, incident: str) -> list[TimelineEntry]:
    items = backend.table.query(timeline_key(ref, incident, 0).partition, prefix=f"{incident}#")
    return records.values(items, TimelineEntry)
