"""A channel's turn: claim it, send what is due from its inbox, and say when to look again.

One worker at a time serves a channel, and a turn is short, so no channel can occupy the others' workers.
A person is served as a channel is, except that `people.turn` does the sending.
"""

import dataclasses
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from farwatch.alerts import inbox, pacing, unreached
from farwatch.alerts.alert import Alert, Sender
from farwatch.alerts.attempts import Attempt, Result, Sent, attempt_write, new_attempt, try_sending
from farwatch.alerts.channel_state import (
    CHANNEL_STATES,
    CLAIM,
    deletion_event,
    health_event,
    inbox_of,
    place_to_send,
    recipient_states,
    save_channel_state,
)
from farwatch.alerts.channels import STRUCTURED
from farwatch.alerts.compose import alert_for
from farwatch.alerts.failure import Undelivered
from farwatch.alerts.fan_out import KEEP_TRYING_MS
from farwatch.alerts.inbox import Delivery, Waves
from farwatch.alerts.pacing import ChannelState
from farwatch.alerts.people.inboxes import NotYet, PersonsInbox
from farwatch.alerts.people.turn import tell
from farwatch.alerts.recipients import recipients_behind, retry_apart
from farwatch.alerts.told import told_writes
from farwatch.backends import Backend
from farwatch.backends.errors import BackendError, Conflict
from farwatch.backends.parallel import chunks_by_weight, in_parallel
from farwatch.backends.table import Delete, Put
from farwatch.channels.store import CHANNELS, Channel, ChannelRef, open_channel
from farwatch.channels.wake import Wake, wake
from farwatch.contacts.recipients import load_recipient, person_of
from farwatch.events import outbox
from farwatch.events.outbox import Event
from farwatch.fields.network import NetworkSettings
from farwatch.store.collection import Stored, version_of
from farwatch.store.ownership import delete_owned
from farwatch.workspaces.record import is_deleted

log = logging.getLogger(__name__)

_MESSAGES_PER_TURN = 100
_EVENTS_PER_MESSAGE = 5000
_MAX_DIGEST_BYTES = 128 * 1024
"""Of events, where a digest carries them whole. SNS takes 256 KB."""
_SENDS_START_WITHIN_S = 2
_CROWDED_PAUSE_MS = 2000
_GIVEN_UP = "given up after three days"


class _Outlet(NamedTuple):
    """Whom an inbox is for."""

    channel: Channel
    version: str
    person: PersonsInbox | None = None

    @property
    def escalates(self) -> bool:
        """Whether a failure here leaves its recipient untold."""
        return not (self.person and self.person.already_told)


def deliver(backend: Backend, network: NetworkSettings, woken: Wake) -> None:
    ref = woken.channel
    outlet, stored = _load(backend, ref)
    if not outlet or is_deleted(backend, ref.workspace):
        _discard(backend, ref)
        return
    channel, version, now_ms = outlet.channel, outlet.version, backend.clock.now_ms()
    state = stored.value if stored else ChannelState(recipient=ref.recipient)
    state = pacing.follow_clock(state, now_ms)
    if (outlet.person or channel.type == "email") and state.channel_version != version:
        _wake_recipients(backend, ref)  # The edit may have removed or mended one.
    paused = now_ms < state.due_ms and (state.claimed_ms or state.channel_version == version)
    if paused and not (woken.urgent and state.limited):
        if woken.due_ms == state.due_ms:
            wake(backend, [ref], state.due_ms)
        elif woken.urgent and outlet.escalates and unreached.is_stuck(state, now_ms):
            unreached.report(backend, ref, unreached.newly_stuck(backend, ref, state, woken.queued))
        return
    over_limit = pacing.over_limit(state, channel.rules, now_ms)
    if not (page := inbox.waiting(backend, ref, _EVENTS_PER_MESSAGE if over_limit else 1)):
        return
    # If the read was full, an outage may be among the deliveries that were not read.
    urgent = len(page) == _EVENTS_PER_MESSAGE or any(delivery.urgent for delivery in page)
    if paused and not urgent:
        return
    state = replace(state, claimed_ms=0, due_ms=0, limited=False, channel_version=version)
    ready_ms = pacing.ready_ms(state, channel.rules, page[0].queued_ms, now_ms, urgent=urgent)
    with suppress(Conflict):  # Another worker has the channel.
        if ready_ms > now_ms:
            state = replace(state, due_ms=ready_ms, limited=over_limit and not urgent)
            save_channel_state(backend, ref, state, version_of(stored))
        else:
            sender = Sender(backend, network, ref.workspace, ref.recipient)
            _take_turn(sender, outlet, state, version_of(stored))


