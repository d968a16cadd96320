"""Channels, their editors and their delivery logs."""

import json
from collections.abc import Callable

from farwatch.alerts import manage, manual_send
from farwatch.alerts.attempts import LOG_RETENTION_MS, Attempt, list_attempts
from farwatch.alerts.audience import unheard_notices_warning
from farwatch.alerts.channel_state import load_channel_state, load_channel_states
from farwatch.alerts.pacing import ChannelState
from farwatch.channels.model import CHANNEL_TYPES, ChannelBase
from farwatch.channels.store import CHANNELS, open_channel
from farwatch.events.types import EVENT_TYPES
from farwatch.fields.secrecy import fields_of
from farwatch.fields.times import DAY_MS
from farwatch.workspaces.access import Permission
from farwatch.workspaces.errors import Clash, NotFound, Throttled
from farwatch_functions.api.pages import Form, Look, done, page, render
from farwatch_functions.api.pages.wording import count, sentence
from farwatch_functions.api.paging import paginate
from farwatch_functions.api.reply import Reply
from farwatch_functions.api.request import Request
from farwatch_functions.api.routes.channels import AffectedMonitors, DeliveryQuery
from farwatch_functions.api.routes.pages.changes import version_read

_CHANNEL = "/channels/{channel}"
_LOOKS = {
    "name": Look(hint="Monitors refer to it by this name, which cannot be changed later.", placeholder="ops"),
    "to": Look(hint="Addresses, with commas between them."),
    "tags": Look(
        "Only for monitors tagged",
        "And for those that name this channel. With tags, it hears nothing of nodes or other channels.",
        "Any monitor",
    ),
    "events": Look(
        hint="To narrow it, untick Everything. With nothing ticked, the channel is muted.",
        choices={"*": "Everything", **{kind: kind for kind in sorted(EVENT_TYPES)}},
    ),
    "remind_every": Look(placeholder="off"),
    "escalate_after": Look(placeholder="off"),
}


def _form(kind: str, *, new: bool) -> Form[ChannelBase]:
    """What a type cannot do without shows at once, with its secrets. Routing is under "More"."""
    form = Form(CHANNEL_TYPES.model(kind), skip=[] if new else ["name"], looks=_LOOKS)
    form.first = [each.key for each in form.controls if each.required or each.kind == "secret"]
    return form


@page("GET", "/channels", Permission.READ)
def channels_page(request: Request) -> Reply:
    backend, workspace = request.backend, request.actor.workspace
    states = load_channel_states(backend, workspace)
    found = [
        (open_channel(backend, channel), channel.id, states.get(channel.id, ChannelState()))
        for _, channel, _ in CHANNELS.scan(backend, workspace)
    ]
    return render(
        request,
        "channels/list.html",
        channels=found,
        unheard=unheard_notices_warning(channel.route for channel in CHANNELS.values(backend, workspace)),
    )


@page("GET", "/channels/new", Permission.CHANNELS)
@page("POST", "/channels/new", Permission.CHANNELS)
def new_channel_page(request: Request) -> Reply:
    kind = request.query.get("type", [CHANNEL_TYPES.default])[-1]
    if kind not in CHANNEL_TYPES.members:
        raise NotFound("there is no such type of channel")
    form = _form(kind, new=True)
    if request.method == "POST":
        with form.posted(request):
            made = manage.create_channel(request.backend, request.actor, form.fields | {"type": kind})
            return done(f"/channels/{made.value.id}", "The channel is created. Send it a test message.")
    return render(
        request, "channels/new.html", status=form.status, form=form, kind=kind, kinds=CHANNEL_TYPES.members
    )


@page("GET", _CHANNEL, Permission.READ)
def channel_page(request: Request, channel: str, query: DeliveryQuery) -> Reply:
    backend = request.backend
    found = manage.find_channel(backend, request.actor, channel).value
    attempts = list_attempts(backend, found, before=query.after, limit=query.limit + 1)
    return render(
        request,
        "channels/show.html",
        channel=found,
        spec=open_channel(backend, found),
        state=load_channel_state(backend, found.ref),
        attempts=paginate(attempts, query, lambda attempt: attempt.id, lambda attempt: attempt),
        query=query,
        days=LOG_RETENTION_MS // DAY_MS,
    )


@page("GET", _CHANNEL + "/edit", Permission.CHANNELS)
@page("POST", _CHANNEL + "/edit", Permission.CHANNELS)
def edit_channel_page(request: Request, channel: str) -> Reply:
    _, found, version = manage.find_channel(request.backend, request.actor, channel)
    version = version_read(request, version)
    form = _form(found.type, new=False).filled(fields_of(open_channel(request.backend, found)))
    if request.method == "POST":
        with form.posted(request):
            # An edit merges, so a control that was emptied must say that it is back at its default.
            defaults = {each.key: each.default for each in form.controls if not each.required}
            manage.edit_channel(request.backend, request.actor, found.id, defaults | form.fields, version)
            return done(f"/channels/{found.id}", "The channel is saved.")
    return render(
        request, "channels/edit.html", status=form.status, form=form, channel=found, version=version
    )


@page("GET", _CHANNEL + "/delete", Permission.CHANNELS)
def confirm_channel_removal_page(request: Request, channel: str) -> Reply:
    found = manage.find_channel(request.backend, request.actor, channel).value
    affected = AffectedMonitors.of(manage.affected_by_removal(request.backend, found))
    return render(request, "channels/delete.html", channel=found, affected=affected)


@page("POST", _CHANNEL + "/delete", Permission.CHANNELS)
def delete_channel_page(request: Request, channel: str) -> Reply:
    silenced = sum(each.silenced for each in manage.delete_channel(request.backend, request.actor, channel))
    warning = f" No channel now hears of the outages of {count(silenced, 'monitor')}." if silenced else ""
    return done("/channels", f"The channel is deleted.{warning}")


@page("POST", _CHANNEL + "/test", Permission.CHANNELS)
def send_test_page(request: Request, channel: str) -> Reply:
    network = request.runtime.network
    return _send(
        request, channel, lambda: manual_send.send_test(request.backend, network, request.actor, channel)
    )


@page("GET", _CHANNEL + "/deliveries/{delivery}", Permission.READ)
def delivery_page(request: Request, channel: str, delivery: str) -> Reply:
    found = manage.find_channel(request.backend, request.actor, channel).value
    attempt = manual_send.find_attempt(request.backend, found, delivery)
    payload = attempt.alert.payload and json.dumps(attempt.alert.payload, indent=2, ensure_ascii=False)
    return render(request, "channels/delivery.html", channel=found, attempt=attempt, payload=payload)


@page("POST", _CHANNEL + "/deliveries/{delivery}/resend", Permission.CHANNELS)
def resend_page(request: Request, channel: str, delivery: str) -> Reply:
    network = request.runtime.network
    return _send(
        request,
        channel,
        lambda: manual_send.resend(request.backend, network, request.actor, channel, delivery),
    )


def _send(request: Request, channel: str, send: Callable[[], Attempt]) -> Reply:
    back = f"/channels/{manage.find_channel(request.backend, request.actor, channel).value.id}"
    try:
        result = send().result
    except (Clash, Throttled) as refusal:
        return done(back, sentence(str(refusal)), bad=True)
    if result == "delivered":
        return done(back, "The message was delivered.")
    why = "the operator has turned delivery off" if result == "suppressed" else "the log below says why"
    return done(back, f"The message was not delivered: {why}.", bad=True)
