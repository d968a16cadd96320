"""The `monitors` section."""

from collections.abc import Sequence

from farwatch.backends import Backend
from farwatch.backends.table import Key
from farwatch.checks.model import MonitorBase
from farwatch.fields.problems import FieldProblem
from farwatch.locations.directory import load_directory
from farwatch.monitors import admission, store
from farwatch.monitors.record import Monitor, MonitorRef
from farwatch.monitors.store import Change, save_monitors
from farwatch.monitors.usage import load_usage
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.plans import plan_of

RECORD = Monitor
PERMISSION = Permission.MONITORS
spec_of = store.spec_of


def folder(workspace: str) -> Key:
    return MonitorRef(workspace, "").key


def room(backend: Backend, workspace: str) -> int:
    return load_usage(backend, workspace).value.room(plan_of(backend, workspace))


def objections(backend: Backend, workspace: str, specs: Sequence[MonitorBase]) -> list[list[FieldProblem]]:
    directory, plan = load_directory(backend), plan_of(backend, workspace)
    return [list(admission.objections(directory, plan, workspace, spec)) for spec in specs]


def write(
    backend: Backend, actor: Actor, changes: Sequence[tuple[Stored[Monitor] | None, MonitorBase, str | None]]
) -> None:
    """A monitor that someone paused stays paused. One that was paused for leaving the file resumes."""
    wanted = []
    for before, spec, source in changes:
        paused_by = before.value.paused_by if before else None
        wanted.append(Change(before, spec, source, None if paused_by == "file" else paused_by))
    save_monitors(backend, actor, wanted)


def remove(backend: Backend, actor: Actor, found: Sequence[Stored[Monitor]]) -> None:
    now_ms = backend.clock.now_ms()
    save_monitors(
        backend,
        actor,
        [Change.of(backend, stored, deleted_ms=now_ms, pruned=True, vetted=False) for stored in found],
    )
