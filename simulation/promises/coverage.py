"""Promise 10, for the past: every due check ran or is a gap, and the SLA report is what the targets did."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from farwatch.fields.spans import Span, clip, length_ms, split, union
from farwatch.fields.times import MINUTE_MS
from simulation.account import Account, Setting, Story, Violation, clock_of
from simulation.promises import truth
from simulation.promises.history import SAVE_TAKES_MS, may_be_in_a_pause
from simulation.scenario import AGENT

_LATE_MS = 6000
"""Two functions' clocks may differ by 4 s."""
_AGENT_LATE_MS = 15_000
_ROTA_MS = 2 * MINUTE_MS
"""Whose turn it is has been decided this far ahead."""
_REDELIVERED_MS = 130_000
"""After a drain crashes, a dead location's last batch can come this late, and counts as completed work."""
_IN_FLIGHT_MS = 2 * MINUTE_MS
"""The wait for a check that may still be running is in no account."""
_VOTE_AFTER_MAINTENANCE_MS = 3 * MINUTE_MS
_ACCOUNTS = ("up_s", "downtime_s", "unobserved_s", "maintenance_s", "paused_s")


def skipped(account: Account, story: Story) -> Iterator[Violation]:
    """With no fault in the way, each location checks once in every interval, at any second."""
    for setting, until_ms in story.periods:
        until_ms = min(until_ms, account.scheduler.now_ms)
        for start_ms, end_ms in truth.untroubled(account, setting, until_ms, truth.CHECKS_RESUME_MS):
            if setting.rotates and AGENT in setting.locations:
                start_ms += _ROTA_MS
            if setting.rotates and len(truth.able(account, setting, start_ms)) < len(setting.locations):
                start_ms += truth.round_ms(setting) + _ROTA_MS  # A dead location must first miss its turn.
                start_ms += _REDELIVERED_MS * bool(account.scenario.rates)
            yield from _gaps(account, story, setting, start_ms, end_ms)


def stopped(account: Account, story: Story) -> Violation | None:
    """Once all is calm, the checks have resumed."""
    now_ms, setting = account.scheduler.now_ms, story.settings[-1]
    start_ms = max(now_ms - setting.interval_s * 1000 - 2 * _AGENT_LATE_MS, setting.at_ms)
    return next(_gaps(account, story, setting, start_ms, now_ms), None) if setting.active else None


def _gaps(
    account: Account, story: Story, setting: Setting, start_ms: int, end_ms: int
) -> Iterator[Violation]:
    able = truth.able(account, setting, end_ms)
    teams = [setting.locations] if setting.rotates and able else [(name,) for name in able]
    for team in teams:
        times_ms = [
            look.at_ms
            for look in story.looks
            if look.location in team and not look.recheck and start_ms <= look.at_ms <= end_ms
        ]
        longest_ms = setting.interval_s * 1000 + (_AGENT_LATE_MS if AGENT in team else _LATE_MS)
        longest_ms += max(account.tick_delay_ms - MINUTE_MS, 0)  # Such a tick makes a check late.
        for before_ms, after_ms in pairwise([start_ms, *times_ms, end_ms]):
            if after_ms - before_ms > longest_ms:
                when = f"from {clock_of(before_ms)} to {clock_of(after_ms)}"
                yield Violation(10, f"{' or '.join(team)} made no check of {story.name} {when}")


