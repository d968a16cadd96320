"""On-demand jobs, as they are stored and sent. A part is one test at one location."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from farwatch.results.outcome import Outcome

TestName = Literal["dns", "tcp", "tls", "http", "ping", "trace"]
PartState = Literal["pending", "running", "done", "failed", "timed_out", "unsupported"]

START_WITHIN_S = 30
"""Three syncs of an agent."""
CHECK_TIMEOUT_S = 10
TRACE_CAP_S = 60
_REPORT_WITHIN_S = 20

MAX_HOPS = 30
PROBES_PER_HOP = 3
MAX_REPORT_BYTES = 32 * 1024

JOB_MESSAGE = "job"
"""The kind of an order in a node's inbox."""
REPORTS_PATH = "/agent/v1/job-reports"

Identifier = Annotated[str, Meta(pattern=r"^[\w-]{1,64}\Z")]


class Job(Struct):
    """Written once."""

    id: str
    workspace: str
    target: str
    """Without its credentials and query."""
    locations: tuple[str, ...]
    tests: tuple[TestName, ...]
    created_ms: int
    creator: str

    def deadline_ms(self, test: TestName) -> int:
        """From then, a part that has not ended has timed out."""
        running_s = TRACE_CAP_S if test == "trace" else CHECK_TIMEOUT_S
        return self.created_ms + (START_WITHIN_S + running_s + _REPORT_WITHIN_S) * 1000


class Answer(Struct, array_like=True, frozen=True):
    """What came back for one probe of a trace."""

    address: Annotated[str, Meta(pattern=r"^[0-9a-f:.]{2,45}\Z")]
    round_trip_us: Annotated[int, Meta(ge=0, le=10**9)]
    mark: Annotated[str, Meta(pattern=r"^(![A-Za-z0-9<>=-]{0,12})?\Z")] = ""
    """traceroute's own, such as `!H` for "host unreachable"."""


Hop = Annotated[tuple[Answer | None, ...], Meta(max_length=PROBES_PER_HOP)]
Hops = Annotated[tuple[Hop, ...], Meta(max_length=MAX_HOPS)]


class Part(Struct, omit_defaults=True):
    """All that is known of it so far, so a lost report costs nothing once a later one arrives."""

    test: TestName
    state: PartState
    outcome: Outcome | None = None
    hops: Hops = ()

    @property
    def ended(self) -> bool:
        return self.state not in ("pending", "running")


class Order(Struct):
    """One location's share of a job."""

    version: Literal[1]
    workspace: str
    job: str
    location: str
    tests: tuple[TestName, ...]
    sealed_url: bytes
    start_by_ms: int


class OpenOrder(Struct):
    """An order as its location runs it. It holds no instant, so a node's clock does not matter."""

    workspace: str
    job: str
    tests: tuple[TestName, ...]
    url: str
    start_within_s: float


class Report(Struct):
    version: Literal[1]
    workspace: Identifier
    job: Identifier
    parts: Annotated[list[Part], Meta(max_length=6)]


class RegionReport(Struct):
    """A node's report names no location, because its token does."""

    location: str
    report: Report


def without_verdict(test: TestName, state: PartState, error: str, detail: str, hops: Hops = ()) -> Part:
    """A part that ended, and says nothing about the target."""
    return Part(test, state, Outcome("unknown", error=error, detail=detail), hops)
