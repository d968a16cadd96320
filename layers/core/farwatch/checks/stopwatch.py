"""Times the phases of a check."""

from collections.abc import Callable
from typing import Literal

from farwatch.results.outcome import Timings

Phase = Literal["dns", "connect", "tls", "first_byte", "download"]


class Stopwatch:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._began = self._mark = now()
        self._spans_us: dict[str, int] = {}

    def lap(self, phase: Phase) -> None:
        """Add the time since the last lap to this phase."""
        previous, self._mark = self._mark, self._now()
        self._spans_us[phase] = self._spans_us.get(phase, 0) + round((self._mark - previous) * 1e6)

    def timings(self) -> Timings:
        return Timings(**self._spans_us, total=round((self._now() - self._began) * 1e6))
