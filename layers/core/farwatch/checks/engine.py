"""Runs checks on one event loop in a thread of its own, for any number of callers."""

import asyncio
import logging
import math
import resource
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Self

from farwatch.checks import self_test
from farwatch.checks.curl import Curl
from farwatch.checks.failure import OUR_ERRNOS, Failure, Unobserved
from farwatch.checks.guard import Guard
from farwatch.checks.pacer import Pacer, hold_full_collections, nominal_cost_s
from farwatch.checks.registry import check_for
from farwatch.checks.resolver import Resolver
from farwatch.checks.session import Session
from farwatch.checks.trust import trust_store
from farwatch.model.monitor import MonitorBase
from farwatch.model.network import NetworkSettings
from farwatch.model.outcome import Outcome

log = logging.getLogger(__name__)

_MAX_IN_FLIGHT = 4000
_SPARE_DESCRIPTORS = 128
_OVERRUN_S = 5.0
"""How long past its deadline a check is left before it counts as our own fault."""
_WATCH_EVERY_S = 1.0
_SWEEPS_PER_COLLECTION = 60
"""An engine that is never idle must still let garbage be collected."""
_BODY_BYTES = 8 * 1024 * 1024
"""A batch's diagnoses share this much body equally, and as much again goes to those that fail first."""


class Run:
    """A batch of checks in progress."""

    session: Session

    def __init__(self, monitors: Sequence[MonitorBase], start_by: float) -> None:
        self.monitors = monitors
        self.start_by = start_by
        self.started = 0
        self.unfinished = len(monitors)
        self.finished: deque[tuple[int, Outcome]] = deque()
        self.done = threading.Event()
        self._spare_body_bytes = _BODY_BYTES

    def allot(self, body: bytes) -> bytes:
        """As much of a diagnosis's body as this batch has room for."""
        share = _BODY_BYTES // len(self.monitors)
        body = body[: share + self._spare_body_bytes]
        self._spare_body_bytes -= max(0, len(body) - share)
        return body

    def progress(self, every_s: float) -> Iterator[list[tuple[int, Outcome]]]:
        """Yield the (index, outcome) pairs that are new, every so often and when the last check ends."""
        while True:
            done = self.done.wait(every_s)
            yield [self.finished.popleft() for _ in range(len(self.finished))]
            if done:
                return

    def outcomes(self) -> list[Outcome]:
        """Wait for them all, in the order of the monitors."""
        self.done.wait()
        return [outcome for _, outcome in sorted(self.finished, key=lambda pair: pair[0])]


