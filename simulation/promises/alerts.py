"""Promise 5, and the notice of promise 2: what the receivers heard."""

from collections.abc import Iterator
from typing import Any

from farwatch.fields.times import MINUTE_MS
from simulation.account import Account, Story, Violation, clock_of
from simulation.promises import truth
from simulation.promises.incidents import is_explained, observers_at_last

_CHANGES = ("monitor.down", "monitor.recovered", "incident.closed")
DELIVERED_WITHIN_MS = 6 * MINUTE_MS
"""A crashed worker's message returns, its channel's pause ends, and the sweeper comes round."""


def _heard(account: Account, story: Story, channel: str) -> list[tuple[str, tuple[str, str]]]:
    """Each event's id, and the change that it is about."""
    return [
        (event["id"], (event["data"]["incident"]["id"], event["type"]))
        for event in account.heard[channel]
        if event["type"] in _CHANGES and event["data"]["monitor"]["id"] == story.id
    ]


def _positions(story: Story) -> dict[tuple[str, str], int]:
    return {(change.incident.id, change.type): at for at, change in enumerate(story.changes)}


def _may_be_silent(story: Story) -> bool:
    return bool(story.settings[-1].depends_on or story.maintenance)


def misannounced(account: Account, story: Story) -> Iterator[Violation]:
    """An event may come again, as may a digest's run of them, but never out of turn."""
    positions, ids = _positions(story), set()
    for channel in account.scenario.channels:
        latest = -1
        for event_id, about in _heard(account, story, channel["name"]):
            what = f"{channel['name']} heard {about[1]} for {story.name}"
            ids.add((event_id, about))
            if about not in positions:
                yield Violation(4, f"{what}, which was never confirmed")
            elif positions[about] > latest + 1 and not (
                # Whole incidents may have been silenced.
                _may_be_silent(story) and about[1] == "monitor.down" and latest % 2
            ):
                yield Violation(5, f"{what} before the change that precedes it")
            elif positions[about] < latest and not channel["group_wait"]:
                yield Violation(5, f"{what} again, after the change that follows it")
            latest = max(latest, positions.get(about, -1))
    if not len(ids) == len({event_id for event_id, _ in ids}) == len({about for _, about in ids}):
        yield Violation(5, f"the changes of {story.name} do not have one id each: {sorted(ids)}")


def unannounced(account: Account, story: Story) -> Violation | None:
    """The last word that each channel has must be the last change."""
    for channel in account.scenario.channels if story.changes else ():
        heard = _heard(account, story, channel["name"])
        last = _positions(story).get(heard[-1][1], -1) if heard else -1
        silenced = is_explained(account, story) if story.open_incident else _may_be_silent(story)
        if last != len(story.changes) - 1 and not (silenced and last % 2):
            return Violation(
                5, f"{channel['name']} has not been left with {story.changes[-1].type} for {story.name}"
            )
    return None


def needless(account: Account, channel: str, event: dict[str, Any]) -> Iterator[Violation]:
    """As it is heard: a reminder of a monitor that is well, or a page for what a parent's outage explains."""
    if event["type"] not in ("incident.reminder", "monitor.down") or not _is_prompt(account, channel):
        return
    story, now_ms = account.stories[event["data"]["monitor"]["id"]], account.scheduler.now_ms
    if story.name in account.scenario.jobs and now_ms > account.ticked_until_ms:
        return  # The simulation has stopped the jobs, so they really are late.
    if event["type"] == "incident.reminder":
        for (start_ms, end_ms), known_ms in truth.known(account, story, lambda found: found == {"up"}):
            if known_ms + MINUTE_MS < now_ms < end_ms:
                yield Violation(1, f"{channel} is reminded of {story.name}, well since {clock_of(start_ms)}")
        return
    opened_ms = story.changes[
        _positions(story)[event["data"]["incident"]["id"], "monitor.down"]
    ].incident.opened_ms
    for parent in map(account.named, story.settings[-1].depends_on):
        for (start_ms, end_ms), _ in truth.known(account, parent, truth.failing):
            if (
                start_ms + truth.CLOCKS_DIFFER_MS < opened_ms
                and now_ms < end_ms
                and not account.scenario.step.by_ms
            ):
                yield Violation(1, f"{channel} is paged for {story.name}, and {parent.name} failed first")


def _is_prompt(account: Account, channel: str) -> bool:
    """Nothing holds up what it is sent."""
    scenario = account.scenario
    waits_s = next(fields["group_wait"] for fields in scenario.channels if fields["name"] == channel)
    refuses = "refusal" in scenario.rates or any(each.subject == channel for each in scenario.episodes)
    return waits_s < 60 and not refuses


def unrecalled(account: Account, story: Story) -> Violation | None:
    """A past outage is announced, unless a parent or an incident of the monitor's own explains it."""
    for channel in account.scenario.channels if not (_may_be_silent(story) or story.changes) else ():
        notices = (event for event in account.heard[channel["name"]] if event["type"] == "incident.past")
        if {each.id for each in story.past} - {event["data"]["incident"]["id"] for event in notices}:
            return Violation(5, f"{channel['name']} has not heard of a past outage of {story.name}")
    return None


def unwarned(account: Account, story: Story) -> Violation | None:
    """Of a certificate that has been invalid all along."""
    setting, scenario = story.settings[-1], account.scenario
    inspected = setting.active and set(setting.locations) - scenario.lost_locations
    if (
        inspected
        and setting.url == story.settings[0].url
        and scenario.targets[setting.url].certificate == "down"
    ):
        for channel in scenario.channels:
            warnings = (
                event for event in account.heard[channel["name"]] if event["type"] == "certificate.invalid"
            )
            if not any(event["data"]["monitor"]["id"] == story.id for event in warnings):
                return Violation(
                    5, f"{channel['name']} has not heard of the invalid certificate of {story.name}"
                )
    return None


def notice_due_ms(story: Story) -> int:
    """Three intervals and five minutes, after a crashed compactor's lease and the two runs that follow."""
    return 3 * story.settings[-1].interval_s * 1000 + (5 + 11 + 10) * MINUTE_MS


def unnoticed(account: Account, story: Story) -> Violation | None:
    if not story.settings[-1].active or observers_at_last(account, story):
        return None
    for channel in account.scenario.channels:
        notices = [
            event["type"]
            for event in account.heard[channel["name"]]
            if any(listed["id"] == story.id for listed in event["data"].get("monitors", ()))
        ]
        if notices[-1:] != ["monitors.unobserved"]:
            return Violation(
                2, f"no location can observe {story.name}, and {channel['name']} has not been told"
            )
    return None
