"""Giving every running heartbeat a record, without which a first ping that never comes goes unnoticed.

A save writes that record. 0.1.0 did not, and a crash can come between the two writes.
"""

from farwatch.backends import Backend
from farwatch.fields.times import DAY_MS
from farwatch.monitors.beats import BEATS, reschedule
from farwatch.monitors.listing import Search, search
from farwatch.monitors.record import MONITORS
from farwatch.workspaces.record import visit_workspaces


def add_heartbeat_records_if_due(backend: Backend) -> None:
    visit_workspaces(backend, "heartbeats", DAY_MS, _add_records)


def _add_records(backend: Backend, workspace: str) -> None:
    lines = search(backend, workspace, Search())
    wanted = [(line.shard, line.id) for line in lines if line.self_reporting and not line.paused_by]
    present = BEATS.get_many(backend, wanted)
    missing = MONITORS.get_many(backend, [(workspace, parts[1]) for parts in wanted if parts not in present])
    reschedule(backend, [stored.value for stored in missing.values()])
