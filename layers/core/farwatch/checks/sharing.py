"""Lookups that many checks share, while they run and for a while afterwards."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from farwatch.checks.failure import Unobserved

T = TypeVar("T")

FAILURE_KEPT_S = 60


class SharedLookups(Generic[T]):
    """A lookup belongs to no one check: it runs for as long as any of them still waits for it."""

    def __init__(self, keep_s: Callable[[T], float], now: Callable[[], float], most: int = 20_000) -> None:
        self._most = most
        self._keep_s = keep_s
        self._now = now
        self._kept: dict[str, tuple[float, T | Unobserved]] = {}
        self._running: dict[str, asyncio.Task[T | Unobserved]] = {}
        self._waiting: Counter[str] = Counter()

    async def get(self, key: str, look_up: Callable[[], Coroutine[Any, Any, T]]) -> T:
        kept = self._kept.get(key)
        answer = kept[1] if kept and self._now() < kept[0] else await self._join(key, look_up)
        if isinstance(answer, Unobserved):
            raise Unobserved(answer.error, answer.detail)  # Each check adds its own timings to its copy.
        return answer

    async def _join(self, key: str, look_up: Callable[[], Coroutine[Any, Any, T]]) -> T | Unobserved:
        if key not in self._running:
            self._running[key] = asyncio.create_task(self._run(key, look_up))
        self._waiting[key] += 1
        try:
            return await asyncio.shield(self._running[key])
        finally:
            self._waiting[key] -= 1
            if not self._waiting[key]:
                del self._waiting[key]
                self._running.pop(key).cancel()

    async def _run(self, key: str, look_up: Callable[[], Coroutine[Any, Any, T]]) -> T | Unobserved:
        answer: T | Unobserved
        try:
            answer = await look_up()
            keep_s = self._keep_s(answer)
        except Unobserved as failure:
            answer, keep_s = Unobserved(failure.error, failure.detail), FAILURE_KEPT_S
        self._kept.pop(key, None)
        self._kept[key] = (self._now() + keep_s, answer)
        if len(self._kept) > self._most:
            del self._kept[next(iter(self._kept))]
        return answer
