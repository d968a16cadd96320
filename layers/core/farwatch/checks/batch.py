"""A batch of checks in the engine, and each check of it."""

import itertools
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from farwatch.checks.lookups import FAMILIES, Question, record_question
from farwatch.checks.model import MonitorBase
from farwatch.checks.resolver import Resolver
from farwatch.checks.session import CheckSession
from farwatch.results.outcome import Outcome

Priority = Literal["recheck", "scheduled", "background"]

_BODY_BYTES = 8 * 1024 * 1024
"""A batch's diagnoses share this much body equally, and as much again goes to those that fail first."""


class CheckRun:
    """A batch of checks in progress."""

    resolver: Resolver

    def __init__(
        self, monitors: Sequence[MonitorBase], priority: Priority, now: float, start_within_s: float
    ) -> None:
        self.monitors = monitors
        self.priority = priority
        self.submitted = now
        self.start_within_s = start_within_s
        self.ipv6 = False
        self.taken = 0
        """How many of the monitors have become jobs."""
        self.looking_up: dict[tuple[Question, float], list[CheckJob]] = {}
        """Jobs with the same question and timeout wait for one lookup."""
        self.unfinished = len(monitors)
        self.finished: deque[tuple[int, Outcome]] = deque()
        self.done = threading.Event()
        self._spare_body_bytes = _BODY_BYTES

    def allot(self, body: bytes) -> bytes:
        """As much of a diagnosis's body as this batch has room for."""
        share = _BODY_BYTES // len(self.monitors)
        body = body[: share + self._spare_body_bytes]
        self._spare_body_bytes -= max(0, len(body) - share)
        return body

    def progress(self, every_s: float) -> Iterator[list[tuple[int, Outcome]]]:
        """Yield the (index, outcome) pairs that are new, every so often and when the last check ends."""
        while True:
            done = self.done.wait(every_s)
            yield [self.finished.popleft() for _ in range(len(self.finished))]
            if done:
                return

    def outcomes(self) -> list[Outcome]:
        """Wait for them all, in the order of the monitors."""
        self.done.wait()
        return [outcome for _, outcome in sorted(self.finished, key=lambda pair: pair[0])]


@dataclass(slots=True, eq=False)
class CheckJob:
    """One check, from its arrival to its outcome."""

    run: CheckRun
    index: int
    monitor: MonitorBase
    session: CheckSession
    due: float
    """When its monitor's next check is due. Wherever jobs wait, the earliest goes first."""
    start_by: float
    identity: int
    """The same for every check of one monitor and target."""
    hangs: bool
    """Its target was not answering when it was last checked."""
    lookup_s: float = 0.0
    started: float = 0.0
    displaced: bool = False
    repeated: bool = False
    order: int = field(default_factory=itertools.count().__next__)

    @property
    def entry(self) -> "tuple[float, int, CheckJob]":
        """For a heap."""
        return self.due, self.order, self


def first_question(monitor: MonitorBase) -> Question | None:
    if not (lookup := monitor.first_lookup):
        return None
    if lookup.record:
        return record_question(lookup.name, lookup.record)
    return Question(lookup.name, FAMILIES[lookup.ip_version])
