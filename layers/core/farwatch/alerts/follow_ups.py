"""Ringing timers: reminders, escalation, and telling channels of an acknowledgement."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from farwatch.alerts.routing import follow_up, incident_id
from farwatch.alerts.threads import Posting, Timer, read_thread, set_timers, thread_key
from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.backends.table import ABSENT, Delete, Key, Require, Write
from farwatch.fields.times import MINUTE_MS
from farwatch.incidents.events import describe_monitor
from farwatch.incidents.store import STATES
from farwatch.maintenance.windows import in_maintenance_until, load_windows
from farwatch.monitors.record import MONITORS, Monitor, MonitorRef
from farwatch.store import records

_LOOK_AGAIN_MS = 5 * MINUTE_MS
"""A maintenance window may be ended early."""
_WHILE_WELL_MS = MINUTE_MS
"""How soon reminders and escalation go on once a flapping monitor fails again."""


class Acknowledgement(Struct):
    by: str
    """A name to show, which outlives its account."""
    at_ms: int


def on_call_partition(workspace: str) -> str:
    return f"on-call#{workspace}"


def acknowledgement_key(monitor: MonitorRef, incident: str) -> Key:
    return Key(on_call_partition(monitor.workspace), f"{monitor.id}#{incident}#ack")


def ring(backend: Backend, timers: Sequence[Timer]) -> None:
    now_ms, posting = backend.clock.now_ms(), Posting(backend)
    standing = backend.table.get_many(timer.key for timer in timers)
    timers = [timer for timer in timers if timer.key in standing]
    set_timers(backend, [timer for timer in timers if timer.due_ms > now_ms])
    try:
        in_parallel(
            lambda timer: records.retry_conflicts(partial(_ring, backend, posting, timer)),
            [timer for timer in timers if timer.due_ms <= now_ms],
        )
    finally:
        posting.announce()


def _ring(backend: Backend, posting: Posting, timer: Timer) -> None:
    item = backend.table.get(thread_key(timer.workspace, timer.subject))
    thread = read_thread(item)
    writes: list[Write] = []
    if item and thread.outage and not posting.is_deleted(timer.workspace):
        ref = MonitorRef(timer.workspace, timer.subject)
        key = acknowledgement_key(ref, incident_id(thread.outage))
        seen = records.load(backend.table, key, Acknowledgement)
        routes = posting.routes(timer.workspace)
        if stored := MONITORS.get(backend, *ref):
            # Its tags and channels may have changed since, and they say who may hear of it now.
            data = replace(thread.outage.data, monitor=describe_monitor(stored.value))
            thread.outage = replace(thread.outage, data=data, channels=stored.value.channels)
            thread.quiet_until_ms = _quiet_until_ms(backend, stored.value)
        tellings = follow_up(thread, routes, seen.value.by if seen else None, backend.clock.now_ms())
        if thread.timer_ms == timer.due_ms:
            thread.timer_ms = None
        writes = posting.writes(timer.workspace, timer.subject, item.version, thread, tellings)
        if not seen:
            writes.append(Require(key, ABSENT))  # An acknowledgement that lands first stops the page.
    backend.table.write(Delete(timer.key), *writes)


def _quiet_until_ms(backend: Backend, monitor: Monitor) -> int:
    now_ms = backend.clock.now_ms()
    state = STATES.get(backend, *monitor.ref)
    if state and state.value.well_since_ms:
        return now_ms + _WHILE_WELL_MS
    until_ms = in_maintenance_until(load_windows(backend, monitor.workspace), monitor, now_ms)
    return min(until_ms, now_ms + _LOOK_AGAIN_MS) if until_ms else 0
