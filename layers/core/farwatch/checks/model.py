"""What every type of monitor has: a name, a schedule, and rules for raising an incident."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from farwatch.fields.base import Duration, Model, Name, OneOrMore, OrOff, between, one_line
from farwatch.fields.errors import BadInput
from farwatch.fields.notes import Description, Runbook

MAX_LOCATIONS = 40
MAX_TIMEOUT_S = 60

LocationName = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=63)
]


def _whole_seconds(seconds: float) -> float:
    if seconds % 1:
        raise ValueError("must be a whole number of seconds")
    return seconds


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


Tag = Annotated[
    str,
    StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=63),
    AfterValidator(one_line),
]
Tags = Annotated[OneOrMore[Tag], AfterValidator(_distinct)]


def _descending(days: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(set(days), reverse=True))


WarnDays = Annotated[OneOrMore[Annotated[int, Field(ge=1, le=365)]], AfterValidator(_descending)]


class MonitorBase(Model):
    name: Name = Field(description="Unique in its workspace.")
    id: Name | None = Field(None, description="Your own key for it, so that a rename keeps its history.")
    type: str
    tags: Tags = Field((), max_length=20, description="For search, routing and maintenance.")
    description: Description | None = Field(None, description="What it is, for whoever is alerted.")
    runbook: Runbook | None = Field(
        None, description="The URL of what to do when it fails. Alerts link to it."
    )
    interval: Annotated[Duration, between("10s", "24h"), AfterValidator(_whole_seconds)] = Field(
        60, description="Time between checks."
    )
    timeout: Annotated[Duration, between("100ms", f"{MAX_TIMEOUT_S}s")] = Field(
        10, description="For the whole check."
    )
    locations: Annotated[OneOrMore[LocationName], AfterValidator(_distinct)] = Field(
        (), max_length=MAX_LOCATIONS, description="Where to check from. Default: up to three regions."
    )
    spread: Literal["all", "rotate"] = Field(
        "all", description="Check from every location each time, or from one in turn."
    )
    failure_threshold: int = Field(
        2, ge=1, le=10, description="Failures in a row at one location before the others are asked."
    )
    recovery_threshold: int = Field(
        1, ge=1, le=10, description="Passes in a row at one location before a recovery is put to the vote."
    )
    retry_after: Annotated[Duration, between("0s", "10m")] = Field(
        5, description="The wait between those failures, or passes."
    )
    degraded_after: OrOff[Annotated[Duration, between("1ms", f"{MAX_TIMEOUT_S}s")]] = Field(
        None, description="A check that passes but takes longer than this is degraded."
    )
    down_after: OrOff[Annotated[Duration, between("1ms", f"{MAX_TIMEOUT_S}s")]] = Field(
        None, description="A check that takes longer than this fails."
    )
    invert: bool = Field(False, description="Up when the check fails, for something that must stay closed.")
    warn_days: WarnDays | None = Field(
        None,
        max_length=10,
        description="Days before a certificate or domain expires at which to warn. Default: 30, 14, 7 and 1.",
    )
    channels: Annotated[OneOrMore[Name], AfterValidator(_distinct)] | None = Field(
        None, max_length=50, description="Where alerts go. Default: every channel."
    )
    depends_on: Annotated[OneOrMore[Name], AfterValidator(_distinct)] = Field(
        (), max_length=10, description="Monitors whose outage explains this one's, which then stays silent."
    )

    @property
    @abstractmethod
    def target(self) -> str:
        """What is checked, with nothing secret in it."""

    @property
    def needs(self) -> frozenset[str]:
        """The abilities that a location must have to run this check."""
        return frozenset()

    def sub_check_intervals_s(self) -> dict[str, int]:
        """The aspects that are looked at on a schedule of their own."""
        return {}

    def sub_check(self, aspect: str) -> dict[str, Any]:
        """The fields of the monitor that looks at one of those aspects."""
        raise BadInput(f"a {self.type} monitor has no {aspect} sub-check")
