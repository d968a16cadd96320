"""A mail recipient who is refused for now gets an inbox of their own, and so holds up no other.

That inbox is served like any channel's, with its own claim, pauses and health. While the recipient is behind,
the channel passes their later alerts to it, so that they arrive in order.
"""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from farwatch.alerts import inbox
from farwatch.alerts.channel_state import CHANNEL_STATES, recipient_states
from farwatch.alerts.failure import Undelivered
from farwatch.alerts.inbox import Delivery
from farwatch.alerts.pacing import ChannelState
from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.table import ABSENT
from farwatch.channels.store import Channel, ChannelRef
from farwatch.channels.wake import wake


def recipients_behind(backend: Backend, channel: ChannelRef) -> frozenset[str]:
    """Those with mail waiting, and those whose last mail failed: their next one shows if they recovered."""
    return frozenset(
        ref.recipient
        for ref, state in recipient_states(backend, channel).items()
        if state.failing_since_ms or inbox.waiting(backend, ref, 1)
    )


def retry_apart(
    backend: Backend, channel: Channel, waves: Sequence[Sequence[Delivery]], failure: Undelivered
) -> None:
    """Copy a message's deliveries to those still to get it. Call it before they leave the channel's inbox."""
    for address in failure.retry_apart:
        ref = replace(channel.ref, recipient=address)
        state = ChannelState(recipient=address)
        with suppress(Conflict):  # They have been behind before.
            backend.table.write(CHANNEL_STATES.put(state, ref.workspace, ref.inbox, expect=ABSENT))
        for wave in waves:
            backend.table.write_many([_copy(delivery, ref).put() for delivery in wave])
        wake(backend, [ref], urgent=any(delivery.urgent for wave in waves for delivery in wave))


def _copy(delivery: Delivery, ref: ChannelRef) -> Delivery:
    follows = delivery.follows and ref.inbox + delivery.follows.removeprefix(delivery.channel.inbox)
    return replace(delivery, channel=ref, follows=follows, attempts=0)
