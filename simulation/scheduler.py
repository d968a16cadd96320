"""Simulated time and threads. One task runs at a time, until it waits, so a seed decides every race."""

import heapq
import itertools
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, TypeAlias

from greenlet import getcurrent, greenlet

from farwatch_functions.runtime import Runtime


@dataclass(eq=False)
class _Waiter:
    """A task that more than one thing may wake. Only the first does."""

    task: greenlet | None
    process: "Process"


_Task: TypeAlias = greenlet | _Waiter | Callable[[], object]
"""One that waits, or one that has yet to start."""


class Crash(BaseException):
    """Unwinds a dead process. Its `finally` blocks run, but any call that they make raises this again."""


@dataclass(eq=False)
class Process:
    """One invocation, with all of its threads."""

    name: str
    function: str = ""
    region: str | None = None
    runtime: Runtime | None = None
    skew_ms: int = 0
    ends_ms: float = float("inf")
    dead: bool = False
    carries: set[str] = field(default_factory=set)
    """The locations whose rechecks, or answers to them, are in its hands."""
    asking: bool = False
    """It has written a state, and so may have rechecks to send."""


class Scheduler:
    def __init__(self, start_ms: int) -> None:
        self.now_ms = start_ms
        self.step_ms = 0
        """How far the deployment's clocks have been stepped from true time."""
        self.process = self.outside = Process("world")
        self._due: list[tuple[int, int, _Task, Process]] = []
        self._idle: list[greenlet] = []
        self._order = itertools.count()
        self._loop = getcurrent()
        self._stopped = False

    def run(self, story: Callable[[], None]) -> None:
        """Until `story` returns. Whatever is still running then is unwound."""

        def tell() -> None:
            try:
                story()
            finally:
                self._stopped = True

        self.spawn(tell)
        while self._due:
            at_ms, _, task, self.process = heapq.heappop(self._due)
            self.now_ms = max(self.now_ms, at_ms)
            if isinstance(task, greenlet):
                task.switch()
            elif isinstance(task, _Waiter):
                waiting, task.task = task.task, None
                if waiting is not None:
                    waiting.switch()
            elif not self._stopped:
                (self._idle.pop() if self._idle else greenlet(self._work)).switch(task)
        while self._idle:
            self._idle.pop().throw()

    def spawn(self, call: Callable[[], object], delay_ms: int = 0, process: Process | None = None) -> None:
        self._wake(call, process or self.outside, delay_ms)

    def sleep(self, delay_ms: int) -> None:
        self._check_alive()
        if self._due and self._due[0][0] <= self.now_ms + delay_ms:
            self._wake(getcurrent(), self.process, delay_ms)
            self._loop.switch()
        else:
            self.now_ms += delay_ms
        self._check_alive()

    def together(self, calls: list[Callable[[], None]]) -> None:
        """Run them as threads of this process, and wait for them all."""
        parent, process, left = getcurrent(), self.process, len(calls)

        def thread(call: Callable[[], None]) -> None:
            nonlocal left
            try:
                call()
            finally:
                if not (left := left - 1):
                    self._wake(parent, process, 0)

        self._check_alive()
        for call in calls:
            self.spawn(partial(thread, call), 0, process)
        self._loop.switch()
        self._check_alive()

    def wait(self, waiters: list[_Waiter], timeout_ms: int) -> None:
        """Until `release` is called with that list, or the time is up."""
        self._check_alive()
        waiters.append(waiter := _Waiter(getcurrent(), self.process))
        self._wake(waiter, self.process, timeout_ms)
        self._loop.switch()
        waiters.remove(waiter)
        self._check_alive()

    def release(self, waiters: list[_Waiter]) -> None:
        for waiter in waiters:
            self._wake(waiter, waiter.process, 0)

    def wall_ms(self) -> int:
        """By the deployment's clock."""
        return self.now_ms + self.step_ms

    def local_ms(self) -> int:
        """By the clock of the process that is running."""
        return self.wall_ms() + self.process.skew_ms

    def _work(self, call: Callable[[], object]) -> None:
        """A greenlet is dear to make, so each runs one task after another."""
        while True:
            with suppress(Crash):
                call()
            self._idle.append(getcurrent())
            call = self._loop.switch()

    def _wake(self, task: _Task, process: Process, delay_ms: int) -> None:
        heapq.heappush(self._due, (self.now_ms + delay_ms, next(self._order), task, process))

    def _check_alive(self) -> None:
        if self.process.dead or self._stopped or self.now_ms > self.process.ends_ms:
            self.process.dead = True
            raise Crash


class Event:
    """Stands in for a `threading.Event`."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._set = scheduler, False
        self._waiters: list[_Waiter] = []

    def is_set(self) -> bool:
        return self._set

    def set(self) -> None:
        self._set = True
        self._scheduler.release(self._waiters)

    def clear(self) -> None:
        self._set = False

    def wait(self, timeout_s: float = 86_400) -> bool:
        if not self._set:
            self._scheduler.wait(self._waiters, max(round(timeout_s * 1000), 1))
        return self._set


class Thread:
    """Stands in for a `threading.Thread`."""

    def __init__(
        self, scheduler: Scheduler, target: Callable[..., object], args: tuple[object, ...] = (), **_: object
    ) -> None:
        self._scheduler, self._call, self._ended = scheduler, partial(target, *args), Event(scheduler)
        self.join = self._ended.wait

    def start(self) -> None:
        self._scheduler.spawn(self._run, 0, self._scheduler.process)

    def is_alive(self) -> bool:
        return not self._ended.is_set()

    def _run(self) -> None:
        try:
            self._call()
        finally:
            self._ended.set()


class Pool:
    """Stands in for a `ThreadPoolExecutor`. What was submitted runs as the block ends."""

    def __init__(self, scheduler: Scheduler, max_workers: int) -> None:
        self._scheduler = scheduler
        self._calls: list[Callable[[], None]] = []

    def submit(self, call: Callable[[Any], Any], item: object) -> Future[Any]:
        future: Future[Any] = Future()

        def work() -> None:
            try:
                future.set_result(call(item))
            except Exception as error:
                future.set_exception(error)

        self._calls.append(work)
        return future

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scheduler.together(self._calls)


@dataclass(frozen=True)
class Reading:
    """A `Clock`."""

    now_ms: Callable[[], int]


class Time:
    """Stands in for the `time` module."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._readings = scheduler, itertools.count()

    def time_ns(self) -> int:
        return self._scheduler.local_ms() * 1_000_000

    def time(self) -> float:
        return self._scheduler.local_ms() / 1000

    def monotonic_ns(self) -> int:
        """Like the real one, it moves between any two readings."""
        return self._scheduler.now_ms * 1_000_000 + next(self._readings)

    def monotonic(self) -> float:
        return self._scheduler.now_ms / 1000

    def sleep(self, seconds: float) -> None:
        self._scheduler.sleep(round(seconds * 1000))
