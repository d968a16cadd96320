"""When a channel may send next: grouping, the hourly limit, and backing off. Pure functions."""

import random

from msgspec import Struct
from msgspec.structs import replace

from farwatch.alerts.failure import Undelivered
from farwatch.channels.rules import Rules
from farwatch.fields.times import HOUR_MS, MINUTE_MS

DIGEST_EVERY_MS = 15 * MINUTE_MS
OUTAGE_DIGEST_EVERY_MS = 45_000
"""Past the hourly limit, a digest that holds a new outage waits only this long after the last message."""
REPORT_AFTER_MS = 5 * MINUTE_MS
MAX_BACKOFF_S = 60
MAX_RETRY_AFTER_S = 3600
_MAX_SPACING_MS = MINUTE_MS
_CLOCK_TOLERANCE_MS = 15_000


class Outlet(Struct, omit_defaults=True):
    """How sending to one channel is going."""

    claimed_ms: int = 0
    """When the turn that is running now began."""
    due_ms: int = 0
    """No turn starts before this. Whoever sets it also arranges a wake-up."""
    channel_version: str = ""
    """An edit of the channel ends its pause."""
    sent_ms: list[int] = []
    """When its latest messages went, as far back as the hourly limit needs."""
    storm: int = 0
    """How many messages in a row have each held several events."""
    behind: bool = False
    """Its last digest was full, so the rest does not wait for another."""
    limited: bool = False
    """Its pause is for the hourly limit, so a new outage ends it."""
    failures: int = 0
    failing_since_ms: int | None = None
    error: str | None = None
    reported: bool = False
    reported_ms: int = 0
    recipient: str = ""
    """Set if this is about one address of a mail channel."""
    saved_ms: int = 0


def is_before_a_step(at_ms: int, now_ms: int) -> bool:
    """Something that is dated in the future happened before the clock was set back."""
    return at_ms > now_ms + _CLOCK_TOLERANCE_MS


def follow_clock(outlet: Outlet, now_ms: int) -> Outlet:
    """After the clock is set back, a pause ends at once. Otherwise it would grow by the whole step."""
    if not is_before_a_step(outlet.saved_ms, now_ms):
        return outlet
    sent_ms = [at_ms - (outlet.saved_ms - now_ms) for at_ms in outlet.sent_ms]
    return replace(outlet, claimed_ms=0, due_ms=0, sent_ms=sent_ms)


def over_limit(outlet: Outlet, rules: Rules, now_ms: int) -> bool:
    return 0 < rules.hourly_limit <= sum(now_ms - sent_ms < HOUR_MS for sent_ms in outlet.sent_ms)


def ready_ms(outlet: Outlet, rules: Rules, oldest_ms: int, now_ms: int, *, urgent: bool = False) -> int:
    """When a message may go, if its oldest event was queued at `oldest_ms`. An `urgent` one has an outage."""
    if is_before_a_step(oldest_ms, now_ms) or (outlet.behind and oldest_ms <= outlet.sent_ms[-1] + 1):
        return 0
    times_ms = [oldest_ms + rules.group_wait_ms if rules.group_wait_ms else 0]
    if over_limit(outlet, rules, now_ms):
        frees_ms = outlet.sent_ms[-rules.hourly_limit] + HOUR_MS
        every_ms = OUTAGE_DIGEST_EVERY_MS if urgent else DIGEST_EVERY_MS
        times_ms.append(min(outlet.sent_ms[-1] + every_ms, frees_ms))
    elif outlet.storm and rules.group_wait_ms:
        # While events keep coming in numbers, each message waits twice as long as the one before.
        times_ms.append(outlet.sent_ms[-1] + min(rules.group_wait_ms << outlet.storm, _MAX_SPACING_MS))
    return max(times_ms)


def messages_allowed(outlet: Outlet, rules: Rules, now_ms: int, most: int) -> int:
    """One is enough to learn whether a failing channel works again."""
    if outlet.failures:
        return 1
    spent = sum(now_ms - sent_ms < HOUR_MS for sent_ms in outlet.sent_ms)
    return min(most, rules.hourly_limit - spent) if rules.hourly_limit else most


def after_success(outlet: Outlet, rules: Rules, messages: int, events: int, now_ms: int) -> Outlet:
    lately = bool(outlet.sent_ms) and now_ms - outlet.sent_ms[-1] < 2 * _MAX_SPACING_MS
    return replace(
        outlet,
        sent_ms=[*outlet.sent_ms, *[now_ms] * messages][-max(rules.hourly_limit, 1) :],
        storm=min((outlet.storm if lately else 0) + 1, 10) if events > messages else 0,
    )


def working(outlet: Outlet) -> Outlet:
    return replace(outlet, failures=0, failing_since_ms=None, error=None)


def after_failure(outlet: Outlet, failure: Undelivered, now_ms: int) -> Outlet:
    """The whole channel pauses, so a dead one costs one attempt a minute however much is waiting."""
    backoff_s = max(1, round(min(1 << min(outlet.failures, 10), MAX_BACKOFF_S) * random.uniform(0.8, 1)))
    pause_s = 0 if failure.permanent else max(backoff_s, min(failure.retry_after_s, MAX_RETRY_AFTER_S))
    return replace(
        outlet,
        due_ms=now_ms + pause_s * 1000,
        failures=0 if failure.permanent else outlet.failures + 1,
        failing_since_ms=outlet.failing_since_ms or now_ms,
        error=str(failure),
    )


def should_report(outlet: Outlet, *, lost: bool, now_ms: int) -> bool:
    """At most once an hour, or two broken channels could report each other for ever."""
    if not outlet.failing_since_ms or outlet.reported or now_ms - outlet.reported_ms < HOUR_MS:
        return False
    return lost or max(now_ms, outlet.due_ms) - outlet.failing_since_ms >= REPORT_AFTER_MS
