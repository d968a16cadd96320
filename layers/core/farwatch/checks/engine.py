"""Runs checks on one event loop in a thread of its own, for any number of callers.

A check waits for its first lookup, for a turn at its address, and then for room and CPU. Its clock starts
only after that, so no wait of ours is reported as the target's time.
"""

import asyncio
import math
import resource
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Self

from farwatch.checks import blame, self_test
from farwatch.checks.address_pace import AddressPace
from farwatch.checks.batch import CheckJob, CheckRun, Priority, first_question
from farwatch.checks.curl import Curl
from farwatch.checks.endpoints import is_address
from farwatch.checks.failure import Failure, Unobserved
from farwatch.checks.guard import Guard
from farwatch.checks.lookups import Lookup, Lookups, Question
from farwatch.checks.model import MonitorBase
from farwatch.checks.pacer import Pacer, hold_full_collections
from farwatch.checks.queues import WaitingChecks
from farwatch.checks.session import CheckSession
from farwatch.checks.stalls import Stalls
from farwatch.checks.trust import trust_store
from farwatch.checks.types import check_for
from farwatch.fields.network import NetworkSettings
from farwatch.results.outcome import Outcome

_MAX_IN_FLIGHT = 4000
_SPARE_DESCRIPTORS = 128
_OVERRUN_S = 10.0
"""How long past its deadline a check is left before it counts as our own fault."""
_WATCH_EVERY_S = 1.0
_SWEEPS_PER_COLLECTION = 60
"""An engine that is never idle must still let garbage be collected."""
_JOBS_PER_TURN = 20
_DISPLACE_AFTER_S = 1.0
_MAX_HANGING = 100_000
_LATE = Unobserved("overloaded", "this location was too busy to start the check in time")