def misreported(account: Account, story: Story, line: dict[str, Any] | None) -> Iterator[Violation]:
    """Once nothing is in flight. `line` is the monitor's in the SLA report."""
    if not line:
        yield Violation(10, f"{story.name} is missing from the SLA report")
        return
    spent = {name: round(line[name] * 1000) for name in _ACCOUNTS}
    counted_ms, down_ms = spent["up_s"] + spent["downtime_s"], spent["downtime_s"]
    what, slack_ms = f"the SLA report gives {story.name}", _LATE_MS * len(story.settings)
    observed = _observed(account, story)
    if story.name not in account.scenario.jobs and counted_ms > length_ms(observed):
        yield Violation(10, f"{what} {counted_ms} ms up or down, and checks cover {length_ms(observed)}")
    if spent["up_s"] and not any(look.passed for look in story.looks) and not _has_succeeded(story):
        yield Violation(10, f"{what} {spent['up_s']} ms up, and no check of it ever passed")
    if account.scenario.step.by_ms:
        return  # The report is by the stepped clock, and the rest of the account is in true time.
    deleted_ms = story.settings[-1].at_ms if story.settings[-1].deleted else None
    life_ms = (deleted_ms or account.scheduler.now_ms) - story.settings[0].at_ms
    if abs(life_ms - sum(spent.values())) > _IN_FLIGHT_MS:
        yield Violation(10, f"{what} {sum(spent.values())} ms in all, of {life_ms}: a gap is not shown")
    stall_ms = SAVE_TAKES_MS * ("stall" in account.scenario.rates)  # A pause is dated before it is written.
    stopped_spans = ((setting.at_ms - stall_ms, end) for setting, end in story.periods if not setting.active)
    excused = union([*story.maintenance, *stopped_spans])
    least_ms = length_ms(split(split(_surely_down(account, story), observed)[0], excused)[1])
    if down_ms < least_ms - slack_ms:
        yield Violation(10, f"{what} {down_ms} ms of downtime, and it was seen down for at least {least_ms}")
    if story.name in account.scenario.jobs:
        return
    if down_ms > (most_ms := length_ms(split(_maybe_down(account, story), observed)[0])) + slack_ms:
        yield Violation(2, f"{what} {down_ms} ms of downtime, and it was down for at most {most_ms}")
    kept = union(
        (slot_ms, slot_ms + story.settings[-1].interval_s * 1000)
        for (location, slot_ms), results in story.acknowledged.items()
        if any(result.outcome.status in ("up", "degraded") for result in results)
        # History keeps one result for a slot that was checked twice, and that may be the failure.
        and all(result.outcome.status != "down" for result in story.offered[location, slot_ms])
        and not may_be_in_a_pause(story, (location, slot_ms))
    )
    if counted_ms < (kept_ms := length_ms(split(kept, excused)[1])) - slack_ms:
        yield Violation(3, f"{what} {counted_ms} ms up or down, and its passing checks cover {kept_ms}")


def _has_succeeded(story: Story) -> bool:
    return any(ping.signal == "success" for ping in story.pings)


def _observed(account: Account, story: Story) -> list[Span]:
    """A check that saw its target stands for one interval from when it was due."""
    if story.name in account.scenario.jobs:
        first_ms = min((ping.at_ms for ping in story.pings if ping.acknowledged), default=None)
        return [(first_ms, account.scheduler.now_ms)] if first_ms else []
    interval_ms = story.settings[-1].interval_s * 1000
    seen = (look for look in story.looks if look.asked_ms and not look.recheck and look.status != "unknown")
    return union((look.asked_ms, look.asked_ms + interval_ms) for look in seen)


def _surely_down(account: Account, story: Story) -> list[Span]:
    """In each outage, from when it must have been confirmed."""
    spans = [(known_ms, end_ms) for (_, end_ms), known_ms in truth.known(account, story, truth.failing)]
    # No vote is held during maintenance, and an outage may end before the one that follows it.
    unvoted = union((start_ms, end_ms + _VOTE_AFTER_MAINTENANCE_MS) for start_ms, end_ms in story.maintenance)
    spans = split(union([*spans, *_seen_while_cut_off(account, story)]), unvoted)[1]
    return clip(spans, 0, account.ticked_until_ms)


def _seen_while_cut_off(account: Account, story: Story) -> Iterator[Span]:
    """An agent that is a monitor's only location, and fails it three times in a row, has seen an outage."""
    scenario = account.scenario
    cuts = [each for each in scenario.episodes if each.subject == AGENT]
    if len(story.settings) > 1 or story.settings[0].locations != (AGENT,) or len(cuts) != 1:
        return
    if cuts[0].trouble == "unreachable" and not clip(scenario.troubles(()), 0, scenario.calm_ms + 1):
        looks = [look for look in story.looks if cuts[0].start_ms <= look.at_ms < cuts[0].end_ms]
        for run in zip(looks, looks[1:], looks[2:], strict=False):
            if all(look.status == "down" and not look.recheck for look in run):
                yield run[0].at_ms, run[-1].at_ms


def _maybe_down(account: Account, story: Story) -> list[Span]:
    """From any location's failure until its end must have been confirmed."""
    spans = []
    for setting, until_ms in story.periods:
        target = account.scenario.targets[setting.url]
        troubles = union((a, b + truth.SETTLES_MS) for a, b in account.scenario.troubles(setting.locations))
        notice_ms = truth.notice_ms(account, story, setting)
        for start_ms, end_ms in target.spans(setting.locations, lambda found: "down" in found):
            if start_ms < until_ms + _IN_FLIGHT_MS:
                end_ms += truth.flapping_ms(story)
                for first_ms, last_ms in troubles:
                    end_ms = max(end_ms, last_ms) if first_ms <= end_ms + notice_ms else end_ms
                spans.append((start_ms - _LATE_MS - _IN_FLIGHT_MS * bool(troubles[1:]), end_ms + notice_ms))
        if any("unknown" in looks.values() for looks in target.looks) and spans:
            spans.append((spans[-1][0], account.scheduler.now_ms))  # No one could see a recovery.
    return union(spans)
