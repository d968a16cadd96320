"""Acknowledging an incident, and notes on it. Both keep their author's name, and so outlive the account."""

from msgspec import Struct

from farwatch.alerts.follow_ups import Acknowledgement, acknowledgement_key, on_call_partition
from farwatch.alerts.threads import Timer, set_timers
from farwatch.backends import Backend
from farwatch.backends.table import ABSENT, Delete, Key
from farwatch.incidents.store import INCIDENTS, IncidentRecord
from farwatch.monitors.record import MonitorRef
from farwatch.store import records
from farwatch.workspaces import audit
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import Clash, Forbidden, NotFound, OverLimit

MAX_NOTES = 200


class Note(Struct, omit_defaults=True):
    id: str
    """Sorts by time."""
    text: str
    author: str
    at_ms: int
    person: str | None = None


def acknowledge(backend: Backend, actor: Actor, incident: str) -> Acknowledgement:
    """Stops reminders and escalation. If someone was first, theirs stands and is returned."""
    actor.require(Permission.INCIDENTS)
    record = _incident(backend, actor, incident)
    key = acknowledgement_key(MonitorRef(actor.workspace, record.monitor), incident)

    def attempt() -> Acknowledgement:
        if earlier := records.load(backend.table, key, Acknowledgement):
            return earlier.value
        if record.incident.closed_ms:
            raise Clash("the incident is over")
        given = Acknowledgement(actor.name, backend.clock.now_ms())
        timer = Timer(actor.workspace, record.monitor, given.at_ms)
        backend.table.write(
            records.put(key, given, ABSENT),
            records.put(timer.key, timer),
            audit.entry(backend, actor, "incident.acknowledged", incident, record.monitor_name),
        )
        set_timers(backend, [timer])
        return given

    return records.retry_conflicts(attempt)


def acknowledgement_of(backend: Backend, actor: Actor, incident: str) -> Acknowledgement | None:
    actor.require(Permission.READ)
    monitor = MonitorRef(actor.workspace, _incident(backend, actor, incident).monitor)
    found = records.load(backend.table, acknowledgement_key(monitor, incident), Acknowledgement)
    return found.value if found else None


def list_notes(backend: Backend, actor: Actor, incident: str) -> list[Note]:
    """Oldest first."""
    actor.require(Permission.READ)
    return _notes(backend, actor, _incident(backend, actor, incident))


def add_note(backend: Backend, actor: Actor, incident: str, text: str) -> Note:
    actor.require(Permission.INCIDENTS)
    record = _incident(backend, actor, incident)

    def attempt() -> Note:
        earlier, now_ms = _notes(backend, actor, record), backend.clock.now_ms()
        if len(earlier) >= MAX_NOTES:
            raise OverLimit(f"an incident can have at most {MAX_NOTES} notes")
        number = max(now_ms, int(earlier[-1].id, 16) + 1 if earlier else 0)
        note = Note(f"{number:011x}", text, actor.name, now_ms, actor.person)
        backend.table.write(
            records.put(_note_key(actor, record, note.id), note, ABSENT),
            audit.entry(backend, actor, "incident.note_added", incident, record.monitor_name, note=note.id),
        )
        return note

    return records.retry_conflicts(attempt)


def remove_note(backend: Backend, actor: Actor, incident: str, note: str) -> None:
    actor.require(Permission.INCIDENTS)
    record = _incident(backend, actor, incident)
    found = records.load(backend.table, _note_key(actor, record, note), Note)
    if not found:
        raise NotFound(f"there is no note {note!r}")
    if found.value.person != actor.person and not actor.can(Permission.MEMBERS):
        raise Forbidden("only its author, or someone who manages members, can remove a note")
    backend.table.write(
        Delete(found.key),
        audit.entry(backend, actor, "incident.note_removed", incident, record.monitor_name, note=note),
    )


def _incident(backend: Backend, actor: Actor, incident: str) -> IncidentRecord:
    if found := INCIDENTS.get(backend, actor.workspace, incident):
        return found.value
    raise NotFound(f"there is no incident {incident!r}")


def _note_key(actor: Actor, record: IncidentRecord, note: str) -> Key:
    return Key(on_call_partition(actor.workspace), f"{record.monitor}#{record.incident.id}#note#{note}")


def _notes(backend: Backend, actor: Actor, record: IncidentRecord) -> list[Note]:
    start = _note_key(actor, record, "")
    return records.values(backend.table.query(start.partition, prefix=start.sort), Note)