class Engine:
    def __init__(self, settings: NetworkSettings, cpu_share: float = 1.0) -> None:
        """`cpu_share` is the part of one core that this process can count on."""
        self.settings = settings
        self._guard = Guard(settings.allow_net)
        self._arrived: deque[CheckRun] = deque()
        self._jobs: set[CheckJob] = set()
        """Those without an outcome, wherever they are."""
        self._queues = WaitingChecks()
        self._in_flight: dict[CheckJob, asyncio.Task[None]] = {}
        self._displaceable: dict[CheckJob, None] = {}
        """Oldest first."""
        self._hanging: set[int] = set()
        self._other_tasks: set[asyncio.Task[None]] = set()
        """The loop itself keeps only weak references to tasks."""
        self._watching = self._waiting = self._closed = False
        self._displace_timer: asyncio.TimerHandle | None = None
        # Racing IPv6 against IPv4 takes two descriptors.
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._capacity = max(4, min(_MAX_IN_FLIGHT, (descriptors - _SPARE_DESCRIPTORS) * 4 // 9))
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
        start_within_s: float = math.inf,
    ) -> CheckRun:
        """Rechecks start first, and background work last. A check that cannot start in time is `unknown`.

        With a limit, a scheduled check must also start before its monitor's next one is due.
        """
        for kind in {monitor.type for monitor in monitors}:
            check_for(kind)  # Imports now, rather than in the middle of other checks' timings.
        self._opened.result()
        priority: Priority = "recheck" if recheck else "background" if background else "scheduled"
        run = CheckRun(monitors, priority, self._loop.time(), start_within_s)
        if monitors:
            run.ipv6 = self_test.has_ipv6()
            self._loop.call_soon_threadsafe(self._arrive, run)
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
        self._stalls = Stalls()
        self._self_test = self_test.SelfTest(self.settings, self._stalls)
        self._lookups = Lookups(self.settings.resolver, self._self_test, self._stalls, self._capacity // 4)
        self._addresses = AddressPace(self._queue)
        self._curl = Curl(trust_store(self.settings.ca_file))
        self._pacer = Pacer(cpu_share)

    async def _close(self) -> None:
        """Every check that has no outcome yet ends as unknown, so that no caller waits for ever."""
        while self._arrived:
            self._next_job()
        self._closed = True
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        for job in list(self._jobs):
            self._finish(job, blame.STOPPED.outcome(0))
        hold_full_collections(False)
        if not self._opened.exception():
            self._curl.close()

    def _arrive(self, run: CheckRun) -> None:
        run.resolver = self._lookups.shared_resolver()
        if not self._arrived:
            self._loop.call_soon(self._prepare_some)
        (self._arrived.appendleft if run.priority == "recheck" else self._arrived.append)(run)
        if not self._watching:
            self._watch(0)

    def _prepare_some(self) -> None:
        """A few in each turn of the loop, as other checks are being timed."""
        for _ in range(_JOBS_PER_TURN):
            if self._arrived:
                self._prepare(*self._next_job())
        if self._arrived:
            self._loop.call_soon(self._prepare_some)

    def _next_job(self) -> tuple[CheckJob, Question | None]:
        run = self._arrived[0]
        index, monitor = run.taken, run.monitors[run.taken]
        run.taken += 1
        if run.taken == len(run.monitors):
            self._arrived.popleft()
        session = CheckSession(
            self.settings,
            self._guard,
            self._lookups,
            run.resolver,
            self._curl,
            run.ipv6,
            self._loop.time,
            run.priority == "recheck",
            {},
        )
        due = run.submitted + (0 if session.recheck else monitor.interval)
        start_by = run.submitted + run.start_within_s
        if run.priority == "scheduled" and start_by < math.inf:
            start_by = min(start_by, due)
        question = first_question(monitor)
        identity = hash((monitor.name, monitor.type, question))
        job = CheckJob(run, index, monitor, session, due, start_by, identity, identity in self._hanging)
        self._jobs.add(job)
        return job, question

    def _prepare(self, job: CheckJob, question: Question | None) -> None:
        if not question:
            self._queue(job)
        elif not question.record and is_address(question.name):
            self._addresses.add(job, question.name)
        elif lookup := job.session.kept(question):
            self._looked_up(job, question, lookup)
        elif waiting := job.run.looking_up.get((question, job.monitor.timeout)):
            waiting.append(job)
        else:
            job.run.looking_up[question, job.monitor.timeout] = [job]
            task = self._loop.create_task(self._look_up(job, question))
            self._other_tasks.add(task)
            task.add_done_callback(self._other_tasks.discard)

    async def _look_up(self, first: CheckJob, question: Question) -> None:
        timeout_s = first.monitor.timeout
        try:
            give_up_at = first.run.submitted + first.run.start_within_s
            lookup = await first.session.look_up(question, timeout_s, first.due, give_up_at)
        except Exception as error:
            lookup = Lookup(failure=blame.our_fault(error, first.monitor.type))
        for job in first.run.looking_up.pop((question, timeout_s)):
            self._looked_up(job, question, lookup)

    def _looked_up(self, job: CheckJob, question: Question, lookup: Lookup) -> None:
        job.session.known[question], job.lookup_s = lookup, lookup.took_s
        if lookup.addresses:
            self._addresses.add(job, min(lookup.addresses))
        else:
            job.start_by = math.inf  # The lookup was the whole check: it only remains to report it.
            self._queue(job)

    def _queue(self, job: CheckJob) -> None:
        self._queues.add(job)
        self._start_some()

    def _resume(self) -> None:
        self._waiting = False
        self._start_some()

    def _start_some(self) -> None:
        if self._waiting or self._closed:
            return
        now = self._loop.time()
        while job := self._queues.take(len(self._in_flight) / self._capacity):
            if now > job.start_by:
                self._finish(job, _LATE.outcome(0))
                continue
            cost_s = job.monitor.cpu_cost_s
            job.started = now
            self._in_flight[job] = self._loop.create_task(self._check(job, cost_s))
            if wait_s := self._pacer.admit(cost_s, now):
                self._waiting = True
                self._loop.call_later(wait_s, self._resume)
                return
        if self._queues.has_healthy():
            self._displace(now)

    def _displace(self, now: float) -> None:
        """With no room left, the oldest check that can be repeated stops, and waits with those that hang."""
        if self._displace_timer:
            self._displace_timer.cancel()
        if oldest := next(iter(self._displaceable), None):
            if now < oldest.started + _DISPLACE_AFTER_S:
                self._displace_timer = self._loop.call_at(
                    oldest.started + _DISPLACE_AFTER_S, self._start_some
                )
            elif not oldest.displaced:
                oldest.displaced = True
                self._in_flight[oldest].cancel()

    def _watch(self, sweeps: int) -> None:
        """Repeats while there is work. One sweep for overruns is cheaper than a timer for every check."""
        if self._closed:
            return
        now = self._loop.time()
        for job, task in self._in_flight.items():
            if now >= job.started + job.monitor.timeout + _OVERRUN_S:
                task.cancel()
        for job in self._queues.take_late(now):
            self._finish(job, _LATE.outcome(0))
        self._addresses.forget_idle()
        self._watching = bool(self._jobs or self._arrived)
        hold_full_collections(self._watching and sweeps % _SWEEPS_PER_COLLECTION < _SWEEPS_PER_COLLECTION - 1)
        if self._watching:
            self._loop.call_later(_WATCH_EVERY_S, self._watch, sweeps + 1)

    async def _check(self, job: CheckJob, cost_s: float) -> None:
        repeatable = job.monitor.repeatable
        if repeatable and not job.hangs:
            self._displaceable[job] = None
        mark = self._stalls.begin()
        job.started, started_ms = self._loop.time(), time.time_ns() // 1_000_000
        seen = await blame.attempt(job)
        stall, took_s = self._stalls.end(mark), self._loop.time() - job.started
        self._pacer.finished(cost_s)
        task = self._in_flight.pop(job)
        self._displaceable.pop(job, None)
        if job.displaced and seen is blame.STOPPED:
            job.displaced, job.hangs = False, True
            self._remember(job, hangs=True)
            self._queue(job)
            return
        self._start_some()
        if not stall.freezes:
            self._remember(job, hangs=took_s > job.monitor.timeout / 2)
            if isinstance(seen, Failure):
                self._other_tasks.add(task)
                try:
                    seen = await blame.after_self_test(seen, self._self_test, proxied=job.session.proxied)
                except Exception as error:
                    seen = blame.our_fault(error, job.monitor.type)
                finally:
                    self._other_tasks.remove(task)
        outcome = blame.judge(
            job, seen.outcome(round(took_s * 1e6)) if isinstance(seen, Failure) else seen, stall
        )
        starved = outcome.error == "stalled" and not stall.freezes
        if starved and repeatable and not job.repeated and self._loop.time() < job.start_by:
            job.repeated, job.session.lost_s = True, 0
            self._queue(job)
        else:
            self._finish(job, outcome, started_ms)

    def _remember(self, job: CheckJob, *, hangs: bool) -> None:
        if len(self._hanging) >= _MAX_HANGING:
            self._hanging.clear()
        (self._hanging.add if hangs else self._hanging.discard)(job.identity)

    def _finish(self, job: CheckJob, outcome: Outcome, started_ms: int | None = None) -> None:
        run = job.run
        self._jobs.remove(job)
        outcome.started_ms = started_ms or time.time_ns() // 1_000_000
        if outcome.diagnosis and outcome.diagnosis.body:
            outcome.diagnosis.body = run.allot(outcome.diagnosis.body)
        run.finished.append((job.index, outcome))
        run.unfinished -= 1
        if not run.unfinished:
            run.resolver.close()
            run.done.set()
