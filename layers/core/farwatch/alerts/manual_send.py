"""Test messages and resends. They go at once, past the inbox, so that whoever asked sees the result."""

from contextlib import suppress
from secrets import token_hex

from msgspec.structs import replace

from farwatch.alerts import inbox
from farwatch.alerts.alert import SENT_AGAIN, Alert, Sender
from farwatch.alerts.attempts import ATTEMPTS, Attempt, attempt_write, new_attempt, try_sending
from farwatch.alerts.channel_state import (
    CHANNEL_STATES,
    MANUAL_SEND,
    health_event,
    recipient_states,
    save_channel_state,
)
from farwatch.alerts.channels import STRUCTURED
from farwatch.alerts.compose import alert_for, alert_id
from farwatch.alerts.failure import Undelivered
from farwatch.alerts.fan_out import ALERT_STATES
from farwatch.alerts.hand_over import HandedOver, can_send_here, hand_over
from farwatch.alerts.pacing import ChannelState, follow_clock, working
from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.channels.resource import CHANNEL_RESOURCE
from farwatch.channels.store import CHANNELS, Channel
from farwatch.events.outbox import Event
from farwatch.events.payloads import ChannelData, ChannelNotice
from farwatch.events.types import DOWN, REMINDER, TEST, TROUBLES
from farwatch.fields.network import NetworkSettings
from farwatch.fields.times import MINUTE_MS, describe_time
from farwatch.incidents.store import INCIDENTS
from farwatch.store.collection import version_of
from farwatch.workspaces import audit
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import Clash, NotFound, Throttled
from farwatch.workspaces.throttle import Rate, throttle

_RATE = Rate("test messages and resends", 60, MINUTE_MS)
_RETRIES_SEARCHED = 1000
_STALE_MS = 2 * MINUTE_MS


def send_test(backend: Backend, network: NetworkSettings, actor: Actor, channel: str) -> Attempt:
    actor.require(Permission.CHANNELS)
    found = CHANNEL_RESOURCE.find(backend, actor, channel).value
    summary = f"This is a test of channel {found.name}, sent by {actor.name}"
    data = ChannelNotice(summary, ChannelData(found.id, found.name, found.type))
    event = Event(actor.workspace, f"test-{token_hex(8)}", 1, TEST, backend.clock.now_ms(), data)
    alert = alert_for(found, [event])
    return _send(Sender(backend, network, actor.workspace), actor, found, alert, "channel.tested")


def find_attempt(backend: Backend, channel: Channel, attempt: str) -> Attempt:
    if found := ATTEMPTS.value(backend, channel.workspace, channel.id, attempt):
        return found
    raise NotFound(f"there is no delivery {attempt!r}")


def resend(backend: Backend, network: NetworkSettings, actor: Actor, channel: str, attempt: str) -> Attempt:
    """Under the same id, and, on channels that people read, with a line that says it may be out of date."""
    actor.require(Permission.CHANNELS)
    found = CHANNEL_RESOURCE.find(backend, actor, channel).value
    earlier = find_attempt(backend, found, attempt)
    alert = earlier.alert
    if found.rules.client and not alert.client:
        raise Clash("this was written before the channel became a client's")
    if found.type not in STRUCTURED:
        by = "" if found.rules.client else f" by {actor.name}"
        said = f"{SENT_AGAIN}{by} at {describe_time(backend.clock.now_ms())}: it may be out of date"
        alert = replace(
            alert, lines=[said, *(line for line in alert.lines if not line.startswith(SENT_AGAIN))]
        )
    elif not alert.payload:
        raise Clash("the channel was of another type when this was sent")
    elif found.route.pages:
        _refuse_if_overtaken(backend, actor.workspace, alert)
    return _send(Sender(backend, network, actor.workspace), actor, found, alert, "channel.resent")


