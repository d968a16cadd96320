"""What is known about one monitor, and what the state machine is given and gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct, field

from farwatch.results.diagnosis import Diagnosis
from farwatch.results.outcome import Status

CloseReason = Literal["recovered", "paused", "deleted", "retargeted"]

ANSWER_GRACE_MS = 20_000
"""How long a recheck's answer is awaited, on top of the check's own timeout."""


class Observation(Struct, omit_defaults=True):
    """What one location saw in one check."""

    location: str
    status: Status
    at_ms: int
    """By that location's clock, so it is compared only with other observations from there."""
    error: str | None = None
    detail: str | None = None
    status_code: int | None = None
    total_ms: float | None = None
    diagnosis: Diagnosis | None = None
    body_key: str | None = None
    """The blob that holds the response body."""
    excerpt: str | None = None
    """The start of that body, for the alert."""
    after_unknown: bool = False
    """Only in `State.not_passing`: the result before this failure was no pass, but `unknown`."""


class Suspicion(Struct, omit_defaults=True, kw_only=True):
    """A change that one location has reported, and that rechecks have yet to confirm."""

    recheck: int
    """Only answers with this id count."""
    first: Observation
    began_ms: int
    deadline_ms: int
    streak: int = 1
    voters: list[str] = []
    """Empty while only the first location is being asked to check again."""
    answers: dict[str, Observation] = {}
    round: int = 1


class Inquiry(Struct):
    """One extra check of a parent from each location. A dependant's alert waits for it."""

    recheck: int
    asked_ms: int
    deadline_ms: int
    waiting: list[str]
    needed: int
    """It ends early once this many more answers agree with the status."""


class Withheld(Struct, omit_defaults=True):
    """The `down` or `degraded` of a dependant, or of a snoozed monitor, has not been announced."""

    announced: Status = field(name="heard")
    """The status that was announced last."""
    since_ms: int
    """Its parents must be checked after this. 0 once a parent has failed and recovered."""
    blamed: str | None = None
    """The name of the parent that is down."""
    snoozed: bool = False


class Cause(Struct, frozen=True):
    """The parent whose outage explains an incident."""

    monitor: str
    name: str
    incident: str | None
    """None while the parent fails during maintenance."""


class Incident(Struct, omit_defaults=True, kw_only=True):
    id: str
    """Sorts by the time of opening."""
    opened_ms: int
    """When the first failure was seen."""
    confirmed_ms: int
    error: str | None
    detail: str | None
    failing: list[str]
    observers: int
    """How many locations could look. With one, it confirmed the failure alone."""
    closed_ms: int | None = None
    close_reason: CloseReason | None = None
    entries: int = 0
    address: str | None = None
    flapping: bool = False
    """It follows others so closely that it stays open until the monitor has been well for a while."""
    caused_by: Cause | None = None
    announced: bool = True
    """False while its alert is withheld. If it closes unannounced, its end is not announced either."""
    past: bool = False
    """It was over when a cut-off node's results showed it."""


class State(Struct, omit_defaults=True):
    revision: int = 0
    status: Status = "up"
    confirmed: dict[str, Observation] = field(default_factory=dict, name="views")
    """Each location's latest confirmed result. A location with none is taken to agree with `status`."""
    unconfirmed: dict[str, Observation] = field(default_factory=dict, name="doubts")
    """Scheduled results that differ from their location's confirmed one, and wait for a recheck."""
    not_passing: dict[str, Observation] = field(default_factory=dict, name="unwell")
    """For each location whose latest result is `down` or `unknown`: the first such result in a row."""
    passed_revision: int = 0
    """The latest target revision of which a check has passed."""
    suspicion: Suspicion | None = None
    last_vote: int | None = None
    incident: Incident | None = None
    suppressed: bool = field(default=False, name="held")
    """A change was seen during maintenance, so no vote has been held on it."""
    window: str | None = None
    """The name of that maintenance window."""
    withheld: Withheld | None = None
    inquiry: Inquiry | None = None
    inquired_ms: int = 0
    """The start of the latest inquiry that has ended."""
    well_since_ms: int | None = None
    """When a flapping monitor's recovery was confirmed."""
    review_ms: int | None = None
    """When to look again at a `suppressed` or recovering state, if no result comes first."""
    recoveries_ms: list[int] = []
    """The latest few."""
    rechecks: int = 0
    events: int = 0
    over_by_ms: int | None = None
    """The standby found the monitor well then, and did not know of its incident. A recovery is dated so."""
    past_until_ms: int = 0
    """The end of its latest past outage. No incident that is voted on begins before it."""
    incidents: int = 0
    """Counted only in a deployment that has a standby."""

    @property
    def is_quiet(self) -> bool:
        """Whether a healthy result can be ignored."""
        busy = self.suspicion or self.unconfirmed or self.suppressed or self.not_passing or self.inquiry
        return self.status == "up" and not busy

    @property
    def blind(self) -> list[str]:
        """The locations whose latest result is `unknown`."""
        return sorted(name for name, seen in self.not_passing.items() if seen.status == "unknown")

    @property
    def deadline_ms(self) -> int | None:
        own_ms = self.suspicion.deadline_ms if self.suspicion else self.review_ms
        return min(filter(None, (own_ms, self.inquiry.deadline_ms if self.inquiry else None)), default=None)


@dataclass(frozen=True)
class Parent:
    """A running monitor that this one depends on."""

    id: str
    name: str
    has_outage: bool
    incident: str | None
    undecided: bool
    inquired_ms: int
    can_be_asked: bool
    longest_wait_ms: int
    """How long a dependant's alert waits for this parent to be confirmed up or down."""


class IncidentRules(Struct, frozen=True):
    """The monitor, and its locations, as they are now."""

    monitor: str
    revision: int
    target_revision: int
    stopped: Literal["paused", "deleted"] | None
    locations: tuple[str, ...]
    live: tuple[str, ...]
    completed_ms: Mapping[str, int]
    """When each location last completed any scheduled work."""
    failure_threshold: int
    retry_after_ms: int
    timeout_ms: int
    silent_until_ms: int | None = None
    """Set during maintenance."""
    self_reporting: bool = False
    """No location checks it, so there are no rechecks."""
    window: str | None = None
    """The name of the maintenance window."""
    parents: tuple[Parent, ...] = ()
    recovery_threshold: int = 1
    snoozed: bool = False
    copied_ms: int | None = None
    """When the standby last copied the home region, if there is one. Ids then follow from it."""


class Recheck(Struct, frozen=True):
    id: int
    location: str
    at_ms: int
    expires_ms: int


class TimelineEntry(Struct, omit_defaults=True):
    number: int
    at_ms: int
    kind: Literal["opened", "seen", "closed"]
    observations: list[Observation] = field(default_factory=list, name="sightings")


@dataclass(frozen=True)
class Transition:
    """A change of status to announce. It becomes one event."""

    number: int
    type: str
    status: Status
    observations: list[Observation]
    incident: Incident | None = None


class MachineStep(Struct):
    """The new state, and all else that one step of the machine decided."""

    state: State
    now_ms: int
    withholds: bool = False
    """It has parents, or is snoozed."""
    copied_ms: int | None = None
    incidents: dict[str, Incident] = {}
    """Those whose records must be written, by id."""
    inquiries: dict[str, int] = {}
    """The parents to check, by id, unless they have been checked since that time."""
    transitions: list[Transition] = []
    timeline: list[tuple[Incident, TimelineEntry]] = []
    rechecks: list[Recheck] = []
