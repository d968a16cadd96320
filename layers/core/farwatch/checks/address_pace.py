"""Spreads out the checks of one address, which may be a small host that serves hundreds of sites."""

import asyncio
import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass, field

from farwatch.checks.batch import CheckJob

RATE = 40
"""Starts a second, unless that is too slow to start them all within the spread."""
BURST = 10
SPREAD_S = 5.0
_RECHECK_SPREAD_S = 2.0
_TICK_S = 0.05

_Key = tuple[str, bool, bool]


@dataclass
class _Backlog:
    jobs: list[tuple[float, int, CheckJob]] = field(default_factory=list)
    ticks_left: int = 0
    """Counted in ticks and not by the clock, so that a stall does not end in a burst."""
    allowed: int = 0
    """How many of the jobs may start. They wait to start as a group, which costs half as much CPU."""


class AddressPace:
    def __init__(self, release: Callable[[CheckJob], None]) -> None:
        self._release = release
        self._loop = asyncio.get_running_loop()
        self._free_at: dict[_Key, float] = {}
        self._backlogs: dict[_Key, _Backlog] = {}

    def add(self, job: CheckJob, address: str) -> None:
        """Rechecks, and targets that hang, are paced apart from the other checks of the address."""
        key, now = (address, job.session.recheck, job.hangs), self._loop.time()
        backlog = self._backlogs.get(key)
        if not backlog:
            free_at = max(now, self._free_at.get(key, now)) + 1 / RATE
            if free_at <= now + BURST / RATE:
                self._free_at[key] = free_at
                self._release(job)
                return
            if not self._backlogs:
                self._loop.call_later(_TICK_S, self._tick)
            backlog = self._backlogs[key] = _Backlog()
        heapq.heappush(backlog.jobs, job.entry)
        backlog.ticks_left = round((_RECHECK_SPREAD_S if job.session.recheck else SPREAD_S) / _TICK_S)

    def forget_idle(self) -> None:
        now = self._loop.time()
        self._free_at = {key: free_at for key, free_at in self._free_at.items() if free_at > now}

    def _tick(self) -> None:
        for key, backlog in list(self._backlogs.items()):
            waiting = len(backlog.jobs) - backlog.allowed
            backlog.allowed += math.ceil(max(RATE * _TICK_S, waiting / backlog.ticks_left))
            backlog.ticks_left -= 1
            if backlog.allowed >= min(BURST, len(backlog.jobs)):
                for _ in range(min(backlog.allowed, len(backlog.jobs))):
                    self._release(heapq.heappop(backlog.jobs)[2])
                backlog.allowed = 0
            if not backlog.jobs:
                del self._backlogs[key]
                self._free_at[key] = self._loop.time() + BURST / RATE
        if self._backlogs:
            self._loop.call_later(_TICK_S, self._tick)
