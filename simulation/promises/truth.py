"""When a monitor must have been known to be down, up or unseen, from its target's script and the faults."""

from collections.abc import Callable, Iterable
from itertools import pairwise

from farwatch.fields.spans import Span, clip, split, union
from farwatch.fields.times import MINUTE_MS
from farwatch.results.outcome import Status
from simulation.account import Account, Setting, Story
from simulation.scenario import AGENT, FOREVER_MS

CHECKS_RESUME_MS = 4 * MINUTE_MS
"""After a fault, a stale location is sent an empty message, answers it, and is given the next minute."""
SETTLES_MS = 8 * MINUTE_MS
"""After a fault: a lost message's return, and then a vote with every round that it may take."""
CLOCKS_DIFFER_MS = 5000
_IN_TRANSIT_MS = 15_000
_UNANSWERED_VOTE_MS = 4 * MINUTE_MS
_AGENT_VOTE_MS = 30_000
_SWEEP_MS = 90_000
_JITTER_MS = 19_000
"""A little under the product's, because a sweep reads the clock some time after it starts."""
_FLAPPING_MS = 10 * MINUTE_MS


def round_ms(setting: Setting) -> int:
    """In which every location has a turn."""
    return setting.interval_s * 1000 * (len(setting.locations) if setting.rotates else 1)


def notice_ms(account: Account, story: Story, setting: Setting) -> int:
    """How long a change of the target may take to be confirmed, with no fault in the way."""
    if job := account.scenario.jobs.get(story.name):
        return job.period_ms + job.grace_ms + _SWEEP_MS
    lost = not account.scenario.lost_locations.isdisjoint(setting.locations)
    waits_ms = _UNANSWERED_VOTE_MS * lost + _AGENT_VOTE_MS * (AGENT in setting.locations)
    return round_ms(setting) + setting.confirm_ms + waits_ms + _IN_TRANSIT_MS


def flapping_ms(story: Story) -> int:
    """How long its latest incident may outlast its recovery."""
    return _FLAPPING_MS * any(change.incident.flapping for change in story.changes)


def untroubled(account: Account, setting: Setting, until_ms: int, aftermath_ms: int) -> list[Span]:
    """The parts of a setting's time that no fault, or what follows from one, can have touched."""
    troubles = account.scenario.troubles(setting.locations)
    touched = union((start_ms, end_ms + aftermath_ms) for start_ms, end_ms in troubles)
    return split(union([(setting.at_ms, until_ms)]), touched)[1] if setting.active else []


def able(account: Account, setting: Setting, at_ms: int) -> list[str]:
    """Its locations that are not dead or blind for good by then."""
    gone = {
        each.subject
        for each in account.scenario.episodes
        if each.start_ms <= at_ms and each.end_ms == FOREVER_MS
    }
    return [location for location in setting.locations if location not in gone]


def known(
    account: Account, story: Story, test: Callable[[set[Status]], bool], *, at_least_ms: int = 0
) -> Iterable[tuple[Span, int]]:
    """Each untroubled span in which its target's statuses pass the test, and when that must be known."""
    for setting, until_ms in story.periods:
        wait_ms = max(notice_ms(account, story, setting), at_least_ms)
        for span in untroubled(account, setting, until_ms, SETTLES_MS):
            passing = account.scenario.targets[setting.url].spans(able(account, setting, span[0]), test)
            for start_ms, end_ms in clip(passing, *span):
                known_ms = start_ms + wait_ms + _extra_time_ms(account, story, start_ms, wait_ms)
                if known_ms < end_ms:
                    yield (start_ms, end_ms), known_ms


def _extra_time_ms(account: Account, story: Story, start_ms: int, wait_ms: int) -> int:
    """What a job is given for a sweep that was off its schedule, in case the clock was stepped."""
    if not (job := account.scenario.jobs.get(story.name)):
        return 0
    since_ms, until_ms = start_ms - job.period_ms, start_ms + wait_ms
    gaps_ms = (
        end - start for start, end in pairwise(account.sweeps_ms) if since_ms < end and start < until_ms
    )
    return max([0, *(gap - MINUTE_MS if abs(gap - MINUTE_MS) < _JITTER_MS else gap for gap in gaps_ms)])


def failing(statuses: set[Status]) -> bool:
    return statuses == {"down"}
