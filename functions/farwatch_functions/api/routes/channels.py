"""Channels, their test messages, and their delivery logs."""

from typing import Any, Self

from pydantic import ConfigDict, Field

from farwatch.alerts import manage, manual_send
from farwatch.alerts.attempts import Attempt, Result, list_attempts
from farwatch.alerts.channel_state import load_channel_state, load_channel_states
from farwatch.alerts.pacing import ChannelState
from farwatch.channels.model import CHANNEL_TYPES
from farwatch.channels.store import CHANNELS, Channel, open_channel
from farwatch.fields.secrecy import fields_of
from farwatch.fields.times import format_time
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Permission
from farwatch_functions.api.paging import Page, PageQuery, paginate, paginate_all
from farwatch_functions.api.reply import Out, Reply, etag_of
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import route

_MAX_AFFECTED = 1000


class ChannelHealth(Out):
    failing_since: str | None
    error: str | None
    last_sent_at: str | None

    @classmethod
    def of(cls, state: ChannelState) -> Self:
        return cls(
            failing_since=format_time(state.failing_since_ms) if state.failing_since_ms else None,
            error=state.error,
            last_sent_at=format_time(state.sent_ms[-1]) if state.sent_ms else None,
        )


class ChannelOut(Out):
    """With the other fields of its type. Secrets are shown as `********`."""

    model_config = ConfigDict(extra="allow")

    id: str
    name: str
    type: str
    source: str | None
    health: ChannelHealth


class AffectedMonitor(Out):
    id: str
    name: str
    silenced: bool = Field(description="No other channel hears of its outages.")


class AffectedMonitors(Out):
    count: int
    monitors: list[AffectedMonitor] = Field(description=f"The first {_MAX_AFFECTED}, by name.")

    @classmethod
    def of(cls, affected: list[manage.Affected]) -> Self:
        shown = [
            AffectedMonitor(id=one.monitor.id, name=one.monitor.name, silenced=one.silenced)
            for one in affected[:_MAX_AFFECTED]
        ]
        return cls(count=len(affected), monitors=shown)


class DeliveryQuery(PageQuery):
    limit: int = Field(50, ge=1, le=100)


class DeliveryOut(Out):
    id: str
    at: str
    result: Result
    error: str | None
    duration_ms: int
    message_id: str
    type: str
    events: int
    title: str
    by: str | None
    recipient: str | None = Field(description="The one address that it went to, if that was retried apart.")

    @classmethod
    def of(cls, attempt: Attempt, /, **more: Any) -> Self:
        alert = attempt.alert
        return cls(
            id=attempt.id,
            at=format_time(attempt.at_ms),
            result=attempt.result,
            error=attempt.error,
            duration_ms=attempt.duration_ms,
            message_id=alert.id,
            type=alert.type,
            events=alert.events,
            title=alert.title,
            by=attempt.by,
            recipient=attempt.recipient or None,
            **more,
        )


class WholeDelivery(DeliveryOut):
    lines: list[str]
    payload: dict[str, Any] | None


def _show(request: Request, channel: Channel, state: ChannelState) -> ChannelOut:
    health = ChannelHealth.of(state)
    fields = fields_of(open_channel(request.backend, channel), defaults=True)
    return ChannelOut(id=channel.id, source=channel.source, health=health, **fields)


def _reply(request: Request, stored: Stored[Channel]) -> Reply:
    shown = _show(request, stored.value, load_channel_state(request.backend, stored.value.ref))
    return Reply(shown, etag=f"{stored.version}.{etag_of(shown.health)}")


@route("GET", "/api/v1/channels", Permission.READ)
def get_channels(request: Request, query: PageQuery) -> Page[ChannelOut]:
    """List channels, by name."""
    channels = CHANNELS.values(request.backend, request.actor.workspace)
    states = load_channel_states(request.backend, request.actor.workspace)
    return paginate_all(
        channels,
        query,
        lambda one: one.name,
        lambda one: _show(request, one, states.get(one.id, ChannelState())),
    )


@route("POST", "/api/v1/channels", Permission.CHANNELS, status=201, accepts=CHANNEL_TYPES, reply=ChannelOut)
def create_channel(request: Request, body: dict[str, Any]) -> Reply:
    """Create a channel."""
    return _reply(request, manage.create_channel(request.backend, request.actor, body))


@route("GET", "/api/v1/channels/{channel}", Permission.READ, reply=ChannelOut)
def get_channel(request: Request, channel: str) -> Reply:
    """Read a channel, by its id or its name."""
    return _reply(request, manage.find_channel(request.backend, request.actor, channel))


@route("PATCH", "/api/v1/channels/{channel}", Permission.CHANNELS, reply=ChannelOut)
def edit_channel(request: Request, channel: str, body: dict[str, Any]) -> Reply:
    """Change some of a channel's fields. Stored secrets do not follow it to another host."""
    changes = {name: value for name, value in body.items() if name not in ("id", "source", "health")}
    return _reply(
        request, manage.edit_channel(request.backend, request.actor, channel, changes, request.if_match)
    )


@route("DELETE", "/api/v1/channels/{channel}", Permission.CHANNELS)
def delete_channel(request: Request, channel: str) -> AffectedMonitors:
    """Delete a channel, and name the monitors that this affects."""
    return AffectedMonitors.of(
        manage.delete_channel(request.backend, request.actor, channel, request.if_match)
    )


@route("GET", "/api/v1/channels/{channel}/monitors", Permission.READ)
def get_channel_monitors(request: Request, channel: str) -> AffectedMonitors:
    """Name the monitors that deleting this channel would affect."""
    found = manage.find_channel(request.backend, request.actor, channel)
    return AffectedMonitors.of(manage.affected_by_removal(request.backend, found.value))


@route("POST", "/api/v1/channels/{channel}/test", Permission.CHANNELS)
def send_test_message(request: Request, channel: str) -> DeliveryOut:
    """Send a test message, and wait for the result."""
    return DeliveryOut.of(
        manual_send.send_test(request.backend, request.runtime.network, request.actor, channel)
    )


@route("GET", "/api/v1/channels/{channel}/deliveries", Permission.READ)
def list_deliveries(request: Request, channel: str, query: DeliveryQuery) -> Page[DeliveryOut]:
    """List attempts to deliver to a channel, newest first."""
    found = manage.find_channel(request.backend, request.actor, channel)
    attempts = list_attempts(request.backend, found.value, before=query.after, limit=query.limit + 1)
    return paginate(attempts, query, lambda attempt: attempt.id, DeliveryOut.of)


@route("GET", "/api/v1/channels/{channel}/deliveries/{delivery}", Permission.READ)
def get_delivery(request: Request, channel: str, delivery: str) -> WholeDelivery:
    """Read one attempt, with all that its message said."""
    found = manage.find_channel(request.backend, request.actor, channel)
    attempt = manual_send.find_attempt(request.backend, found.value, delivery)
    return WholeDelivery.of(attempt, lines=attempt.alert.lines, payload=attempt.alert.payload)


@route("POST", "/api/v1/channels/{channel}/deliveries/{delivery}/resend", Permission.CHANNELS)
def resend_delivery(request: Request, channel: str, delivery: str) -> DeliveryOut:
    """Send a logged message again, and wait for the result."""
    return DeliveryOut.of(
        manual_send.resend(request.backend, request.runtime.network, request.actor, channel, delivery)
    )
