"""What it takes to bring a workspace into line with a file, and what a plan needs of the workspace."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from farwatch.config.ownership import Ownership
from farwatch.fields.secrecy import FieldChange
from farwatch.resources.section import Held, Section

Dropping = Literal["keep", "delete", "pause"]
"""What becomes of whatever came from the file, and is no longer in it."""

_FEW_DELETIONS = 3


class Inventory(Struct):
    held: list[Held]
    room: int
    after: str | None = None
    """Where the next page starts."""
    pruned: list[Held] = []
    """Monitors that a file can bring back, with their history."""


class Verdict(Struct, omit_defaults=True):
    changes: list[FieldChange] = []
    problems: list[tuple[list[str | int], str]] = []


class FileEntry(NamedTuple):
    spec: Any
    held: Held | None
    source: str | None
    dependants: Sequence[str] = ()
    """Of a monitor that is renamed: the records outside the file that must follow it."""
    paused: bool | None = None
    """None if the file does not say."""

    @property
    def will_be_paused(self) -> bool:
        """What someone paused stays paused. What was paused for leaving the file resumes."""
        if self.paused is not None:
            return self.paused
        return bool(self.held and self.held.paused_by not in (None, "file"))


class PlanTarget(Protocol):
    """In this process, or behind the API."""

    def survey(self, section: Section) -> Inventory: ...

    def compare(self, section: Section, entries: Sequence[FileEntry]) -> list[Verdict]: ...

    def write(self, section: Section, entries: Sequence[FileEntry]) -> None: ...

    def remove(self, section: Section, held: Sequence[Held]) -> None: ...


class PlanStep(Struct, omit_defaults=True):
    section: str
    action: Literal["create", "update", "delete"]
    name: str
    changes: list[FieldChange] = []


@dataclass
class SectionPlan:
    """One section's share of a plan."""

    section: Section
    survey: Inventory
    entries: list[FileEntry]
    dropped: list[Held]
    kept: list[Held]
    """What stays in the workspace without being in the file."""
    rounds: list[list[FileEntry]] = field(default_factory=list)
    """What is to be written. An entry refers only to entries of earlier rounds."""


@dataclass
class FilePlan:
    ownership: Ownership
    parts: dict[str, SectionPlan]
    steps: list[PlanStep] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def unchanged(self) -> int:
        return sum(len(part.entries) - sum(map(len, part.rounds)) for part in self.parts.values())

    @property
    def drastic(self) -> bool:
        """Whether it deletes most of what came from the files, or more than a few and over a tenth."""
        parts = self.parts.values()
        owned = sum(self.ownership.owns(held.source) for part in parts for held in part.survey.held)
        dropped = sum(len(part.dropped) for part in parts)
        return dropped * (10 if dropped > _FEW_DELETIONS else 2) > owned
