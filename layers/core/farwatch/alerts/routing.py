"""What each channel has been told about a subject, and what follows from that. It does no I/O."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from farwatch.alerts.audience import as_heard_by, audience_of, is_hidden, is_routed
from farwatch.channels.rules import Routing
from farwatch.events.outbox import Event, with_new_id
from farwatch.events.types import (
    ACKNOWLEDGED,
    DEGRADED,
    DOWN,
    OBSERVED,
    REMINDER,
    TROUBLES,
    WITHDRAWN,
    is_an_end,
)
from farwatch.fields.times import is_before_a_step


class AlertState(Struct, omit_defaults=True):
    """What channels have heard about one subject. Every delivery is written together with it."""

    heard: dict[str, dict[str, int]] = {}
    """For each trouble that is open, by type of event: when each channel, by id, was last told."""
    raised_ms: dict[str, int] = {}
    """When each of them last happened, so that a withdrawal which comes late ends no newer one."""
    outage: Event | None = None
    """The `monitor.down` of the open incident."""
    names: dict[str, str] = {}
    """The monitor's name as each channel with tags last heard it, by the channel's id."""
    acknowledged: bool = False
    reminders: int = 0
    quiet_until_ms: int = 0
    """Maintenance holds reminders and escalation back, and so does a flapping monitor while it is well."""
    timer_ms: int | None = None
    queued_ms: int = 0
    last: dict[str, str] = {}
    """Each channel's latest delivery, which its next one must follow."""
    escalation_from_ms: int = 0
    """Stands in for the time of `outage`, once the clock has been set back to before that."""


class Notification(NamedTuple):
    channel: str
    event: Event
    ends: tuple[str, ...] = ()
    """The troubles that this channel has heard of, and that this event ends."""


def route_event(
    state: AlertState, event: Event, routes: Mapping[str, Routing], now_ms: int
) -> list[Notification]:
    """Brings `state` up to date. `routes` are by the channel's id."""
    audience = [] if event.kind.audience == "fixed" else audience_of(event, routes)
    if DOWN in event.kind.ends:  # A channel that takes "down" gets a recovery only if it got the "down".
        audience = [channel for channel in audience if not routes[channel].rules.wants(DOWN)]
    if _is_partial_end(event):
        audience = [channel for channel in audience if not routes[channel].pages]
    ended = {trouble: state.heard.pop(trouble, {}) for trouble in _troubles_ended(state, event)}
    audience += [channel for told in ended.values() for channel in told if channel in routes]
    state.raised_ms = {kind: at_ms for kind, at_ms in state.raised_ms.items() if kind not in ended}
    if not is_an_end(event.type) and (
        open_at := [channel for channel in audience if event.type in TROUBLES or routes[channel].pages]
    ):
        state.heard.setdefault(event.type, {}).update(dict.fromkeys(open_at, now_ms))
        state.raised_ms[event.type] = event.at_ms
    notifications = _notifications(state, dict.fromkeys(audience, event), routes, ended)
    if DOWN in (event.type, *ended):
        state.outage = event if event.type == DOWN else None
        state.acknowledged, state.reminders, state.quiet_until_ms = False, 0, 0
        state.escalation_from_ms = 0
    return notifications


def follow_up(
    state: AlertState, routes: Mapping[str, Routing], acknowledged_by: str | None, now_ms: int
) -> list[Notification]:
    """The acknowledgement, or else the escalations and reminders that are due. Updates `state`."""
    outage = state.outage
    if not outage or state.acknowledged:
        return []
    told = state.heard.setdefault(DOWN, {})
    if acknowledged_by is not None:
        state.acknowledged = True
        data = replace(outage.data, acknowledged_by=acknowledged_by)
        event = Event(
            outage.workspace, f"{incident_id(outage)}-ack", 1, ACKNOWLEDGED, now_ms, data, outage.channels
        )
        audience = [channel for channel in told if channel in routes]
        return _notifications(state, dict.fromkeys(audience, with_new_id(event)), routes, {})
    _follow_clock(state, outage, now_ms)
    due = [channel for channel, due_ms in _follow_ups(state, routes).items() if due_ms <= now_ms]
    state.reminders += any(channel in told for channel in due)
    subject = f"{incident_id(outage)}-reminder"
    reminder = with_new_id(
        replace(outage, subject=subject, number=state.reminders, type=REMINDER, at_ms=now_ms)
    )
    escalation = replace(outage, data=replace(outage.data, escalated=True))
    events = {channel: reminder if channel in told else escalation for channel in due}
    told.update(dict.fromkeys(due, now_ms))
    return _notifications(state, events, routes, {})


def _follow_clock(state: AlertState, outage: Event, now_ms: int) -> None:
    """A wait that began before the clock was set back starts again now."""
    told = state.heard[DOWN]
    told.update({channel: now_ms for channel, at_ms in told.items() if is_before_a_step(at_ms, now_ms)})
    if is_before_a_step(state.escalation_from_ms or outage.at_ms, now_ms):
        state.escalation_from_ms = now_ms


def next_follow_up_ms(state: AlertState, routes: Mapping[str, Routing]) -> int | None:
    return min(_follow_ups(state, routes).values(), default=None)


def _follow_ups(state: AlertState, routes: Mapping[str, Routing]) -> dict[str, int]:
    if not (outage := state.outage) or state.acknowledged:
        return {}
    told, due = state.heard.get(DOWN, {}), {}
    for channel, route in routes.items():
        if channel in told:
            if route.rules.remind_every_ms and not is_hidden(outage, route):
                due[channel] = told[channel] + route.rules.remind_every_ms
        elif route.rules.escalate_after_ms and is_routed(outage, route) and route.wants(DOWN):
            due[channel] = (state.escalation_from_ms or outage.at_ms) + route.rules.escalate_after_ms
    return {channel: max(due_ms, state.quiet_until_ms) for channel, due_ms in due.items()}


def _notifications(
    state: AlertState, events: Mapping[str, Event], routes: Mapping[str, Routing], ended: Mapping[str, Any]
) -> list[Notification]:
    """`events` are by the channel's id. Every delivery is made here, so none can skip `as_heard_by`."""
    notifications = []
    for channel, event in events.items():
        route, monitor = routes[channel], event.monitor
        if monitor and route.rules.tags and is_routed(event, route):
            state.names[channel] = monitor.name
        if heard := as_heard_by(route, event, state.names.get(channel)):
            ends = tuple(trouble for trouble, told in ended.items() if channel in told)
            notifications.append(Notification(channel, heard, ends))
    return notifications


def _troubles_ended(state: AlertState, event: Event) -> tuple[str, ...]:
    if event.type == WITHDRAWN:
        # Retargeting keeps an expiry warning open: a new target with the same date would not repeat it.
        return tuple(
            kind
            for kind, at_ms in state.raised_ms.items()
            if kind != DOWN
            and at_ms <= event.at_ms
            and (kind in TROUBLES or event.data.reason != "retargeted")
        )
    troubles = () if _is_partial_end(event) else event.kind.ends
    if DOWN in troubles and event.data.status != "degraded":
        return DOWN, DEGRADED  # A monitor that goes from degraded to down to up has no `monitor.up`.
    return troubles


def _is_partial_end(event: Event) -> bool:
    """Some monitors are observed again, and others are not yet, so the page stays open."""
    return event.type == OBSERVED and bool(event.data.remaining)


def incident_id(outage: Event) -> str:
    return str(outage.data.incident.id)
