"""Test messages and resends. They go at once, past the inbox, so that whoever asked sees the result."""

from contextlib import suppress
from secrets import token_hex

from msgspec.structs import replace

from farwatch.alerts.alert import Alert, Sender
from farwatch.alerts.attempts import Attempt, attempt_write, load_attempt, try_sending
from farwatch.alerts.channels import STRUCTURED
from farwatch.alerts.compose import compose
from farwatch.alerts.failure import Undelivered
from farwatch.alerts.manage import find_channel
from farwatch.alerts.outlets import (
    CLAIM_MS,
    by_hand_key,
    health_event,
    outlet_key,
    recipient_outlets,
    save_outlet,
)
from farwatch.alerts.pacing import Outlet, working
from farwatch.alerts.settings import alert_settings
from farwatch.alerts.threads import read_thread, thread_key
from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.table import ABSENT, Delete
from farwatch.channels.store import Channel
from farwatch.events.outbox import Event
from farwatch.events.payloads import ChannelData, ChannelNotice
from farwatch.events.types import DOWN, REMINDER, TEST, TROUBLES
from farwatch.fields.network import NetworkSettings
from farwatch.fields.times import MINUTE_MS, format_time
from farwatch.incidents.store import INCIDENTS, IncidentRecord
from farwatch.store import records
from farwatch.workspaces import audit
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import Clash, NotFound, Throttled
from farwatch.workspaces.throttle import Rate, throttle

_RATE = Rate("test messages and resends", 60, MINUTE_MS)


def send_test(backend: Backend, network: NetworkSettings, actor: Actor, channel: str) -> Attempt:
    actor.require(Permission.CHANNELS)
    found = find_channel(backend, actor, channel).value
    summary = f"This is a test of channel {found.name}, sent by {actor.name}"
    data = ChannelNotice(summary, ChannelData(found.id, found.name, found.type))
    event = Event(actor.workspace, f"test-{token_hex(8)}", 1, TEST, backend.clock.now_ms(), data)
    alert = compose([event], alert_settings().public_url, structured=found.type in STRUCTURED)
    return _send(Sender(backend, network, actor.workspace), actor, found, alert, "channel.tested")


def find_attempt(backend: Backend, channel: Channel, attempt: str) -> Attempt:
    if found := load_attempt(backend, channel, attempt):
        return found
    raise NotFound(f"there is no delivery {attempt!r}")


def resend(backend: Backend, network: NetworkSettings, actor: Actor, channel: str, attempt: str) -> Attempt:
    """Under the same id, and for people with a line that says it is old news."""
    actor.require(Permission.CHANNELS)
    found = find_channel(backend, actor, channel).value
    earlier = find_attempt(backend, found, attempt)
    alert = earlier.alert
    if found.type not in STRUCTURED:
        said = f"Sent again by {actor.name} at {format_time(backend.clock.now_ms())}: it may be out of date"
        alert = replace(
            alert, lines=[said, *(line for line in alert.lines if not line.startswith("Sent again"))]
        )
    elif not alert.payload:
        raise Clash("the channel was of another type when this was sent")
    elif found.route.pages:
        _refuse_if_overtaken(backend, actor.workspace, alert)
    return _send(Sender(backend, network, actor.workspace), actor, found, alert, "channel.resent")


def _refuse_if_overtaken(backend: Backend, workspace: str, alert: Alert) -> None:
    """An outage has a key of its own. Any other trouble shares one with its earlier and later episodes."""
    if alert.type in (DOWN, REMINDER):
        key = INCIDENTS.key(workspace, (alert.payload or {})["data"]["incident"]["id"])
        record = records.load(backend.table, key, IncidentRecord)
        if not record or record.value.incident.closed_ms:
            raise Clash("the incident is over, so nothing would resolve this page")
        return
    still_open = read_thread(backend.table.get(thread_key(workspace, alert.subject))).heard.keys() - {DOWN}
    if alert.type in TROUBLES and alert.type not in still_open:
        raise Clash("the trouble is over, so nothing would resolve this page")
    if still_open.intersection(alert.ends):
        raise Clash("the trouble has come back, and this would resolve its page")


def _send(sender: Sender, actor: Actor, channel: Channel, alert: Alert, action: str) -> Attempt:
    """One at a time in a workspace, because a receiver that hangs holds one of the API's workers."""
    backend, turn = sender.backend, by_hand_key(actor.workspace)
    throttle(backend, actor.workspace, _RATE)
    try:
        backend.table.write(records.put(turn, actor.name, ABSENT, backend.clock.now_ms() + CLAIM_MS))
    except Conflict:
        raise Throttled("another test message or resend is on its way: try again in a moment", 2) from None
    attempt, failure = try_sending(sender, channel, alert)
    attempt = replace(attempt, by=actor.name, result="failed" if failure else attempt.result)
    backend.table.write(
        Delete(turn),
        attempt_write(channel, attempt),
        audit.entry(backend, actor, action, channel.id, channel.name, result=attempt.result),
    )
    if attempt.result != "suppressed":
        _update_health(backend, channel, failure)
    return attempt


def _update_health(backend: Backend, channel: Channel, failure: Undelivered | None) -> None:
    """A failure marks the channel. A success clears the mark, and whatever was waiting is tried at once."""
    now_ms = backend.clock.now_ms()
    for ref in [channel.ref, *([] if failure else recipient_outlets(backend, channel.ref))]:
        stored = records.load(backend.table, outlet_key(ref), Outlet)
        outlet = stored.value if stored else Outlet()
        if outlet.claimed_ms or not (failure or outlet.failing_since_ms):
            continue
        if failure:
            since_ms = outlet.failing_since_ms or now_ms
            outlet, news = replace(outlet, failing_since_ms=since_ms, error=str(failure)), None
        else:
            outlet, news = health_event(
                channel, replace(working(outlet), due_ms=0), lost=False, now_ms=now_ms
            )
        with suppress(Conflict):  # A turn has begun, and will find out for itself.
            save_outlet(backend, ref, outlet, records.version_of(stored), news)
