"""How each channel is doing, and how many of a workspace's channels may be sending at once."""

from msgspec.structs import replace

from farwatch.alerts import inbox
from farwatch.alerts.pacing import Outlet, should_report
from farwatch.backends import Backend
from farwatch.backends.table import Key, Write
from farwatch.channels.store import Channel, ChannelRef
from farwatch.channels.wake import wake
from farwatch.events import outbox
from farwatch.events.outbox import Event
from farwatch.events.payloads import ChannelData, ChannelNotice, Withdrawal
from farwatch.events.types import CHANNEL_FAILING, CHANNEL_RECOVERED, WITHDRAWN
from farwatch.store import records

CLAIM_MS = 40_000
"""Longer than a turn can take."""
MAX_SENDING = 10
MAX_RETRYING = 2


def outlet_partition(workspace: str) -> str:
    return f"outlets#{workspace}"


def outlet_key(channel: ChannelRef) -> Key:
    return Key(outlet_partition(channel.workspace), channel.inbox)


def outlet_ref(channel: Channel, outlet: Outlet) -> ChannelRef:
    return replace(channel.ref, recipient=outlet.recipient)


def by_hand_key(workspace: str) -> Key:
    """Claimed by the test message or resend that is under way."""
    return Key(f"sending-by-hand#{workspace}", "turn")


def load_outlet(backend: Backend, channel: ChannelRef) -> Outlet:
    """To show: see `load_outlets`."""
    return _by_channel(_load(backend, channel.workspace, channel.id)).get(channel.id, Outlet())


def load_outlets(backend: Backend, workspace: str) -> dict[str, Outlet]:
    """To show, by the channel's id. A channel is failing if any of its recipients is."""
    return _by_channel(_load(backend, workspace))


def recipient_outlets(backend: Backend, channel: ChannelRef) -> dict[ChannelRef, Outlet]:
    found = _load(backend, channel.workspace, f"{channel.id}.").values()
    return {replace(channel, recipient=outlet.recipient): outlet for outlet in found}


def _load(backend: Backend, workspace: str, prefix: str = "") -> dict[str, Outlet]:
    items = backend.table.query(outlet_partition(workspace), prefix=prefix)
    return {item.key.sort: records.decode(item, Outlet).value for item in items}


def _by_channel(outlets: dict[str, Outlet]) -> dict[str, Outlet]:
    joined: dict[str, Outlet] = {}
    for key, outlet in outlets.items():
        first = joined.setdefault(channel := key.partition(".")[0], outlet)
        if first is not outlet and outlet.failing_since_ms:
            since_ms = min(outlet.failing_since_ms, first.failing_since_ms or outlet.failing_since_ms)
            error = "; ".join(filter(None, (first.error, outlet.error)))
            joined[channel] = replace(first, failing_since_ms=since_ms, error=error)
    return joined


def save_outlet(
    backend: Backend, ref: ChannelRef, outlet: Outlet, version: str, news: Event | None = None
) -> None:
    """And arrange the next turn."""
    outlet = replace(outlet, saved_ms=backend.clock.now_ms())
    writes: list[Write] = [records.put(outlet_key(ref), outlet, version)]
    backend.table.write(*writes, *([outbox.record(news)] if news else []))
    outbox.announce(backend, [news.subject] if news else [])
    # Looked at after the claim is given up, because wake-ups that came while it was held were dropped.
    if outlet.due_ms > backend.clock.now_ms() or inbox.waiting(backend, ref, 1):
        wake(backend, [ref], outlet.due_ms)


def crowded(backend: Backend, channel: ChannelRef, claimed: Outlet) -> bool:
    """Whether too many earlier claims are still running. Failing channels get only a few of the places.

    Claims made in the same instant may not see each other, so this is a brake rather than a lock.
    """
    ahead = [
        other
        for channel_id, other in _load(backend, channel.workspace).items()
        if other.claimed_ms
        and other.due_ms > claimed.claimed_ms
        and (other.claimed_ms, channel_id) < (claimed.claimed_ms, channel.inbox)
    ]
    retrying = sum(other.failures > 0 for other in ahead)
    return len(ahead) >= MAX_SENDING or (claimed.failures > 0 and retrying >= MAX_RETRYING)


def _named(channel: ChannelRef) -> str:
    return (
        f"{channel.recipient} in channel {channel.name}" if channel.recipient else f"channel {channel.name}"
    )


def deletion_event(channel: ChannelRef, outlet: Outlet, now_ms: int) -> Event:
    """For those who heard that it was failing."""
    summary = f"Alerts no longer go to {_named(channel)}, which was failing and was deleted"
    data = Withdrawal(summary, "deleted", channel=ChannelData(channel.id, channel.name))
    return Event(
        channel.workspace, f"channel-{channel.inbox}", outlet.reported_ms + 1, WITHDRAWN, now_ms, data
    )


def health_event(channel: Channel, outlet: Outlet, *, lost: bool, now_ms: int) -> tuple[Outlet, Event | None]:
    """The news for the other channels, if there is any. `lost` means that an alert will not be retried."""
    ref = outlet_ref(channel, outlet)
    if should_report(outlet, lost=lost, now_ms=now_ms):
        outlet = replace(outlet, reported=True, reported_ms=now_ms)
        kind, summary = CHANNEL_FAILING, f"Alerts are not reaching channel {channel.name}: {outlet.error}"
    elif outlet.reported and not outlet.failing_since_ms:
        outlet = replace(outlet, reported=False)
        kind, summary = CHANNEL_RECOVERED, f"Alerts are reaching {_named(ref)} again"
    else:
        return outlet, None
    data = ChannelNotice(summary, ChannelData(channel.id, channel.name, channel.type))
    number = outlet.reported_ms + (kind == CHANNEL_RECOVERED)
    return outlet, Event(channel.workspace, f"channel-{ref.inbox}", number, kind, now_ms, data)
