"""Maintenance windows."""

from collections.abc import Mapping
from typing import Any

from farwatch.fields.times import to_ms
from farwatch.maintenance.manage import find_window, remove_window, save_window
from farwatch.maintenance.model import MaintenanceWindow
from farwatch.maintenance.windows import MAX_WINDOWS, Window
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Permission
from farwatch.workspaces.errors import require_version
from farwatch_functions.api.pages import Form, Look, done, page, render
from farwatch_functions.api.paging import PageQuery
from farwatch_functions.api.reply import Reply
from farwatch_functions.api.request import Request
from farwatch_functions.api.routes.maintenance import list_maintenance
from farwatch_functions.api.routes.pages.changes import pressed, version_read
from farwatch_functions.api.routes.pages.choices import monitor_names

_HOME = "/maintenance"
_MOST_CHECKBOXES = 60
_SCHEDULES = {
    "start": ("start", "end", "duration"),
    "at": ("at", "duration", "days"),
    "cron": ("cron", "duration"),
}
"""The fields of each way to say when, by the one that tells it from the others."""


@page("GET", _HOME, Permission.READ)
def maintenance_page(request: Request) -> Reply:
    found = list_maintenance(request, PageQuery(limit=MAX_WINDOWS)).items
    windows = [(window, _ms(window["opens_at"]), _ms(window["closes_at"])) for window in found]
    windows.sort(key=lambda each: (each[1] is None, each[1]))
    return render(request, "maintenance/list.html", windows=windows)


@page("GET", _HOME + "/new", Permission.MAINTENANCE)
@page("POST", _HOME + "/new", Permission.MAINTENANCE)
def new_window_page(request: Request) -> Reply:
    return _editor(request, None)


@page("GET", _HOME + "/{window}", Permission.MAINTENANCE)
@page("POST", _HOME + "/{window}", Permission.MAINTENANCE)
def edit_window_page(request: Request, window: str) -> Reply:
    return _editor(request, find_window(request.backend, request.actor, window))


@page("POST", _HOME + "/{window}/delete", Permission.MAINTENANCE)
def delete_window_page(request: Request, window: str) -> Reply:
    stored = find_window(request.backend, request.actor, window)
    return pressed(
        _HOME, lambda: remove_window(request.backend, request.actor, stored), "The window is deleted."
    )


def _editor(request: Request, before: Stored[Window] | None) -> Reply:
    settings: Mapping[str, Any] = before.value.settings if before else {}
    wanted = [*request.query.get("when", ()), *(name for name in settings if settings[name]), "start"]
    schedule = next(name for name in wanted if name in _SCHEDULES)
    form = _form(request, schedule).filled(settings)
    # Its own control, so that only a new window takes the viewer's zone.
    zone = request.form.get("timezone", [before.value.timezone if before else ""])[-1]
    version = version_read(request, before.version if before else "")
    if request.method == "POST":
        with form.posted(request):
            if before:
                require_version(version, before.version)
            spec = form.parsed(timezone=zone or "UTC")
            save_window(request.backend, request.actor, before, spec, before.value.source if before else None)
            return done(_HOME, "The window is saved.")
    return render(
        request,
        "maintenance/edit.html",
        status=form.status,
        form=form,
        window=before and before.value,
        schedule=schedule,
        zone=zone,
        version=version,
    )


def _form(request: Request, schedule: str) -> Form[MaintenanceWindow]:
    shown = ["name", "tags", "monitors", *_SCHEDULES[schedule]]
    looks = {
        "name": Look(placeholder="Database upgrade"),
        "monitors": Look(
            hint="With no monitors and no tags, it covers every monitor.",
            choices=monitor_names(request, _MOST_CHECKBOXES),
        ),
        "start": Look(hint=""),
        "end": Look(hint="Or give a duration."),
        "at": Look("Opens at", "A time of day.", "04:00"),
        "days": Look(hint="With none ticked, every day."),
        "cron": Look("Opens at", "A cron expression.", "0 4 1 * *"),
        "duration": Look(hint="Such as 30m or 2h."),
    }
    return Form(
        MaintenanceWindow, first=shown, skip=MaintenanceWindow.model_fields.keys() - shown, looks=looks
    )


def _ms(text: str | None) -> int | None:
    return to_ms(text) if text else None
