"""Checks that someone asks for: of a saved monitor, now, and of one that is not saved yet."""

from typing import TYPE_CHECKING

from farwatch.backends import Backend
from farwatch.checks.model import MonitorBase
from farwatch.fields.errors import BadInput
from farwatch.fields.times import MINUTE_MS
from farwatch.monitors.dispatch import check_now
from farwatch.monitors.lifecycle import get_monitor
from farwatch.results.outcome import Outcome
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.throttle import Rate, occupy, throttle

if TYPE_CHECKING:
    from farwatch.checks.engine import Engine

TRIAL_TIMEOUT_S = 15
"""With the wait to start, and the engine's allowance for an overrun, this fits the API's 30 s."""

_TRIAL_STARTS_WITHIN_S = 3
_TRIALS = Rate("tests of unsaved monitors", 20, MINUTE_MS)
_CHECKS = Rate("checks asked for", 60, MINUTE_MS)
"""Such work expires after a minute, so this bounds how much of it can be waiting."""
_CHECKS_AT_ONCE = 20
"""A healthy result writes nothing that could free its place, so each is held for the monitor's timeout."""
_TRIALS_AT_ONCE = 3
"""Each holds one of the API's workers, which every workspace shares."""
_LONGEST_REQUEST_MS = 30_000


def ask_for_check(backend: Backend, actor: Actor, monitor_id: str, sub_check: str | None = None) -> None:
    actor.require(Permission.MONITORS)
    monitor = get_monitor(backend, actor, monitor_id).value
    for_ms = round(monitor.timeout_s * 1000)
    release = occupy(backend, actor.workspace, "checks running at once", _CHECKS_AT_ONCE, for_ms)
    try:
        throttle(backend, actor.workspace, _CHECKS)
        check_now(backend, monitor, sub_check)
    except BadInput:
        release()
        raise


def try_monitor(backend: Backend, actor: Actor, engine: "Engine", spec: MonitorBase) -> tuple[Outcome, float]:
    """Once, from this process, recording nothing. Also returns the timeout that it had."""
    actor.require(Permission.MONITORS)
    if spec.self_reporting:
        raise BadInput("a heartbeat has nothing to test: save it, and send it a ping")
    capped = spec.model_copy(update={"timeout": min(spec.timeout, TRIAL_TIMEOUT_S)})
    release = occupy(backend, actor.workspace, "tests running at once", _TRIALS_AT_ONCE, _LONGEST_REQUEST_MS)
    try:
        throttle(backend, actor.workspace, _TRIALS)
        return engine.submit([capped], start_within_s=_TRIAL_STARTS_WITHIN_S).outcomes()[0], capped.timeout
    finally:
        release()
