"""Promise 10, for what people see now: the status in the API and on the status page."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from farwatch.fields.spans import clip
from farwatch.fields.times import MINUTE_MS
from farwatch.results.outcome import Status
from simulation.account import Account, Story, Violation, clock_of
from simulation.promises import truth

_NO_DATA = ("unknown", "pending")
_PAGE_LAG_MS = 100_000
"""A change that raises no event waits for the next sweep."""
_RESULT_TAKES_MS = 90_000
_ON_THE_PAGE = {"pending": {"unknown"}, "down": {"down", "affected"}}


def misshown(account: Account, story: Story, shown: str) -> Iterator[Violation]:
    """At any instant. What must be shown is asked only where no fault can have delayed it."""
    now_ms, what = account.scheduler.now_ms, f"the API shows {story.name} as {shown}"
    if shown == "paused" or not story.settings[-1].active:
        if (shown == "paused") == story.settings[-1].active and now_ms > story.settings[-1].at_ms:
            yield Violation(10, f"{what}, which is not as its owner left it")
        return
    if shown == "up" and not has_passed(account, story):
        yield Violation(10, f"{what}, and no check of its own has passed")
    if shown == "down" and not story.changes and not _has_failed(account, story):
        yield Violation(10, f"{what}, and no check of its own has failed")
    if shown == "up" and story.open_incident and not story.open_incident.flapping:
        yield Violation(10, f"{what}, and its incident is open")
    if shown == "up" and (last_ms := _unchecked_since(account, story)):
        yield Violation(10, f"{what}, and it has not passed since checks stopped at {clock_of(last_ms)}")

    def since(test: Callable[[set[Status]], bool], at_least_ms: int = 0) -> str | None:
        spans = truth.known(account, story, test, at_least_ms=at_least_ms)
        return next((clock_of(start) for (start, end), by_ms in spans if by_ms <= now_ms < end), None)

    if story.name in account.scenario.jobs and not any(ping.acknowledged for ping in story.pings):
        return
    if shown != "down" and (start := since(truth.failing)):
        yield Violation(10, f"{what}, and it has failed everywhere since {start}")
    # A location that is gone for good may have last seen a failure.
    well = ("up", "degraded") if account.scenario.lost_locations else ("up",)
    if shown not in well and (start := since(lambda found: found == {"up"}, truth.flapping_ms(story) * 2)):
        yield Violation(10, f"{what}, and it has passed everywhere since {start}")
    if shown in ("up", "degraded") and (start := since(lambda found: found <= {"unknown"})):
        yield Violation(10, f"{what}, and no location has been able to observe it since {start}")


def _unchecked_since(account: Account, story: Story) -> int | None:
    """When its locations stopped checking monitors of its interval, if it cannot be `up` since then.

    That is while they stay stopped, and for a while after they resume, until a check of its own passes.
    """
    scenario, setting = account.scenario, story.settings[-1]
    if story.name in scenario.jobs or scenario.step.by_ms:
        return None
    if any(episode.trouble == "skewed" for episode in scenario.episodes):
        return None
    alike = (other for other in account.probed if other.settings[-1].interval_s == setting.interval_s)
    looks = (look for other in alike for look in other.looks if look.location in setting.locations)
    times_ms = sorted(look.at_ms for look in looks) or [setting.at_ms]
    patience_ms = 2 * setting.interval_s * 1000 + _RESULT_TAKES_MS + truth.CLOCKS_DIFFER_MS
    now_ms, passed_ms = account.scheduler.now_ms, max((x.at_ms for x in story.looks if x.passed), default=0)
    for stopped_ms, resumed_ms in pairwise([*times_ms, now_ms]):
        if passed_ms <= stopped_ms < resumed_ms - patience_ms and now_ms < resumed_ms + patience_ms:
            return stopped_ms
    return None


def has_passed(account: Account, story: Story) -> bool:
    """A check of the target that it has now."""
    if story.name in account.scenario.jobs:
        return any(ping.signal == "success" for ping in story.pings)
    return any(look.passed and look.url == story.settings[-1].url for look in story.looks)


def _has_failed(account: Account, story: Story) -> bool:
    return story.name in account.scenario.jobs or any(look.status == "down" for look in story.looks)


def unsettled(account: Account, story: Story, shown: str | None, observers: list[str]) -> Violation | None:
    """Once all is calm."""
    setting, scenario = story.settings[-1], account.scenario
    found = {scenario.targets[setting.url].status(location, scenario.calm_ms) for location in observers}
    if not setting.active:
        return None
    if story.name in scenario.jobs and not any(ping.acknowledged for ping in story.pings):
        allowed = {*_NO_DATA, "down"}
    elif not found:
        allowed = {"unknown", "down"} if story.open_incident else {"unknown"}
    elif story.open_incident:
        allowed = {"down"}
    elif story.name in scenario.jobs or (found == {"up"} and len(observers) == len(setting.locations)):
        allowed = {"up"}
    else:
        allowed = {"up", "degraded"} if "up" in found else {"degraded"}
    if shown in allowed:
        return None
    return Violation(
        10, f"the API is left showing {story.name} as {shown}, not as {' or '.join(sorted(allowed))}"
    )


class PageWatch:
    """The page follows the API, a little later."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._differing: dict[str, tuple[str, str, int]] = {}

    def differences(self, story: Story, shown: str, on_page: str) -> Iterator[Violation]:
        account, now_ms = self._account, self._account.scheduler.now_ms
        what = f"the page shows {story.name} as {on_page}"
        retargeted = len({setting.url for setting in story.settings}) > 1
        if on_page == "up" and not retargeted and not has_passed(account, story):
            yield Violation(10, f"{what}, and no check of its own has passed")
        in_maintenance = clip(story.maintenance, now_ms - MINUTE_MS, now_ms + MINUTE_MS)
        before = self._differing.pop(story.id, None)
        if on_page in _ON_THE_PAGE.get(shown, {shown}) or (on_page == "maintenance" and in_maintenance):
            return
        since_ms = before[2] if before and before[:2] == (shown, on_page) else now_ms
        self._differing[story.id] = shown, on_page, since_ms
        troubled = clip(account.scenario.troubles(()), since_ms - truth.CHECKS_RESUME_MS, now_ms)
        if now_ms - since_ms > _PAGE_LAG_MS and not troubled:
            yield Violation(10, f"{what}, and the API has shown it as {shown} since {clock_of(since_ms)}")
