"""The deployment's time, kept on a machine whose own clock may be wrong, or may jump."""

import time
from itertools import accumulate

from farwatch.backends.clock import Clock
from farwatch.fields.times import is_before_a_step

_JITTER_MS = 50
_LEAST_STEP_MS = 5000
"""A smaller correction is drift, and gets no result rejected."""
_MOST_STEPS = 16


class Uptime:
    def now_ms(self) -> int:
        return time.monotonic_ns() // 1_000_000


class DeploymentClock:
    """Runs on the monotonic clock, from the time that the latest reply gave."""

    def __init__(self, wall: Clock, uptime: Clock) -> None:
        self._wall = wall
        self.uptime = uptime
        self._offset_ms = wall.now_ms() - uptime.now_ms()
        self.steps_back_ms: tuple[int, ...] = ()
        """By how much replies have set this clock back, the latest first."""

    def now_ms(self) -> int:
        return self.uptime.now_ms() + self._offset_ms

    @property
    def skew_ms(self) -> int:
        """How far the machine's clock is ahead."""
        return self._wall.now_ms() - self.now_ms()

    def set_back_since(self, at_ms: int) -> int | None:
        """The sum of the fewest latest steps that put it in the past. None if they do not explain it."""
        now_ms, sums_ms = self.now_ms(), accumulate(self.steps_back_ms)
        return next((by_ms for by_ms in sums_ms if not is_before_a_step(at_ms - by_ms, now_ms)), None)

    def resume(self, skew_ms: int, not_before_ms: int, steps_back_ms: tuple[int, ...]) -> None:
        """After a restart, and until a reply comes: time goes on from where it was, and never back."""
        self._offset_ms = max(self._wall.now_ms() - skew_ms, not_before_ms) - self.uptime.now_ms()
        self.steps_back_ms = steps_back_ms

    def correct(self, their_ms: int, sent_uptime_ms: int) -> None:
        """They read their clock between our sending and now. Only an error beyond that is corrected."""
        least_ms, most_ms = their_ms - self.uptime.now_ms(), their_ms - sent_uptime_ms
        if not least_ms - _JITTER_MS <= self._offset_ms <= most_ms + _JITTER_MS:
            if self._offset_ms - least_ms >= _LEAST_STEP_MS:
                self.steps_back_ms = (self._offset_ms - least_ms, *self.steps_back_ms)[:_MOST_STEPS]
            # They read it just before replying, and a clock that is behind dates nothing in the future.
            self._offset_ms = least_ms
