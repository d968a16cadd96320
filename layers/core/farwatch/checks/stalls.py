"""Notices the time in which the event loop could not run: stopped, frozen, or waiting for a CPU."""

import asyncio
import time
from typing import NamedTuple

FREEZE_S = 1.0
"""After one pause this long, even a server's refusal may be our doing."""
_TICK_S = 0.02
_NOISE_S = 0.005


class Stall(NamedTuple):
    lost_s: float = 0.0
    freezes: int = 0


class Stalls:
    """Runs a timer while anything is being timed, and adds up how late it fires."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._total = Stall()
        self._open = 0
        self._ticking = False
        self._due = self._wall_due = 0.0

    def begin(self) -> Stall:
        """Returns the mark to give to `end`, which must be called exactly once."""
        self._open += 1
        if self._ticking:
            self._note()
        else:
            self._arm()
        return self._total

    def end(self, mark: Stall) -> Stall:
        """What was lost since `begin`."""
        self._note()
        self._open -= 1
        return Stall(self._total.lost_s - mark.lost_s, self._total.freezes - mark.freezes)

    def _note(self) -> None:
        # The loop's clock stands still while a machine sleeps, and the wall clock does not.
        now, wall = self._loop.time(), time.time()
        late_s = max(now - self._due, wall - self._wall_due)
        if late_s > _NOISE_S:
            self._total = Stall(self._total.lost_s + late_s, self._total.freezes + (late_s >= FREEZE_S))
            self._due, self._wall_due = now, wall

    def _arm(self) -> None:
        self._ticking = True
        self._due, self._wall_due = self._loop.time() + _TICK_S, time.time() + _TICK_S
        self._loop.call_at(self._due, self._tick)

    def _tick(self) -> None:
        self._note()
        self._ticking = False
        if self._open:
            self._arm()
