"""What one check saw."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from farwatch.results.diagnosis import Diagnosis
from farwatch.results.facts import Facts

Status = Literal["up", "degraded", "down", "unknown"]
PASSING: frozenset[Status] = frozenset({"up", "degraded"})

MAX_DETAIL_CHARS = 400


class Timings(Struct, array_like=True, frozen=True, gc=False):
    """Microseconds in each phase, summed over redirects. A phase that did not happen is None."""

    dns: int | None = None
    connect: int | None = None
    tls: int | None = None
    first_byte: int | None = None
    download: int | None = None
    total: int = 0

    def as_ms(self) -> dict[str, float | None]:
        return {phase: None if span is None else span / 1000 for phase, span in asdict(self).items()}


class Outcome(Struct, array_like=True, omit_defaults=True, gc=False):
    """Stored by position: add fields at the end, with a default."""

    status: Status
    started_ms: int = 0
    """By the clock of the node that ran the check."""
    timings: Timings = Timings()
    status_code: int | None = None
    error: str | None = None
    """A stable code, such as `timeout`."""
    detail: str | None = None
    diagnosis: Diagnosis | None = None
    facts: Facts | None = None
    address: str | None = None
    """That answered a check which passed. A failure's is in its diagnosis."""
    blind: bool = False
    """It is `unknown` because the node failed its self-test. Any other `unknown` is about one check."""
