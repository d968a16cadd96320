"""The `maintenance` section."""

from collections.abc import Sequence

from farwatch.backends import Backend
from farwatch.backends.table import Key
from farwatch.fields.problems import FieldProblem, validate
from farwatch.maintenance.manage import remove_window, save_window, with_current_names
from farwatch.maintenance.model import MaintenanceWindow
from farwatch.maintenance.windows import MAX_WINDOWS, WINDOWS, Window
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Actor, Permission

RECORD = Window
PERMISSION = Permission.MAINTENANCE


def folder(workspace: str) -> Key:
    return WINDOWS.key(workspace, "")


def spec_of(backend: Backend, window: Window) -> MaintenanceWindow:
    return validate(MaintenanceWindow, with_current_names(backend, [window])[0].settings)


def room(backend: Backend, workspace: str) -> int:
    return MAX_WINDOWS - len(list(WINDOWS.scan(backend, workspace)))


def objections(
    _backend: Backend, _workspace: str, specs: Sequence[MaintenanceWindow]
) -> list[list[FieldProblem]]:
    return [[] for _ in specs]


def write(
    backend: Backend,
    actor: Actor,
    changes: Sequence[tuple[Stored[Window] | None, MaintenanceWindow, str | None]],
) -> None:
    for before, spec, source in changes:
        save_window(backend, actor, before, spec, source)


def remove(backend: Backend, actor: Actor, found: Sequence[Stored[Window]]) -> None:
    for stored in found:
        remove_window(backend, actor, stored)