def _load(backend: Backend, ref: ChannelRef) -> tuple[_Outlet | None, Stored[ChannelState] | None]:
    """No outlet if the channel, the address, the person or their method is gone."""
    if person_id := person_of(ref.id):
        person = PersonsInbox.load(backend, ref, person_id)
        outlet = _Outlet(person.channel, person.recipient.version, person) if person else None
        return outlet, CHANNEL_STATES.get(backend, ref.workspace, ref.inbox)
    items = backend.table.get_many(
        [CHANNELS.key(ref.workspace, ref.name), CHANNEL_STATES.key(ref.workspace, ref.inbox)]
    )
    found = CHANNELS.among(items, ref.workspace, ref.name)
    outlet = _Outlet(found.value, found.version) if found and _is_wanted(backend, found.value, ref) else None
    return outlet, CHANNEL_STATES.among(items, ref.workspace, ref.inbox)


def _is_wanted(backend: Backend, channel: Channel, ref: ChannelRef) -> bool:
    if channel.id != ref.id:
        return False
    return not ref.recipient or ref.recipient in getattr(open_channel(backend, channel), "to", ())


def _wake_recipients(backend: Backend, ref: ChannelRef) -> None:
    wake(backend, [] if ref.recipient else recipient_states(backend, ref))


def _discard(backend: Backend, ref: ChannelRef) -> None:
    _wake_recipients(backend, ref)
    page = inbox.waiting(backend, ref, _EVENTS_PER_MESSAGE)
    unreached.report(backend, ref, page)
    inbox.remove(backend, [page])
    if state := CHANNEL_STATES.get(backend, ref.workspace, ref.inbox):
        news = deletion_event(ref, state.value, backend.clock.now_ms()) if state.value.reported else None
        with suppress(Conflict):  # Another worker did it, or is still sending and will look again.
            outbox.commit(backend, [Delete(state.key, state.version)], news)
    if _is_gone(backend, ref):
        # What is left of a long delivery log expires by itself.
        delete_owned(backend, "channel", {"workspace": ref.workspace, "channel": ref.id})
    wake(backend, [ref] if len(page) == _EVENTS_PER_MESSAGE else [])


def _is_gone(backend: Backend, ref: ChannelRef) -> bool:
    """Altogether, and not just one of its addresses or methods."""
    if person := person_of(ref.id):
        return not load_recipient(backend, ref.workspace, person)
    return all(channel.id != ref.id for channel in CHANNELS.values(backend, ref.workspace))


def _take_turn(sender: Sender, outlet: _Outlet, state: ChannelState, version: str) -> None:
    channel, person = outlet.channel, outlet.person
    backend, ref, now_ms = sender.backend, inbox_of(channel, state), sender.backend.clock.now_ms()
    state = pacing.follow_clock(state, now_ms)
    claimed = replace(state, claimed_ms=now_ms)
    claim = CLAIM.take(backend, claimed, ref.workspace, ref.inbox, expect=version).stored
    try:
        with place_to_send(backend, ref, claim.value) as has_place:
            if has_place:
                sent = tell(sender, person, state.failures) if person else _send_due(sender, channel, state)
                state, news = _settle(backend, outlet, state, sent)
            else:
                state, news = replace(state, due_ms=now_ms + _CROWDED_PAUSE_MS), None
    except NotYet as wait:
        state, news = replace(state, due_ms=wait.due_ms), None
    except BackendError:
        save_channel_state(backend, ref, replace(state, due_ms=backend.clock.now_ms() + 1000), claim.version)
        raise
    save_channel_state(backend, ref, state, claim.version, news)