class Engine:
    def __init__(self, settings: NetworkSettings, cpu_share: float = 1.0) -> None:
        """`cpu_share` is the part of one core that this process can count on."""
        self.settings = settings
        self._guard = Guard(settings.allow_net)
        self._self_test = self_test.SelfTest(settings)
        self._scheduled: deque[Run] = deque()
        self._urgent: deque[Run] = deque()
        self._background: deque[Run] = deque()
        self._in_flight: dict[asyncio.Task[None] | None, float] = {}
        """With the time at which each one has overrun."""
        self._watching = False
        # Racing IPv6 against IPv4 takes two descriptors.
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._capacity = max(4, min(_MAX_IN_FLIGHT, (descriptors - _SPARE_DESCRIPTORS) // 2))
        self._waiting = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="engine", daemon=True)
        self._thread.start()
        # Not awaited yet: the trust store is parsed while the caller gets its monitors ready.
        self._opened = asyncio.run_coroutine_threadsafe(self._open(cpu_share), self._loop)

    def submit(
        self,
        monitors: Sequence[MonitorBase],
        *,
        recheck: bool = False,
        background: bool = False,
        start_within_s: float = float("inf"),
    ) -> Run:
        """Rechecks start first, and background work last. A check that cannot start in time is `unknown`."""
        for kind in {monitor.type for monitor in monitors}:
            check_for(kind)  # Imports now, rather than in the middle of other checks' timings.
        self._opened.result()
        run = Run(monitors, self._loop.time() + start_within_s)
        if monitors:
            lane = self._urgent if recheck else self._background if background else self._scheduled
            self._loop.call_soon_threadsafe(self._enqueue, run, lane, self_test.has_ipv6())
        else:
            run.done.set()
        return run

    def close(self) -> None:
        self._opened.exception()  # Waits for it.
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _open(self, cpu_share: float) -> None:
        self._curl = Curl(trust_store(self.settings.ca_file))
        self._pacer = Pacer(cpu_share)

    async def _close(self) -> None:
        """Every check that has no outcome yet ends as unknown, so that no caller waits for ever."""
        for run in (*self._urgent, *self._scheduled, *self._background):
            run.start_by = -math.inf
        self._capacity = sys.maxsize
        self._start_some()
        await asyncio.sleep(0)  # A task that is cancelled before its first step could record nothing.
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        hold_full_collections(False)
        if not self._opened.exception():
            self._curl.close()

    def _enqueue(self, run: Run, lane: deque[Run], ipv6: bool) -> None:
        recheck = lane is self._urgent
        resolver = Resolver(self.settings.resolver)
        run.session = Session(
            self.settings, self._guard, resolver, self._curl, ipv6, self._loop.time, recheck
        )
        lane.append(run)
        if not self._waiting:
            self._start_some()

    def _next_lane(self) -> deque[Run] | None:
        """Background work leaves three quarters of the room free for what may come."""
        spare = len(self._in_flight) < self._capacity // 4
        return self._urgent or self._scheduled or (self._background if spare else None)

    def _start_some(self) -> None:
        self._waiting = False
        now = self._loop.time()
        if not self._watching:
            self._watch(0)
        while (runs := self._next_lane()) and len(self._in_flight) < self._capacity:
            run = runs[0]
            index = run.started
            run.started += 1
            if run.started == len(run.monitors):
                runs.popleft()
            if now > run.start_by:
                late = Unobserved("overloaded", "this location was too busy to start the check in time")
                self._finish(run, index, late.outcome(0), time.time_ns())
                continue
            monitor = run.monitors[index]
            cost_s = nominal_cost_s(monitor)
            task = self._loop.create_task(self._check(run, index, cost_s))
            self._in_flight[task] = now + monitor.timeout + _OVERRUN_S
            if wait_s := self._pacer.admit(cost_s, now):
                self._waiting = True
                self._loop.call_later(wait_s, self._start_some)
                return

    def _watch(self, sweeps: int) -> None:
        """Repeats while there is work. One sweep for overruns is cheaper than a timer for every check."""
        now = self._loop.time()
        for task, overrun_at in self._in_flight.items():
            if task and now >= overrun_at:
                task.cancel()
        self._watching = bool(self._in_flight or self._scheduled or self._urgent or self._background)
        hold_full_collections(self._watching and sweeps % _SWEEPS_PER_COLLECTION < _SWEEPS_PER_COLLECTION - 1)
        if self._watching:
            self._loop.call_later(_WATCH_EVERY_S, self._watch, sweeps + 1)

    async def _check(self, run: Run, index: int, cost_s: float) -> None:
        started_ns = time.time_ns()
        outcome = await self._observe(run.monitors[index], run.session)
        self._finish(run, index, outcome, started_ns)
        self._pacer.finished(cost_s)
        del self._in_flight[asyncio.current_task()]
        if not self._waiting:
            self._start_some()

    async def _observe(self, monitor: MonitorBase, session: Session) -> Outcome:
        """Whatever happens, the answer is an outcome."""
        began = self._loop.time()
        try:
            try:
                outcome = await check_for(monitor.type)(monitor, session, began + monitor.timeout)
            except Failure as failure:
                return await self._doubted(failure, began)
        except asyncio.CancelledError:
            return Unobserved("probe_error", "the probe stopped before the check had ended").outcome(0)
        except Exception as error:
            if not (isinstance(error, OSError) and error.errno in OUR_ERRNOS):
                log.exception("a %s check raised an exception", monitor.type)
            return Unobserved("probe_error", f"the probe itself failed: {type(error).__name__}").outcome(0)
        limit_s = monitor.degraded_after
        if limit_s and outcome.status == "up" and outcome.timings.total > limit_s * 1e6:
            outcome.status, outcome.error = "degraded", "slow"
            outcome.detail = f"took {outcome.timings.total / 1000:.0f} ms, over {limit_s * 1000:.0f} ms"
        return outcome

    async def _doubted(self, failure: Failure, began: float) -> Outcome:
        outcome = failure.outcome(round((self._loop.time() - began) * 1e6))
        if failure.doubtful and (fault := await self._self_test.fault(began)):
            outcome.status, outcome.blind = "unknown", True
            outcome.detail = f"{outcome.detail} (not counted: this location is blind, as {fault})"
        return outcome

    def _finish(self, run: Run, index: int, outcome: Outcome, started_ns: int) -> None:
        outcome.started_ms = started_ns // 1_000_000
        if outcome.diagnosis and outcome.diagnosis.body:
            outcome.diagnosis.body = run.allot(outcome.diagnosis.body)
        run.finished.append((index, outcome))
        run.unfinished -= 1
        if not run.unfinished:
            run.session.resolver.close()
            run.done.set()
