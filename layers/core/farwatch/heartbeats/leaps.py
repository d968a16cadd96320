"""Stretches of the clock that may hide a step forward.

On AWS no steady clock outlives an invocation, so only the sweeper's schedule shows that time really passed.
A sweep that is not a minute after the last was early or late, or else the clock was stepped.
"""

from collections.abc import Sequence

from msgspec import Struct

from farwatch.fields.times import MINUTE_MS
from farwatch.monitors.beats import Beat
from farwatch.monitors.record import PingSchedule

STEP_MS = 5000
"""A smaller difference between two clocks is not a step."""
SILENT_FOR_MS = 150_000
"""A sweeper that has not run for this long cannot say that pings got in. No leap counts for more."""
_JITTER_MS = 20_000
"""Sweeps are often this far off. To doubt all the time between them would delay many true alerts."""
_MOST_KEPT = 32


class Leap(Struct, frozen=True):
    end_ms: int
    length_ms: int


def after_sweep(leaps: Sequence[Leap], last_ms: int, now_ms: int) -> list[Leap]:
    """Only the longest since a ping matters, so a leap replaces the shorter ones before it."""
    length_ms = _in_doubt_ms(now_ms - last_ms)
    kept = [leap for leap in leaps if leap.length_ms > length_ms and leap.end_ms <= now_ms + STEP_MS]
    return [*kept, Leap(now_ms, length_ms)][-_MOST_KEPT:] if length_ms else kept


def _in_doubt_ms(gap_ms: int) -> int:
    """How much of the time between two sweeps may have been a step."""
    late_ms = gap_ms - MINUTE_MS
    doubted_ms = late_ms if abs(late_ms) <= _JITTER_MS else min(gap_ms, SILENT_FOR_MS)
    return doubted_ms if doubted_ms > STEP_MS else 0


def surely_late_ms(beat: Beat, schedule: PingSchedule, leaps: Sequence[Leap]) -> int:
    """The deadline, if the longest leap was a step. A cron time follows the clock, and so gains nothing."""
    if beat.error or (schedule.cron and not beat.started_ms):
        return beat.due_ms
    since_ms = beat.started_ms or beat.expected_ms - schedule.period_ms
    return beat.due_ms + max((leap.length_ms for leap in leaps if leap.end_ms > since_ms), default=0)
