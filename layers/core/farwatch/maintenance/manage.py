"""Saving and removing maintenance windows on someone's behalf."""

from collections.abc import Sequence
from secrets import token_hex

from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.table import Write
from farwatch.events import outbox
from farwatch.fields.problems import FieldProblem, InvalidFields
from farwatch.maintenance.model import MaintenanceWindow
from farwatch.maintenance.windows import (
    MAX_WINDOWS,
    WINDOW_COUNT,
    WINDOWS,
    Window,
    new_version,
    window_writes,
)
from farwatch.monitors.listing import monitors_named
from farwatch.monitors.record import MONITORS, MonitorRef
from farwatch.store import records
from farwatch.store.records import Stored
from farwatch.workspaces import audit
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import Clash, NotFound, OverLimit

_ALL_DELETED = "(deleted)"
"""Stands in for a window's monitors when none is left, because an empty list would mean every monitor."""


def with_current_names(backend: Backend, windows: Sequence[Window]) -> list[Window]:
    """For showing. A deleted monitor is left out, and comes back if it is restored."""
    refs = {MonitorRef(window.workspace, monitor) for window in windows for monitor in window.monitor_ids}
    found = MONITORS.get_many(backend, refs)
    names = {ref.id: stored.value.name for ref, stored in found.items() if not stored.value.deleted_ms}

    def renamed(window: Window) -> Window:
        live = [names[monitor] for monitor in window.monitor_ids if monitor in names]
        shown = live if live or window.settings.get("tags") else [_ALL_DELETED]
        return replace(window, settings={**window.settings, "monitors": shown})

    return [renamed(window) if window.monitor_ids else window for window in windows]


def find_window(backend: Backend, actor: Actor, window_id: str) -> Stored[Window]:
    actor.require(Permission.READ)
    for stored in WINDOWS.scan(backend, actor.workspace):
        if stored.value.id == window_id:
            return stored._replace(value=with_current_names(backend, [stored.value])[0])
    raise NotFound("there is no such maintenance window")


def save_window(
    backend: Backend,
    actor: Actor,
    before: Stored[Window] | None,
    spec: MaintenanceWindow,
    source: str | None = None,
) -> Stored[Window]:
    actor.require(Permission.MAINTENANCE)
    named = monitors_named(backend, actor.workspace, spec.monitors)
    if missing := [name for name in spec.monitors if name not in named]:
        raise InvalidFields(
            [FieldProblem(("monitors",), f"no monitor is named {name!r}") for name in missing]
        )
    now_ms, window_id = backend.clock.now_ms(), before.value.id if before else token_hex(8)
    window = new_version(window_id, spec, [named[name].id for name in spec.monitors], source, now_ms)
    action = "maintenance.updated" if before else "maintenance.created"
    writes = window_writes(actor.workspace, before, window, now_ms)
    _commit(backend, actor, action, window, writes, new=not before)
    return find_window(backend, actor, window.id)


def remove_window(backend: Backend, actor: Actor, stored: Stored[Window]) -> None:
    actor.require(Permission.MAINTENANCE)
    writes = window_writes(actor.workspace, stored, None, backend.clock.now_ms())
    _commit(backend, actor, "maintenance.deleted", stored.value, writes)


def _commit(
    backend: Backend, actor: Actor, action: str, window: Window, writes: list[Write], *, new: bool = False
) -> None:
    """`writes` are those of `window_writes`."""
    table, workspace = backend.table, actor.workspace

    def attempt() -> None:
        place = [_place(backend, workspace)] if new else []
        try:
            table.write(*writes, *place, audit.entry(backend, actor, action, window.id, window.name))
        except Conflict:
            if new and not table.get(WINDOWS.key(workspace, window.name)):
                raise  # Only the count moved.
            raise Clash(
                f"a maintenance window named {window.name!r} already exists, or has just changed"
            ) from None

    records.retry_conflicts(attempt)
    outbox.republish_pages(backend, [workspace])


def _place(backend: Backend, workspace: str) -> Write:
    counted = records.version_of(backend.table.get(WINDOW_COUNT.key(workspace)))
    if (count := len(list(WINDOWS.scan(backend, workspace)))) >= MAX_WINDOWS:
        raise OverLimit(f"a workspace can have at most {MAX_WINDOWS} maintenance windows")
    return records.put(WINDOW_COUNT.key(workspace), count + 1, counted)