def _send_due(sender: Sender, channel: Channel, state: ChannelState) -> list[Sent]:
    backend, rules, now_ms = sender.backend, channel.rules, sender.backend.clock.now_ms()
    over_limit = pacing.over_limit(state, rules, now_ms)
    together = bool(rules.group_wait_ms) or over_limit
    in_bulk = together and channel.type not in STRUCTURED
    most = _EVENTS_PER_MESSAGE if in_bulk else _MESSAGES_PER_TURN
    page = inbox.waiting(backend, ref := inbox_of(channel, state), most)
    if not (waves := inbox.in_waves(backend, page)):
        return []
    if not in_bulk and len(page) == most and all(first.attempts for first in waves[0]):
        # Every delivery read so far has failed before. Read on, to find some that may succeed.
        waves = inbox.in_waves(backend, inbox.waiting(backend, ref, _EVENTS_PER_MESSAGE)) or waves
    if in_bulk:
        messages = [waves]
    elif together and not state.failures:
        messages = [_first_digest(waves)]
    else:
        # The least tried go first, so that one which the receiver refuses blocks only its own subject.
        allowed = pacing.messages_allowed(state, rules, now_ms, _MESSAGES_PER_TURN)
        messages = [[[first]] for first in sorted(waves[0], key=lambda first: first.attempts)[:allowed]]
    if channel.type == "email" and not ref.recipient:
        sender = dataclasses.replace(sender, behind=recipients_behind(backend, ref))
    halted, last_start = threading.Event(), time.monotonic() + _SENDS_START_WITHIN_S

    def send(message: Waves) -> Sent | None:
        if halted.is_set() or time.monotonic() > last_start:
            return None
        attempt, failure = try_sending(sender, channel, _alert(channel, message, over_limit=over_limit))
        if failure and failure.permanent and not in_bulk and attempt.alert.events > 1:
            # The receiver may refuse only one of the events. The retry sends them one at a time.
            attempt.result, failure = "retrying", Undelivered(str(failure))
        if failure and failure.pauses:
            halted.set()
        full = together and (len(page) == most or attempt.alert.events < sum(map(len, waves)))
        return Sent(message, attempt, failure, full)

    return [sent for sent in in_parallel(send, messages) if sent]


def _first_digest(waves: Waves) -> Waves:
    """Of the least tried subjects, so that one which the receiver refuses is soon left out."""
    fewest = min(first.attempts for first in waves[0])
    in_order = [first for first in waves[0] if first.attempts == fewest]
    taken = {first.key.sort for first in in_order}
    for delivery in (delivery for wave in waves[1:] for delivery in wave):
        if delivery.follows in taken:
            in_order.append(delivery)
            taken.add(delivery.key.sort)
    del in_order[_MESSAGES_PER_TURN:]
    fitting = next(chunks_by_weight(in_order, lambda one: len(msgspec.json.encode(one)), _MAX_DIGEST_BYTES))
    keys = {delivery.key for delivery in fitting}
    return [[delivery for delivery in wave if delivery.key in keys] for wave in waves]


def _alert(channel: Channel, message: Waves, *, over_limit: bool = False) -> Alert:
    events = [delivery.event for wave in message for delivery in wave]
    return alert_for(channel, events, over_limit=over_limit, ends=message[0][0].ends)


