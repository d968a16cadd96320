"""The independent account: what really happened, in true time. It holds no opinion of the product's."""

import traceback
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from farwatch.fields.spans import Span
from farwatch.fields.times import format_time
from farwatch.incidents.state import Incident, Observation
from farwatch.results.batch import Result
from farwatch.results.outcome import Status
from simulation.scenario import FOREVER_MS, Mishap, Scenario
from simulation.scheduler import Scheduler

WORKSPACE = "default"


class Violation(NamedTuple):
    promise: int | None
    """None for an exception that no injected fault explains."""
    text: str


@dataclass
class Look:
    """One check of one target."""

    at_ms: int
    url: str
    status: Status
    total_ms: int
    recheck: bool
    location: str
    asked_ms: int = 0
    """The slot of the work that it was done for, once its result has been handed in."""
    spooled: bool = False
    """An agent saw it to its end, and so owes it."""

    @property
    def passed(self) -> bool:
        return self.status in ("up", "degraded")


class Ping(NamedTuple):
    """A signal that a job sent."""

    at_ms: int
    signal: str
    acknowledged: bool


class Page(NamedTuple):
    """What a person, or one of the team's channels, has heard of a monitor."""

    to: str
    monitor: str
    down: bool
    at_ms: int


class Setting(NamedTuple):
    """A monitor as its owner saved it."""

    at_ms: int
    wall_ms: int
    """The same instant by the deployment's clock, which dates slots."""
    url: str
    locations: tuple[str, ...]
    interval_s: int
    confirm_ms: int
    """The longest that its retries and a vote can take, if every location answers."""
    rotates: bool
    active: bool
    deleted: bool
    depends_on: tuple[str, ...]


class Change(NamedTuple):
    """An incident as it was written when it opened or closed, and the evidence that was cited."""

    at_ms: int
    incident: Incident
    cited: list[Observation]
    setting: Setting

    @property
    def type(self) -> str:
        reason = self.incident.close_reason
        return (
            "monitor.recovered" if reason == "recovered" else "incident.closed" if reason else "monitor.down"
        )


Slot = tuple[str, int]
"""A location and a time."""


@dataclass
class Story:
    """Of one monitor."""

    id: str
    name: str
    settings: list[Setting] = field(default_factory=list)
    looks: list[Look] = field(default_factory=list)
    reported: dict[Slot, list[Look]] = field(default_factory=lambda: defaultdict(list))
    """Those that were handed in, by the time on the location's own clock."""
    pings: list[Ping] = field(default_factory=list)
    maintenance: list[Span] = field(default_factory=list)
    offered: dict[Slot, list[Result]] = field(default_factory=lambda: defaultdict(list))
    acknowledged: dict[Slot, list[Result]] = field(default_factory=lambda: defaultdict(list))
    drained: set[Slot] = field(default_factory=set)
    """Those whose payload has been deleted."""
    changes: list[Change] = field(default_factory=list)
    past: list[Incident] = field(default_factory=list)
    """Outages that were over before the agent that saw them could say so."""
    written_ms: int = 0
    """When anything about it was last written to the table."""

    @property
    def periods(self) -> list[tuple[Setting, int]]:
        """Each setting, and when the next replaced it."""
        return list(
            zip(self.settings, [*(each.at_ms for each in self.settings[1:]), FOREVER_MS], strict=True)
        )

    @property
    def open_incident(self) -> Incident | None:
        return self.changes[-1].incident if self.changes and not self.changes[-1].incident.closed_ms else None


class Account:
    def __init__(self, seed: int, *, traced: bool, scenario: Scenario | None = None) -> None:
        self.scenario = scenario or Scenario(seed)
        self.scheduler = Scheduler(self.scenario.start_ms)
        self.random = Random(f"run {seed}")
        self.stories: dict[str, Story] = {}
        self.looks: list[Look] = []
        """A result carries its place in this list, as the microseconds of its lookup."""
        self.heard: dict[str, list[dict[str, Any]]] = defaultdict(list)
        """The events that each channel's receiver took, in order."""
        self.pages: list[Page] = []
        self.acknowledged: dict[str, int] = {}
        """When someone's acknowledgement was stored, by the incident's id."""
        self.broken_ticks = 0
        self.slowest_alert_ms = self.longest_gap_ms = 0
        """After a total loss of the home region."""
        self.tick_delay_ms = 0
        """The longest that a dispatcher's tick is delayed without a fault."""
        self.sweeps_ms: list[int] = []
        """When the sweeper was really started."""
        self.ticked_until_ms = FOREVER_MS
        self.violations: list[Violation] = []
        self.counts: Counter[str] = Counter()
        self.trace: list[str] | None = [] if traced else None
        self._hindered: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for episode in self.scenario.episodes:
            if episode.trouble in ("dead", "blind", "unreachable", "skewed"):
                self._hindered[episode.subject].append((episode.start_ms, episode.end_ms))

    @property
    def probed(self) -> list[Story]:
        return [story for story in self.stories.values() if story.name not in self.scenario.jobs]

    def named(self, name: str) -> Story:
        return next(story for story in self.stories.values() if story.name == name)

    def strikes(self, mishap: Mishap) -> bool:
        scenario, rate = self.scenario, self.scenario.rates.get(mishap)
        if not rate or not scenario.start_ms < self.scheduler.now_ms < scenario.calm_ms:
            return False
        struck = self.random.random() < rate
        self.counts[mishap] += struck
        return struck

    def hinder(self, locations: Iterable[str], for_ms: int = 0) -> None:
        """A fault has lost or delayed their rechecks, or their answers."""
        for location in locations:
            self._hindered[location].append((self.scheduler.now_ms, self.scheduler.now_ms + for_ms))

    def was_hindered(self, location: str, start_ms: int, end_ms: int) -> bool:
        return any(first <= end_ms and start_ms <= last for first, last in self._hindered[location])

    def violate(self, promise: int | None, text: str) -> None:
        self.violations.append(Violation(promise, text))
        self.note(f"VIOLATION: {text}")

    def report(self, violations: Iterable[Violation]) -> None:
        for violation in violations:
            self.violate(*violation)

    def blame(self, error: BaseException) -> None:
        self.violate(None, "".join(traceback.format_exception(error, limit=-4)).strip())

    def note(self, text: str) -> None:
        if self.trace is not None:
            for story in self.stories.values():
                text = text.replace(story.id, story.name)
            self.trace.append(f"{clock_of(self.scheduler.now_ms)}  {self.scheduler.process.name:<26} {text}")


def clock_of(at_ms: int) -> str:
    return f"{format_time(at_ms)[11:19]}.{at_ms % 1000:03}"