def _refuse_if_overtaken(backend: Backend, workspace: str, alert: Alert) -> None:
    """An outage has a key of its own. Any other trouble shares one with its earlier and later episodes."""
    if alert.type in (DOWN, REMINDER):
        record = INCIDENTS.value(backend, workspace, (alert.payload or {})["data"]["incident"]["id"])
        if not record or record.incident.closed_ms:
            raise Clash("the incident is over, so nothing would resolve this page")
        return
    state = ALERT_STATES.value(backend, workspace, alert.subject)
    still_open = state.heard.keys() - {DOWN} if state else set()
    if alert.type in TROUBLES and alert.type not in still_open:
        raise Clash("the trouble is over, so nothing would resolve this page")
    if still_open.intersection(alert.ends):
        raise Clash("the trouble has come back, and this would resolve its page")


def _send(sender: Sender, actor: Actor, channel: Channel, alert: Alert, action: str) -> Attempt:
    """One at a time in a workspace, because a receiver that hangs holds one of the API's workers."""
    backend = sender.backend
    throttle(backend, actor.workspace, _RATE)
    if not (turn := MANUAL_SEND.acquire(backend, actor.workspace)):
        raise Throttled("another test message or resend is on its way: try again in a moment", 2)
    asked = replace(new_attempt(alert, "failed", backend.clock.now_ms()), by=actor.name)
    attempt = (
        _send_now(sender, channel, asked) if can_send_here(channel) else hand_over(backend, channel, asked)
    )
    entry = audit.entry(backend, actor, action, channel.id, channel.name, result=attempt.result)
    backend.table.write(turn.remove(), entry)
    return attempt


def send_handed_over(backend: Backend, network: NetworkSettings, message: HandedOver) -> None:
    ref, asked = message.channel, message.attempt
    channel = CHANNELS.value(backend, ref.workspace, ref.name)
    if not channel or channel.id != ref.id or ATTEMPTS.value(backend, ref.workspace, ref.id, asked.id):
        return
    if backend.clock.now_ms() - asked.at_ms > _STALE_MS or (channel.rules.client and not asked.alert.client):
        backend.table.write(
            attempt_write(channel, replace(asked, error="it waited too long, and was not sent"))
        )
    else:
        _send_now(Sender(backend, network, ref.workspace), channel, asked)


def _send_now(sender: Sender, channel: Channel, asked: Attempt) -> Attempt:
    backend = sender.backend
    attempt, failure = try_sending(sender, channel, asked.alert)
    attempt = replace(attempt, id=asked.id, by=asked.by, result="failed" if failure else attempt.result)
    backend.table.write(attempt_write(channel, attempt))
    if attempt.result == "delivered":
        _cancel_retries(backend, channel, asked.alert)
    if attempt.result != "suppressed":
        _update_health(backend, channel, failure)
    return attempt


def _cancel_retries(backend: Backend, channel: Channel, alert: Alert) -> None:
    """The alert has arrived, so its events leave the inboxes. One that must follow another event stays."""
    for ref in [channel.ref, *recipient_states(backend, channel.ref)]:
        page = inbox.waiting(backend, ref, _RETRIES_SEARCHED if alert.events == 1 else alert.events)
        waves = inbox.in_waves(backend, page)
        if waves and alert.events == 1:
            inbox.remove(backend, [[first for first in waves[0] if first.event.id == alert.id]])
        elif alert_id([delivery.event for wave in waves for delivery in wave]) == alert.id:
            inbox.remove(backend, waves)


def _update_health(backend: Backend, channel: Channel, failure: Undelivered | None) -> None:
    """A failure marks the channel. A success clears the mark, and whatever was waiting is tried at once."""
    for ref in [channel.ref, *([] if failure else recipient_states(backend, channel.ref))]:
        stored = CHANNEL_STATES.get(backend, ref.workspace, ref.inbox)
        now_ms = backend.clock.now_ms()
        state = follow_clock(stored.value if stored else ChannelState(), now_ms)
        if state.claimed_ms or not (failure or state.failing_since_ms or ref == channel.ref):
            continue
        if failure:
            since_ms = state.failing_since_ms or now_ms
            state, news = replace(state, failing_since_ms=since_ms, error=str(failure)), None
        else:
            due_ms = 0 if state.failing_since_ms else state.due_ms
            state = replace(working(state), due_ms=due_ms, tested_ms=now_ms)
            state, news = health_event(channel, state, lost=False, now_ms=now_ms)
        with suppress(Conflict):  # A turn has begun, and will find out for itself.
            save_channel_state(backend, ref, state, version_of(stored), news)