def _settle(
    backend: Backend, outlet: _Outlet, state: ChannelState, sent: Sequence[Sent]
) -> tuple[ChannelState, Event | None]:
    """Log the attempts, empty the inbox of what is finished, and update the channel's health."""
    channel, now_ms = outlet.channel, backend.clock.now_ms()
    state = pacing.follow_clock(state, now_ms)
    attempts = [attempt for one in sent for attempt in (*one.passed, one.attempt)]
    told = [put for one in sent for put in _timeline(channel, state, one)]
    refused = [one for one in sent if one.failure and one.failure.permanent and not one.failure.reached]
    lost = [delivery for one in refused for wave in one.waves for delivery in wave]
    finished = [one.waves for one in sent if not (one.failure and one.failure.pauses)]
    retried = [one.waves[0][0] for one in sent if one.failure and one.failure.pauses]
    for one in sent:
        if one.failure:
            retry_apart(backend, channel, one.waves, one.failure)
    if retried and (stale := _stale(backend, inbox_of(channel, state), finished, now_ms)):
        for delivery in stale:
            attempts.append(new_attempt(_alert(channel, [[delivery]]), "failed", now_ms, _GIVEN_UP))
            told += told_writes(channel, [delivery], attempts[-1])
        finished.append([stale])
        retried = [delivery for delivery in retried if delivery not in stale]
    backend.table.write_many(
        [attempt_write(channel, attempt) for attempt in attempts]
        + [replace(one, attempts=one.attempts + 1).put() for one in retried]
        + list({put.key: put for put in told}.values())
    )
    if outlet.escalates:
        unreached.report(backend, inbox_of(channel, state), lost)
    inbox.remove(backend, inbox.merged(*finished))
    if arrived := [one.attempt.alert.events for one in sent if not one.failure or one.failure.reached]:
        state = pacing.after_success(state, channel.rules, len(arrived), sum(arrived), now_ms)
        state = replace(state, behind=any(one.full for one in sent))
    # A recipient who is retried apart has a health of their own.
    failures = [one.failure for one in sent if one.failure and (one.failure.pauses or one.failure.permanent)]
    if any(not one.failure or (one.failure.retry_apart and not one.failure.permanent) for one in sent):
        state = pacing.working(state)
    if failures:
        worst = max(failures, key=lambda failure: (not failure.permanent, failure.retry_after_s))
        state = pacing.after_failure(state, worst, now_ms)
        outcome = "for good" if worst.permanent else f"and is retried in {(state.due_ms - now_ms) // 1000} s"
        log.warning("an alert to channel %r failed %s: %s", channel.name, outcome, worst)
        if outlet.escalates and unreached.is_stuck(state, now_ms):
            state = _report_stuck(backend, channel, state, attempts[-1])
    return health_event(channel, state, lost=any(one.result == "failed" for one in attempts), now_ms=now_ms)


def _timeline(channel: Channel, state: ChannelState, sent: Sent) -> Iterator[Put]:
    """Only the first failure of a run is written, so a dead channel's retries cost nothing here."""
    failure = sent.failure
    if failure and failure.pauses and state.failures:
        return
    deliveries = [delivery for wave in sent.waves for delivery in wave]
    result: Result | None = "delivered" if failure and failure.reached else None
    for attempt in (*sent.passed, sent.attempt):
        yield from told_writes(channel, deliveries, attempt, result)


def _report_stuck(backend: Backend, channel: Channel, state: ChannelState, failed: Attempt) -> ChannelState:
    """Once for each delivery, whether or not it has been tried."""
    if not (stuck := unreached.newly_stuck(backend, ref := inbox_of(channel, state), state)):
        return state
    told = told_writes(channel, stuck, replace(failed, error=failed.error or state.error), "retrying")
    backend.table.write_many(list({put.key: put for put in told}.values()))
    unreached.report(backend, ref, stuck)
    return replace(state, stuck_to=stuck[-1].position)


def _stale(backend: Backend, ref: ChannelRef, finished: Sequence[Waves], now_ms: int) -> list[Delivery]:
    done = {one.key for waves in finished for wave in waves for one in wave}
    page = inbox.waiting(backend, ref, _MESSAGES_PER_TURN)
    return [one for one in page if now_ms - one.queued_ms > KEEP_TRYING_MS and one.key not in done]
