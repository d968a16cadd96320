"""Keeps lookups to a rate that the node's resolver accepts."""

import asyncio
import heapq
import itertools
import math
from collections import deque

_FIRST_RATE = 50.0
_LOWEST_RATE = 20.0
_HIGHEST_RATE = 900.0
"""Lookups a second. AWS's resolver takes 1,024 packets a second from one network interface."""
_BURST = 20
_TICK_S = 0.02
_WINDOW_S = 3.0
_CAUTION_S = 600.0


class LookupPace:
    """Like TCP: the rate grows fast with each answer, and after a loss it falls and then grows slowly."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._rate = _FIRST_RATE
        self._credit = float(_BURST)
        self._credited_at = self._loop.time()
        self._waiting: list[tuple[float, int, asyncio.Future[None]]] = []
        self._order = itertools.count()
        self._answered_at: deque[float] = deque(maxlen=round(_HIGHEST_RATE * _WINDOW_S))
        self._retry_answered_at = self._slowed_at = -math.inf

    async def turn(self, due: float) -> None:
        """Of those who wait, the lowest `due` goes first."""
        if not self._waiting:
            if self._take():
                return
            self._loop.call_later(_TICK_S, self._release)
        turn = self._loop.create_future()
        heapq.heappush(self._waiting, (due, next(self._order), turn))
        await turn

    def answered(self, *, retry: bool) -> None:
        now = self._loop.time()
        self._answered_at.append(now)
        if retry:
            self._retry_answered_at = now
        self._rate = min(_HIGHEST_RATE, self._rate + (0.02 if now < self._slowed_at + _CAUTION_S else 2))

    def answered_since(self, instant: float) -> bool:
        return bool(self._answered_at) and self._answered_at[-1] >= instant

    def lost(self) -> None:
        """The self-test lost queries. Slowing down helps only if retries are being answered."""
        window = self._loop.time() - _WINDOW_S
        if self._slowed_at < window < self._retry_answered_at:
            answered = sum(instant > window for instant in self._answered_at) / _WINDOW_S
            self._rate = max(_LOWEST_RATE, 0.7 * min(self._rate, answered))
            self._slowed_at = self._loop.time()

    def _take(self) -> bool:
        now = self._loop.time()
        self._credit = min(_BURST, self._credit + (now - self._credited_at) * self._rate)
        self._credited_at = now
        if self._credit < 1:
            return False
        self._credit -= 1
        return True

    def _release(self) -> None:
        while self._waiting and self._take():
            turn = heapq.heappop(self._waiting)[2]
            if not turn.done():
                turn.set_result(None)
        if self._waiting:
            self._loop.call_later(_TICK_S, self._release)
