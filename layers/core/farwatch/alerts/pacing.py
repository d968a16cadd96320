"""When a channel may send next: grouping, the hourly limit, and backing off. Pure functions."""

import random

from msgspec import Struct
from msgspec.structs import replace

from farwatch.alerts.failure import Undelivered
from farwatch.channels.rules import Rules
from farwatch.fields.times import HOUR_MS, MINUTE_MS, is_before_a_step

DIGEST_EVERY_MS = 15 * MINUTE_MS
OUTAGE_DIGEST_EVERY_MS = 45_000
"""Past the hourly limit, a digest that holds a new outage waits only this long after the last message."""
REPORT_AFTER_MS = 5 * MINUTE_MS
MAX_BACKOFF_S = 60
MAX_RETRY_AFTER_S = 3600
_MAX_SPACING_MS = MINUTE_MS


class ChannelState(Struct, omit_defaults=True):
    """How sending to one channel is going."""

    claimed_ms: int = 0
    """When the turn that is running now began."""
    due_ms: int = 0
    """No turn starts before this. Whoever sets it also arranges a wake-up."""
    channel_version: str = ""
    """An edit of the channel ends its pause."""
    sent_ms: list[int] = []
    """When its latest messages went, as far back as the hourly limit needs."""
    tested_ms: int = 0
    """When a test or a resend last arrived. Those do not count towards the hourly limit."""
    storm: int = 0
    """How many messages in a row have each held several events."""
    behind: bool = False
    """Its last digest was full, so the rest is sent without a wait."""
    limited: bool = False
    """Its pause is for the hourly limit, so a new outage ends it."""
    failures: int = 0
    failing_since_ms: int | None = None
    error: str | None = None
    reported: bool = False
    reported_ms: int = 0
    recipient: str = ""
    """Set if this is about one address of a mail channel, or one of a person's methods."""
    saved_ms: int = 0
    """A reading of the clock that its other times are on."""
    stuck_to: str = ""
    """How far into its inbox escalation has been told that it is failing."""


def follow_clock(state: ChannelState, now_ms: int) -> ChannelState:
    """The state as of now. Call it before working out any new time, and again before saving.

    After the clock is set back, a pause ends at once. Otherwise it would grow by the whole step.
    """
    if not is_before_a_step(state.saved_ms, now_ms):
        return replace(state, saved_ms=now_ms)
    step_ms = state.saved_ms - now_ms
    return replace(
        state,
        claimed_ms=0,
        due_ms=0,
        sent_ms=[at_ms - step_ms for at_ms in state.sent_ms],
        failing_since_ms=state.failing_since_ms and state.failing_since_ms - step_ms,
        saved_ms=now_ms,
    )


def over_limit(state: ChannelState, rules: Rules, now_ms: int) -> bool:
    return 0 < rules.hourly_limit <= sum(now_ms - sent_ms < HOUR_MS for sent_ms in state.sent_ms)


def ready_ms(state: ChannelState, rules: Rules, oldest_ms: int, now_ms: int, *, urgent: bool = False) -> int:
    """When a message may go, if its oldest event was queued at `oldest_ms`. An `urgent` one has an outage."""
    if is_before_a_step(oldest_ms, now_ms) or (state.behind and oldest_ms <= state.sent_ms[-1] + 1):
        return 0
    times_ms = [oldest_ms + rules.group_wait_ms if rules.group_wait_ms else 0]
    if over_limit(state, rules, now_ms):
        frees_ms = state.sent_ms[-rules.hourly_limit] + HOUR_MS
        every_ms = OUTAGE_DIGEST_EVERY_MS if urgent else DIGEST_EVERY_MS
        times_ms.append(min(state.sent_ms[-1] + every_ms, frees_ms))
    elif state.storm and rules.group_wait_ms:
        # While events keep coming in numbers, each message waits twice as long as the one before.
        times_ms.append(state.sent_ms[-1] + min(rules.group_wait_ms << state.storm, _MAX_SPACING_MS))
    return max(times_ms)


def messages_allowed(state: ChannelState, rules: Rules, now_ms: int, most: int) -> int:
    """One is enough to learn whether a failing channel works again."""
    if state.failures:
        return 1
    spent = sum(now_ms - sent_ms < HOUR_MS for sent_ms in state.sent_ms)
    return min(most, rules.hourly_limit - spent) if rules.hourly_limit else most


def after_success(state: ChannelState, rules: Rules, messages: int, events: int, now_ms: int) -> ChannelState:
    lately = bool(state.sent_ms) and now_ms - state.sent_ms[-1] < 2 * _MAX_SPACING_MS
    return replace(
        state,
        sent_ms=[*state.sent_ms, *[now_ms] * messages][-max(rules.hourly_limit, 1) :],
        storm=min((state.storm if lately else 0) + 1, 10) if events > messages else 0,
    )


def working(state: ChannelState) -> ChannelState:
    return replace(state, failures=0, failing_since_ms=None, error=None, stuck_to="")


def after_failure(state: ChannelState, failure: Undelivered, now_ms: int) -> ChannelState:
    """The whole channel pauses, so a dead one costs one attempt a minute however much is waiting."""
    backoff_s = max(1, round(min(1 << min(state.failures, 10), MAX_BACKOFF_S) * random.uniform(0.8, 1)))
    pause_s = 0 if failure.permanent else max(backoff_s, min(failure.retry_after_s, MAX_RETRY_AFTER_S))
    return replace(
        state,
        due_ms=now_ms + pause_s * 1000,
        failures=0 if failure.permanent else state.failures + 1,
        failing_since_ms=state.failing_since_ms or now_ms,
        error=str(failure),
    )


def should_report(state: ChannelState, *, lost: bool, now_ms: int) -> bool:
    """At most once an hour, or two broken channels could report each other for ever."""
    if not state.failing_since_ms or state.reported or now_ms - state.reported_ms < HOUR_MS:
        return False
    return lost or max(now_ms, state.due_ms) - state.failing_since_ms >= REPORT_AFTER_MS
