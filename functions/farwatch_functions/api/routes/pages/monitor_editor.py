"""Making, changing and cloning a monitor of any type. The form follows from the type's model."""

from collections.abc import Callable
from typing import Any

from farwatch.channels.store import CHANNELS
from farwatch.checks.model import MonitorBase
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.base import Model
from farwatch.fields.secrecy import fields_of
from farwatch.locations.overview import list_locations
from farwatch.monitors import lifecycle, on_demand
from farwatch.monitors.record import Monitor
from farwatch.monitors.store import spec_of
from farwatch.results.fact_summaries import summarise
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Permission
from farwatch.workspaces.errors import NotFound
from farwatch_functions.api.pages import Form, Look, done, page, render
from farwatch_functions.api.reply import Reply
from farwatch_functions.api.request import Request
from farwatch_functions.api.routes.pages.changes import version_read

_LOOKS = {
    "url": Look(placeholder="https://example.com/health"),
    "host": Look(placeholder="example.com"),
    "tags": Look(hint="With commas between them. For search, routing and maintenance."),
    "id": Look(label="Key"),
    "degraded_after": Look(placeholder="off"),
    "expect.contains": Look(label="Must contain"),
    "expect.not_contains": Look(label="Must not contain"),
    "expect.matches": Look(label="Must match"),
    "expect.not_matches": Look(label="Must not match"),
    "expect.headers": Look(label="Response headers"),
    "body": Look(hint="The request body. It is kept as a secret."),
    "ip_version": Look(placeholder="Either"),
    "auth": Look(label="Authentication"),
    "send": Look(kind="long_secret", hint="Text to send once connected. A line break is sent as CR LF."),
    "send_base64": Look(label="Send bytes"),
    "expect.contains_base64": Look(label="Must contain bytes"),
    "expect.equals": Look(label="Must equal"),
    "sub_checks": Look(label="Also watch", hint="How often to look at each, such as 6h, or on, or off."),
    "sub_checks.dns": Look(placeholder="off"),
    "sub_checks.domain": Look(placeholder="off"),
    "period": Look(hint="Time between pings, such as 1h or 1d."),
    "cron": Look(hint="When the job runs, such as 0 3 * * *, instead of a period."),
}
_EXAMPLE_URLS = {
    "websocket": "wss://example.com/live",
    "postgres": "postgres://user:password@db.example.com/shop",
    "mysql": "mysql://user:password@db.example.com/shop",
    "redis": "rediss://user:password@cache.example.com",
}


class OfType(Model):
    type: str = MONITOR_TYPES.default


@page("GET", "/monitors/new", Permission.MONITORS)
@page("POST", "/monitors/new", Permission.MONITORS)
def new_monitor_page(request: Request, query: OfType) -> Reply:
    if query.type not in MONITOR_TYPES.members:
        raise NotFound("there is no such type of monitor")
    return _editor(
        request,
        query.type,
        {},
        lambda fields: lifecycle.create_monitor(request.backend, request.actor, fields),
        mode="new",
    )


@page("GET", "/monitors/{monitor}/edit", Permission.MONITORS)
@page("POST", "/monitors/{monitor}/edit", Permission.MONITORS)
def edit_monitor_page(request: Request, monitor: str) -> Reply:
    backend, actor = request.backend, request.actor
    _, found, version = lifecycle.get_monitor(backend, actor, monitor)
    spec, read_version = spec_of(backend, found), version_read(request, version)
    return _editor(
        request,
        spec.type,
        fields_of(spec),
        lambda fields: lifecycle.edit_monitor(
            backend, actor, monitor, fields, merge=False, expect=read_version
        ),
        spec,
        mode="edit",
        monitor=found,
        version=read_version,
    )


@page("GET", "/monitors/{monitor}/clone", Permission.MONITORS)
@page("POST", "/monitors/{monitor}/clone", Permission.MONITORS)
def clone_monitor_page(request: Request, monitor: str) -> Reply:
    """The copy gets the secrets too, on the same terms as an edit: only for the same host."""
    backend, actor = request.backend, request.actor
    found = lifecycle.get_monitor(backend, actor, monitor).value
    spec = spec_of(backend, found)
    copy = {name: value for name, value in fields_of(spec).items() if name != "id"}

    def save(fields: dict[str, Any]) -> Stored[Monitor]:
        whole = fields_of(lifecycle.parse_monitor(fields, spec), reveal=True)
        return lifecycle.create_monitor(backend, actor, whole)

    return _editor(
        request, spec.type, copy | {"name": f"{spec.name} copy"}, save, spec, mode="clone", monitor=found
    )


def _editor(
    request: Request,
    kind: str,
    start: dict[str, Any],
    save: Callable[[dict[str, Any]], Stored[Monitor]],
    before: MonitorBase | None = None,
    **values: Any,
) -> Reply:
    form, trial = _form(request, kind).filled(start), None
    if request.method == "POST":
        with form.posted(request):
            fields = form.fields | {"type": kind}
            if "test" not in request.form:
                return done(f"/monitors/{save(fields).value.id}", "Saved.")
            trial = _trial(request, lifecycle.parse_monitor({"name": "test", **fields}, before))
    types = list(MONITOR_TYPES.members)
    return render(
        request,
        "monitors/edit.html",
        status=form.status,
        form=form,
        trial=trial,
        kind=kind,
        can_test=not MONITOR_TYPES.model(kind).self_reporting,
        types=types,
        **values,
    )


def _form(request: Request, kind: str) -> Form[MonitorBase]:
    backend, actor, model = request.backend, request.actor, MONITOR_TYPES.model(kind)
    required = [name for name, field in model.model_fields.items() if field.is_required()]
    channels = [stored.value.name for stored in CHANNELS.scan(backend, actor.workspace)]
    hint = "Where alerts go. With none ticked: every channel." if channels else "There are no channels yet."
    return Form(
        model,
        first=(*required, *model.shown_first, "interval", "tags"),
        skip=model.unused_fields,
        looks={
            **_LOOKS,
            **({"url": Look(placeholder=_EXAMPLE_URLS[kind])} if kind in _EXAMPLE_URLS else {}),
            "locations": Look(choices=[place.name for place in list_locations(backend, actor)]),
            "channels": Look(kind="checkboxes", choices=channels, hint=hint),
        },
    )


def _trial(request: Request, spec: MonitorBase) -> dict[str, Any]:
    outcome, timeout_s = on_demand.try_monitor(request.backend, request.actor, request.runtime.engine, spec)
    now_s = request.backend.clock.now_ms() / 1000
    return {
        "outcome": outcome,
        "facts": summarise(outcome.facts, now_s) if outcome.facts else [],
        "cut_to_s": timeout_s if timeout_s < spec.timeout else None,
    }
