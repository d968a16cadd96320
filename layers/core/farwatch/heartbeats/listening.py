"""Finding out when pings could not have reached Farwatch, and storing those absences."""

import threading
import time
from collections.abc import Callable

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.clock import Clock
from farwatch.backends.errors import BackendError
from farwatch.fields.spans import Span, union
from farwatch.heartbeats.leaps import SILENT_FOR_MS, STEP_MS, Leap, after_sweep
from farwatch.history.absences import absence_write
from farwatch.store.collection import Collection

TICK_S = 1
FROZEN_MS = 2000
"""A server that has not ticked for this long was frozen."""


class Intake(Struct):
    alive_ms: int
    """Every absence before this time is stored."""
    shut: bool = False
    """The public address did not answer then."""
    leaps: list[Leap] = []
    """Empty under `serve`, whose `Listener` measures each step."""


INTAKE = Collection("pipeline", "intake", Intake, "When pings were last known to get in")


class Listener:
    """Under `serve`, the HTTP server calls `tick` every `TICK_S`. A late tick shows a freeze."""

    def __init__(self, clock: Clock, steady_s: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._steady_s = clock, steady_s
        self._seen_ms, self._seen_s = clock.now_ms(), steady_s()
        self._gaps: list[Span] = []
        self._stepped_ms = 0
        self._lock = threading.RLock()

    def tick(self) -> None:
        with self._lock:
            now_ms, now_s = self._clock.now_ms(), self._steady_s()
            if now_ms - self._seen_ms > FROZEN_MS:
                self._gaps.append((self._seen_ms, now_ms))
            if abs(step_ms := now_ms - self._seen_ms - round((now_s - self._seen_s) * 1000)) > STEP_MS:
                self._stepped_ms += step_ms
            self._seen_ms, self._seen_s = now_ms, now_s

    def take(self) -> tuple[list[Span], int]:
        """The gaps and the clock step since the last call."""
        with self._lock:
            self.tick()  # After a freeze, the sweeper may wake before the server does.
            taken, self._gaps, self._stepped_ms = (self._gaps, self._stepped_ms), [], 0
        return taken

    def add_gap(self, start_ms: int, end_ms: int) -> None:
        with self._lock:
            self._gaps = union([*self._gaps, (start_ms, end_ms)])


def note_alive(
    backend: Backend,
    *,
    restarted: bool = False,
    listener: Listener | None = None,
    pings_get_in: Callable[[], bool] = lambda: True,
    awaited: bool = False,
) -> tuple[int, list[Leap]]:
    """Returns how far the clock was stepped since the last call, and the leaps that may hide other steps.

    `pings_get_in` costs a request, so it is asked only while a ping is `awaited`, or after it said no.
    """
    before = INTAKE.value(backend) or Intake(backend.clock.now_ms())
    shut = (awaited or before.shut) and not pings_get_in()
    gaps, stepped_ms = listener.take() if listener else ([], 0)
    now_ms = backend.clock.now_ms()
    if restarted or shut or before.shut or (not listener and now_ms - before.alive_ms > SILENT_FOR_MS):
        gaps.append((before.alive_ms, now_ms))
    if not stepped_ms and before.alive_ms - now_ms > STEP_MS:
        stepped_ms = now_ms - before.alive_ms
    leaps = [] if listener else after_sweep(before.leaps, before.alive_ms, now_ms)
    try:
        for gap in union(gaps):
            backend.table.write(absence_write(*gap))
        backend.table.write(INTAKE.put(Intake(now_ms, shut, leaps)))
    except BackendError:
        if listener:  # A table that refuses this, as on a full disk, refuses pings too.
            listener.add_gap(before.alive_ms, now_ms)
        raise
    return stepped_ms, leaps
