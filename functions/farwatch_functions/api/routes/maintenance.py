"""Maintenance windows."""

from typing import Any

from farwatch.fields.times import DAY_MS, format_time
from farwatch.maintenance.manage import find_window, remove_window, save_window, with_current_names
from farwatch.maintenance.model import MaintenanceWindow
from farwatch.maintenance.windows import WINDOWS, Window
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Permission
from farwatch_functions.api.paging import Page, PageQuery, paginate_all
from farwatch_functions.api.reply import Reply, etag_of
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import route

_LOOK_AHEAD_MS = 62 * DAY_MS
_READ_ONLY = ("id", "active", "opens_at", "closes_at")

WindowOut = dict[str, Any]
"""The window's fields, with `id`, `active`, and the current or next span as `opens_at` and `closes_at`."""


def _show(window: Window, now_ms: int) -> WindowOut:
    end_ms = max(now_ms, window.start_ms or 0) + _LOOK_AHEAD_MS
    span = next(window.occurrences(now_ms, end_ms), None)
    return {
        **window.settings,
        "id": window.id,
        "active": span is not None and span[0] <= now_ms,
        "opens_at": format_time(span[0]) if span else None,
        "closes_at": format_time(span[1]) if span else None,
    }


def _reply(request: Request, stored: Stored[Window]) -> Reply:
    shown = _show(stored.value, request.backend.clock.now_ms())
    return Reply(shown, etag=f"{stored.version}.{etag_of(shown)[:8]}")


@route("GET", "/api/v1/maintenance", Permission.READ)
def list_maintenance(request: Request, query: PageQuery) -> Page[WindowOut]:
    """List maintenance windows."""
    windows = WINDOWS.values(request.backend, request.actor.workspace)
    now_ms = request.backend.clock.now_ms()
    page = paginate_all(windows, query, lambda window: window.name, lambda window: window)
    shown = [_show(window, now_ms) for window in with_current_names(request.backend, page.items)]
    return Page(items=shown, next_cursor=page.next_cursor)


@route("POST", "/api/v1/maintenance", Permission.MAINTENANCE, status=201, reply=WindowOut)
def create_maintenance(request: Request, body: MaintenanceWindow) -> Reply:
    """Create a maintenance window."""
    return _reply(request, save_window(request.backend, request.actor, None, body))


@route("GET", "/api/v1/maintenance/{window}", Permission.READ, reply=WindowOut)
def get_maintenance(request: Request, window: str) -> Reply:
    """Read a maintenance window."""
    return _reply(request, find_window(request.backend, request.actor, window))


@route("PUT", "/api/v1/maintenance/{window}", Permission.MAINTENANCE, reply=WindowOut, read_only=_READ_ONLY)
def replace_maintenance(request: Request, window: str, body: MaintenanceWindow) -> Reply:
    """Replace a maintenance window, from now on."""
    before = find_window(request.backend, request.actor, window)
    request.require_match(before.version)
    return _reply(request, save_window(request.backend, request.actor, before, body, before.value.source))


@route("DELETE", "/api/v1/maintenance/{window}", Permission.MAINTENANCE)
def delete_maintenance(request: Request, window: str) -> None:
    """Remove a maintenance window, ending it if it is open."""
    stored = find_window(request.backend, request.actor, window)
    request.require_match(stored.version)
    remove_window(request.backend, request.actor, stored)
