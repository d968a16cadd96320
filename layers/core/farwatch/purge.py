"""Removing deleted monitors and workspaces for good, once their grace period is over.

Every step is safe to repeat, and the parent record goes last, so a purge that is cut short loses nothing
that it needs in order to finish.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from farwatch.alerts import upkeep as alerts
from farwatch.backends import Backend
from farwatch.backends.table import Delete
from farwatch.channels.store import CHANNELS
from farwatch.events.outbox import Event
from farwatch.fields.times import MINUTE_MS
from farwatch.history import purge as history
from farwatch.incidents import baseline
from farwatch.incidents import purge as incidents
from farwatch.jobs import store as jobs
from farwatch.locations import enrolment
from farwatch.monitors import shards
from farwatch.monitors.enforce_plans import CHANGES_PER_CALL, continue_later
from farwatch.monitors.listing import Search, search
from farwatch.monitors.record import MONITORS, Monitor, MonitorRef
from farwatch.monitors.shards import SHARDS
from farwatch.monitors.store import Change, save_monitors
from farwatch.monitors.trash import Purge, due_purges, trash_writes
from farwatch.monitors.usage import USAGE
from farwatch.status_pages import purge as status_pages
from farwatch.status_pages.schedule import republish
from farwatch.store import records
from farwatch.store.rounds import take_turn
from farwatch.workspaces import audit, lifecycle
from farwatch.workspaces.access import Actor
from farwatch.workspaces.record import load_workspace

T = TypeVar("T")

MONITOR_PURGES: list[Callable[[Backend, Monitor], bool]] = [
    incidents.purge_monitor,
    baseline.forget,
    history.purge_monitor,
    alerts.purge_monitor,
]
"""Each does a bounded amount of work, and returns True when it has nothing left."""

WORKSPACE_PURGES: list[Callable[[Backend, str], bool]] = [
    enrolment.purge_workspace,
    incidents.purge_workspace,
    history.purge_workspace,
    jobs.purge_workspace,
    alerts.purge_workspace,
    status_pages.purge_workspace,
]
"""The same, for a workspace whose monitors are all gone."""

_ACTOR = "purge"


def purge_if_due(backend: Backend) -> None:
    take_turn(
        backend,
        "purges",
        MINUTE_MS,
        lambda after: (
            (purge.key.sort, partial(_purge_monitor if purge.monitor else _purge_workspace, backend, purge))
            for purge in due_purges(backend, after)
        ),
    )


def on_workspace_deleted(backend: Backend, event: Event) -> None:
    """Its channels go first, so that no one is told of the incidents that then close."""
    stored = load_workspace(backend, event.workspace)
    if not stored or not (deleted_ms := stored.value.deleted_ms):
        return
    republish(backend, event.workspace)
    purge = Purge(deleted_ms, event.workspace)
    channels = list(CHANNELS.scan(backend, event.workspace))
    backend.table.write_many([records.put(purge.key, purge), *(Delete(channel.key) for channel in channels)])
    lines = search(backend, event.workspace, Search(), limit=CHANGES_PER_CALL)
    found = MONITORS.get_many(backend, [MonitorRef(event.workspace, line.id) for line in lines]).values()
    changes = [Change.of(backend, monitor, deleted_ms=deleted_ms, vetted=False) for monitor in found]
    save_monitors(backend, Actor.system(event.workspace, "workspace deletion"), changes)
    if len(changes) == CHANGES_PER_CALL:
        continue_later(backend, event.workspace, event.type)


def _purge_monitor(backend: Backend, purge: Purge) -> None:
    stored = records.load(backend.table, MonitorRef(purge.workspace, purge.monitor or "").key, Monitor)
    if not stored or stored.value.deleted_ms != purge.deleted_ms:
        return
    monitor, actor = stored.value, Actor.system(purge.workspace, _ACTOR)
    if backend.table.get(in_trash := trash_writes(monitor)[0].key):
        # Rewriting the record makes this and a restore exclude each other.
        begun = audit.entry(backend, actor, "monitor.purge_begun", monitor.id, monitor.name)
        backend.table.write(records.put(*stored), Delete(in_trash), begun)
    if _all_done(MONITOR_PURGES, backend, monitor):
        records.retry_conflicts(partial(_remove_record, backend, actor, purge, monitor))


def _remove_record(backend: Backend, actor: Actor, purge: Purge, monitor: Monitor) -> None:
    found = backend.table.get_many([monitor.ref.key, SHARDS.key(monitor.shard)])
    if record := found.get(monitor.ref.key):
        shard = records.decode(found[SHARDS.key(monitor.shard)], shards.Shard)
        shard.value.load -= shards.weight(monitor.sealed)
        backend.table.write(
            Delete(record.key, record.version),
            Delete(purge.key),
            records.put(*shard),
            audit.entry(backend, actor, "monitor.purged", monitor.id, monitor.name),
        )


def _purge_workspace(backend: Backend, purge: Purge) -> None:
    workspace = purge.workspace
    stored = load_workspace(backend, workspace)
    if stored and stored.value.deleted_ms == purge.deleted_ms:
        monitors = backend.table.query(MonitorRef(workspace, "").key.partition, limit=1)
        if next(monitors, None) or not _all_done(WORKSPACE_PURGES, backend, workspace):
            return
        backend.table.write(Delete(USAGE.key(workspace)))
        if not lifecycle.purge_workspace(backend, workspace):
            return
    backend.table.write(Delete(purge.key))


def _all_done(steps: list[Callable[[Backend, T], bool]], backend: Backend, subject: T) -> bool:
    """A step that has to wait stops no other."""
    return sum(step(backend, subject) for step in steps) == len(steps)
