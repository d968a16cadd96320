"""Whether each location completes the work that it is given."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.fields.times import is_before_a_step
from farwatch.store.collection import Collection

STALE_AFTER_MS = 150_000
"""Over two rounds of one-minute work, so that one lost message makes no location stale."""

_OWED = Collection("pipeline", "owed", dict[str, int], "The oldest slot that each location owes a result for")


class NodeReport(Struct, omit_defaults=True):
    """Written by the drain, once per batch."""

    node: str
    location: str
    drained_ms: int
    blind: bool = False
    """In its last batch it failed its self-test, and saw nothing."""


class Health(Struct):
    completed_ms: int | None = None
    owed_since_ms: int | None = None
    """The slot of the oldest work sent since anything was last completed."""
    blind: bool = False
    seen_ms: int | None = None
    """When a self-hosted node last synced, or 0 if it never has. None for a region."""

    def is_silent(self, now_ms: int) -> bool:
        return self.seen_ms is not None and now_ms - self.seen_ms > STALE_AFTER_MS

    @property
    def stale_at_ms(self) -> int | None:
        """When it is stale, unless it is heard from first."""
        since_ms = min(filter(None, (self.seen_ms, self.owed_since_ms)), default=None)
        return since_ms and since_ms + STALE_AFTER_MS + 1

    def is_stale(self, now_ms: int) -> bool:
        owing = self.owed_since_ms is not None and now_ms - self.owed_since_ms > STALE_AFTER_MS
        return owing or self.is_silent(now_ms)


NODE_REPORTS = Collection(
    "nodes", "{node}", NodeReport, "When the latest batch of a node was recorded", durable=False
)


def note_batch(backend: Backend, report: NodeReport, stored_ms: int | None = None) -> None:
    """A batch that has lain about since `stored_ms` is dated then, and gives way to any later one."""
    if stored_ms and stored_ms < report.drained_ms:
        known = NODE_REPORTS.value(backend, report.node)
        if known and known.drained_ms >= stored_ms:
            return
        report = replace(report, drained_ms=stored_ms)
    backend.table.write(NODE_REPORTS.put(report, report.node))


def load_health(backend: Backend, locations: Iterable[str]) -> dict[str, Health]:
    health = {name: Health() for name in locations}
    for report in sorted(NODE_REPORTS.values(backend), key=lambda report: report.drained_ms):
        if report.location in health:
            health[report.location] = Health(report.drained_ms, blind=report.blind)
    for name, since_ms in (_OWED.value(backend) or {}).items():
        if name in health and (health[name].completed_ms or 0) < since_ms:
            health[name].owed_since_ms = since_ms
    return health


def forget_future_reports(backend: Backend, now_ms: int) -> None:
    """After the clock is set back, they would show a dead location as working."""
    for report in NODE_REPORTS.values(backend):
        if is_before_a_step(report.drained_ms, now_ms):
            backend.table.write(NODE_REPORTS.delete(report.node))


def note_dispatch(backend: Backend, health: Mapping[str, Health], first_slots_ms: Mapping[str, int]) -> None:
    """Record the earliest slot that each location now owes a result for."""
    owed = dict(first_slots_ms)
    owed.update({name: known.owed_since_ms for name, known in health.items() if known.owed_since_ms})
    backend.table.write(_OWED.put(owed))
