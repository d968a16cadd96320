"""Running rounds of checks when they fall due, and spooling their results."""

import logging
import threading
from collections.abc import Callable

import msgspec

from farwatch.checks.engine import Engine
from farwatch.checks.model import MonitorBase
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.errors import BadInput
from farwatch.locations.protocol import Assignment, UploadEntry
from farwatch.probe.observe import DueCheck, observe, spec_for
from farwatch.results.batch import Result
from farwatch_cli.agent.clock import DeploymentClock
from farwatch_cli.agent.own_rechecks import OwnRechecks
from farwatch_cli.agent.schedule import Round, Schedule
from farwatch_cli.agent.uploader import Uploader

log = logging.getLogger(__name__)

_MOST_RUNNING = 4096
"""A round's thread only waits for the engine, which decides what starts first. This bounds their memory."""
_START_WITHIN_S = 600


class Runner:
    def __init__(
        self,
        engine: Engine,
        clock: DeploymentClock,
        schedule: Schedule,
        uploader: Uploader,
        on_results: Callable[[bool], None],
    ) -> None:
        """`on_results` is told whether they hold news."""
        self._engine = engine
        self._clock = clock
        self._schedule = schedule
        self._uploader = uploader
        self._on_results = on_results
        self._lock = threading.Lock()
        self._waiting: list[Round] = []
        self._running: list[threading.Thread] = []
        self._failing: set[str] = set()
        self._unreadable: set[str] = set()
        self._own_rechecks = OwnRechecks(uploader)

    def add(self, extra: Round) -> None:
        with self._lock:
            self._waiting.append(extra)

    def forget_all_but(self, monitors: set[str]) -> None:
        self._failing &= monitors
        self._unreadable &= monitors
        self._own_rechecks.forget_all_but(monitors)

    def step(self) -> float:
        """Start what is due. Returns the seconds to the next whole one, at which slots fall."""
        now_ms = self._clock.now_ms()
        self._running = [thread for thread in self._running if thread.is_alive()]
        with self._lock:
            rounds = [due for due in self._waiting + self._schedule.due(now_ms) if now_ms <= due.expires_ms]
            self._waiting = []
            for due in rounds:
                if due.slot_ms > now_ms or len(self._running) >= _MOST_RUNNING:
                    self._waiting.append(due)
                    continue
                self._running.append(threading.Thread(target=self._run, args=(due,), daemon=True))
                self._running[-1].start()
            sooner_ms = [due.slot_ms - now_ms for due in self._waiting if due.slot_ms > now_ms]
        return min([1000 - self._clock.now_ms() % 1000, *sooner_ms]) / 1000

    def wait(self, timeout_s: float) -> None:
        """For the checks in progress, each round in turn."""
        for thread in self._running:
            thread.join(timeout_s)

    def _run(self, due: Round) -> None:
        assignments = (
            due.assignments if due.own_recheck_after is None else self._own_rechecks.still_wanted(due)
        )
        if not assignments:
            return
        began_ms = self._clock.now_ms()
        by_check = {(each.task.monitor, each.task.sub_check, each.task.recheck): each for each in assignments}
        # Parsed for each round: that adds little to a check, and a parsed monitor is far larger.
        checks = [DueCheck(each.task, self._spec(each), due.slot_ms) for each in assignments]
        spool = self._uploader.results if checks[0].task.recheck is None else self._uploader.answers
        start_within_s = min((due.expires_ms - began_ms) / 1000, _START_WITHIN_S)
        for results, news, _ in observe(self._engine, self._clock, checks, self._failing, start_within_s):
            if not results:
                continue
            now_ms = self._clock.now_ms()
            checked = [by_check[result.monitor, result.sub_check, result.recheck] for result in results]
            for result in results:
                # The engine reads the machine's clock, which may have jumped since the round began.
                result.outcome.started_ms = min(
                    max(result.outcome.started_ms, began_ms), max(now_ms, began_ms)
                )
                (self._remember if due.own_recheck_after is None else self._own_rechecks.note_recheck)(result)
            for recheck in self._own_rechecks.next_rounds(checked, now_ms):
                self.add(recheck)
            if due.own_recheck_after is not None:
                continue
            entries = (
                UploadEntry(each.ticket, result) for each, result in zip(checked, results, strict=True)
            )
            spool.append([msgspec.msgpack.encode(entry) for entry in entries], now_ms)
            if due.prompt:
                self._uploader.hurry()
            self._on_results(news)

    def _spec(self, assignment: Assignment) -> MonitorBase | None:
        task = assignment.task
        try:
            return spec_for(task, MONITOR_TYPES.parse(msgspec.json.decode(assignment.check) | task.settings))
        except (BadInput, msgspec.DecodeError) as error:
            if task.monitor not in self._unreadable:
                self._unreadable.add(task.monitor)
                log.error("monitor %s cannot be read; is this agent out of date? %s", task.monitor, error)
            return None

    def _remember(self, result: Result) -> None:
        if result.sub_check:
            return
        down = result.outcome.status == "down"
        if result.recheck is None:
            self._own_rechecks.note_scheduled(
                result, new_failure=down and result.monitor not in self._failing
            )
        (self._failing.add if down else self._failing.discard)(result.monitor)
