"""How each channel is doing, and how many of a workspace's channels may be sending at once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct
from msgspec.structs import replace

from farwatch.alerts import inbox
from farwatch.alerts.pacing import ChannelState, follow_clock, should_report
from farwatch.backends import Backend
from farwatch.backends.errors import BackendError
from farwatch.channels.store import Channel, ChannelRef
from farwatch.channels.wake import wake
from farwatch.contacts.recipients import person_of
from farwatch.events import outbox
from farwatch.events.outbox import Event
from farwatch.events.payloads import ChannelData, ChannelNotice, Withdrawal
from farwatch.events.types import CHANNEL_FAILING, CHANNEL_RECOVERED, WITHDRAWN
from farwatch.store.collection import Collection
from farwatch.store.lease import Lease, Lock

CLAIM_MS = 40_000
"""Longer than a turn can take."""
MAX_SENDING = 10
MAX_RETRYING = 2


class Turn(Struct):
    """Kept apart from the channel's state, so that counting them reads no idle channel."""

    began_ms: int
    retrying: bool


TURNS = Collection("turns#{workspace}", "{inbox}", Turn, "A channel that is sending now")
CHANNEL_STATES = Collection(
    "outlets#{workspace}", "{inbox}", ChannelState, "A channel's claim, pause and health"
)
CLAIM = Lease(CHANNEL_STATES, CLAIM_MS, field="due_ms")
MANUAL_SEND = Lock("sending-by-hand#{workspace}", "turn", "The test or resend that is under way", CLAIM_MS)


def inbox_of(channel: Channel, state: ChannelState) -> ChannelRef:
    return replace(channel.ref, recipient=state.recipient)


def load_channel_state(backend: Backend, channel: ChannelRef) -> ChannelState:
    """For display: see `load_channel_states`."""
    return _by_channel(_load(backend, channel.workspace, channel.id)).get(channel.id, ChannelState())


def load_channel_states(backend: Backend, workspace: str) -> dict[str, ChannelState]:
    """For display, by the channel's id. A channel is failing if any of its recipients is."""
    return _by_channel(_load(backend, workspace))


def recipient_states(backend: Backend, channel: ChannelRef) -> dict[ChannelRef, ChannelState]:
    found = _load(backend, channel.workspace, f"{channel.id}.").values()
    return {replace(channel, recipient=state.recipient): state for state in found}


def _load(backend: Backend, workspace: str, prefix: str = "") -> dict[str, ChannelState]:
    found = CHANNEL_STATES.scan(backend, workspace, prefix)
    return {key.sort: state for key, state, _ in found}


def _by_channel(states: dict[str, ChannelState]) -> dict[str, ChannelState]:
    joined: dict[str, ChannelState] = {}
    for key, state in states.items():
        first = joined.setdefault(channel := key.partition(".")[0], state)
        if first is not state and state.failing_since_ms:
            since_ms = min(state.failing_since_ms, first.failing_since_ms or state.failing_since_ms)
            error = "; ".join(filter(None, (first.error, state.error)))
            joined[channel] = replace(first, failing_since_ms=since_ms, error=error)
    return joined


def save_channel_state(
    backend: Backend, ref: ChannelRef, state: ChannelState, version: str, news: Event | None = None
) -> None:
    """Also arranges the next turn."""
    state = follow_clock(state, backend.clock.now_ms())
    put = CHANNEL_STATES.put(state, ref.workspace, ref.inbox, expect=version)
    outbox.commit(backend, [put], news)
    # The inbox is read after the claim is given up, because wake-ups were dropped while it was held.
    if state.due_ms > backend.clock.now_ms() or inbox.waiting(backend, ref, 1):
        wake(backend, [ref], state.due_ms)


@contextmanager
def place_to_send(backend: Backend, channel: ChannelRef, claimed: ChannelState) -> Iterator[bool]:
    """False while too many earlier turns are still running. Failing channels get only a few of the places.

    Turns that begin in the same instant may not see each other, so the limit is not exact.
    """
    own, parts = Turn(claimed.claimed_ms, claimed.failures > 0), (channel.workspace, channel.inbox)
    ahead = [
        other
        for key, other, _ in TURNS.scan(backend, channel.workspace)
        if key.sort != channel.inbox and own.began_ms - CLAIM_MS < other.began_ms <= own.began_ms
    ]
    if len(ahead) >= MAX_SENDING or (own.retrying and sum(one.retrying for one in ahead) >= MAX_RETRYING):
        yield False
        return
    backend.table.write(TURNS.put(own, *parts, expires_ms=own.began_ms + CLAIM_MS))
    try:
        yield True
    finally:
        with suppress(BackendError):  # It expires.
            backend.table.write(TURNS.delete(*parts))


def _named(channel: ChannelRef) -> str:
    if person_of(channel.id):
        return channel.name
    return (
        f"{channel.recipient} in channel {channel.name}" if channel.recipient else f"channel {channel.name}"
    )


def deletion_event(channel: ChannelRef, state: ChannelState, now_ms: int) -> Event:
    """For those who heard that it was failing."""
    summary = f"Alerts no longer go to {_named(channel)}, which was failing and was deleted"
    data = Withdrawal(summary, "deleted", channel=ChannelData(channel.id, channel.name))
    return Event(
        channel.workspace, f"channel-{channel.inbox}", state.reported_ms + 1, WITHDRAWN, now_ms, data
    )


def health_event(
    channel: Channel, state: ChannelState, *, lost: bool, now_ms: int
) -> tuple[ChannelState, Event | None]:
    """The news for the other channels, if there is any. `lost` means that an alert will not be retried."""
    ref = inbox_of(channel, state)
    if should_report(state, lost=lost, now_ms=now_ms):
        state = replace(state, reported=True, reported_ms=now_ms)
        kind, summary = CHANNEL_FAILING, f"Alerts are not reaching {_named(channel.ref)}: {state.error}"
    elif state.reported and not state.failing_since_ms:
        state = replace(state, reported=False)
        kind, summary = CHANNEL_RECOVERED, f"Alerts are reaching {_named(ref)} again"
    else:
        return state, None
    data = ChannelNotice(summary, ChannelData(channel.id, channel.name, channel.type))
    number = state.reported_ms + (kind == CHANNEL_RECOVERED)
    return state, Event(channel.workspace, f"channel-{ref.inbox}", number, kind, now_ms, data)
