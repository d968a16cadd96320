"""Running checks, and marking results that are urgent. Shared by the regions' probes and the agent."""

import time
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from farwatch.backends.clock import Clock
from farwatch.checks.engine import Engine
from farwatch.checks.failure import Unobserved
from farwatch.checks.model import MonitorBase
from farwatch.checks.tls.model import CertificateSubCheck
from farwatch.checks.types import MONITOR_TYPES
from farwatch.results.batch import Result
from farwatch.results.outcome import Outcome
from farwatch.results.work import Task

FLUSH_EVERY_S = 0.5


class DueCheck(NamedTuple):
    task: Task
    spec: MonitorBase | None
    """None if this location cannot read it."""
    slot_ms: int


class NewResults(NamedTuple):
    results: list[Result]
    """Those that are new."""
    news: bool
    """They are urgent: one of them answers a recheck, or is a new failure or a recovery."""
    done: bool


def spec_for(task: Task, spec: MonitorBase) -> MonitorBase:
    """The monitor itself, or the sub-check of it that the task asks for."""
    if not task.sub_check:
        return spec
    check = MONITOR_TYPES.parse({**task.settings, "name": spec.name, **spec.sub_check(task.sub_check)})
    return CertificateSubCheck.of(spec, check) if task.sub_check == "certificate" else check


def observe(
    engine: Engine, clock: Clock, checks: Sequence[DueCheck], failing: Container[str], start_within_s: float
) -> Iterator[NewResults]:
    """Reports twice a second, and at the end. The checks are all rechecks, or all scheduled."""
    # The engine reads the system's clock, and results are timed by the deployment's.
    now_ms = clock.now_ms()
    offset_ms = now_ms - time.time_ns() // 1_000_000
    if unread := [check for check in checks if not check.spec]:
        outcome = Unobserved("probe_error", "this location cannot read the monitor").outcome(0)
        outcome.started_ms = now_ms
        yield NewResults([_result_of(check, outcome) for check in unread], news=False, done=False)
    runnable = [check for check in checks if check.spec]
    recheck = checks[0].task.recheck is not None
    specs = [check.spec for check in runnable if check.spec]
    run = engine.submit(specs, recheck=recheck, start_within_s=start_within_s)
    for finished in run.progress(FLUSH_EVERY_S):
        for _, outcome in finished:
            outcome.started_ms += offset_ms
        results = [_result_of(runnable[index], outcome) for index, outcome in finished]
        news = any(
            recheck
            or (not result.sub_check and (result.outcome.status == "down") != (result.monitor in failing))
            for result in results
        )
        yield NewResults(results, news, run.done.is_set())


def _result_of(check: DueCheck, outcome: Outcome) -> Result:
    task = check.task
    return Result(
        task.monitor,
        task.workspace,
        task.shard,
        task.revision,
        check.slot_ms,
        outcome,
        task.recheck,
        task.sub_check,
        task.interval_s,
    )
