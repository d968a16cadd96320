"""Promises 1 and 2, for heartbeats: a page needs a job that failed, or was late while we were listening."""

from simulation.account import Account, Change, Story, Violation
from simulation.promises.truth import CLOCKS_DIFFER_MS
from simulation.scenario import JOB, Episode

_IN_FLIGHT_MS = 150_000
"""A sweep may decide, and then stall for as long as it is allowed to run."""
_NOTICED_HALT_MS = 4 * 60_000
"""On AWS only the sweeper's own absence shows that no one was listening, so a shorter halt may not show."""


def judge_heartbeat(account: Account, story: Story, change: Change) -> None:
    """At the instant that it is written."""
    opening = change.type == "monitor.down"
    if opening == bool(story.open_incident):
        account.violate(4, f"{change.type} for {story.name} is a repeat")
    elif not opening:
        if not any(ping.signal == "success" for ping in story.pings):
            account.violate(1, f"{story.name} recovered, and its job has not succeeded")
    else:
        lag_ms = _IN_FLIGHT_MS if account.scenario.rates else CLOCKS_DIFFER_MS
        if not any(
            _at_fault(account, story, at_ms) for at_ms in range(change.at_ms, change.at_ms - lag_ms, -1000)
        ):
            account.violate(
                2, f"{story.name} is paged, and its job was not late while Farwatch was listening"
            )


def _apparent_ms(account: Account, halt: Episode) -> int:
    """Its length by the clock. A step back between the sweeps before and after it hides that much of it."""
    step = account.scenario.step
    between = halt.start_ms - _IN_FLIGHT_MS < step.at_ms < halt.end_ms + _IN_FLIGHT_MS
    return halt.end_ms - halt.start_ms + min(step.by_ms, 0) * between


def _at_fault(account: Account, story: Story, at_ms: int) -> bool:
    job, due_ms, failed, started = account.scenario.jobs[story.name], None, False, False
    for ping in (ping for ping in story.pings if ping.at_ms <= at_ms):
        halt = account.scenario.during("halt", "everything", ping.at_ms)
        if halt and _apparent_ms(account, halt) >= _NOTICED_HALT_MS:
            due_ms = due_ms and max(due_ms, halt.end_ms + job.grace_ms)
        elif ping.signal == "fail":
            failed = True
        elif ping.signal == "start":
            # One that was not acknowledged may have been recorded all the same.
            if not started:
                due_ms = min(due_ms or ping.at_ms + job.grace_ms, ping.at_ms + job.grace_ms)
            started = True
        elif ping.acknowledged or due_ms is None:
            due_ms, failed, started = ping.at_ms + job.period_ms + job.grace_ms, False, False
    return failed or (due_ms is not None and at_ms + CLOCKS_DIFFER_MS >= due_ms)


def unsettled(account: Account, story: Story) -> Violation | None:
    """Once all is calm. A job that has never got through is not known to be down."""
    failing = account.scenario.targets[story.settings[-1].url].status(JOB, account.scenario.calm_ms) == "down"
    if story.open_incident and not failing:
        return Violation(1, f"{story.name} succeeds, and its incident is still open")
    if failing and not story.open_incident and any(ping.acknowledged for ping in story.pings):
        return Violation(1, f"{story.name} fails, and has no incident")
    return None
