"""Which waiting check starts next. Targets that hang never get all of the room."""

import heapq
from collections.abc import Iterator

from farwatch.checks.batch import CheckJob, Priority

_Kind = tuple[Priority, bool]
"""A job's priority, and whether its target hangs."""

_ORDER: tuple[tuple[_Kind, float], ...] = (
    (("recheck", False), 1),
    (("recheck", True), 0.85),
    # While there is much room these go first, so that a batch waits for them as it starts the rest.
    (("scheduled", True), 0.05),
    (("scheduled", False), 1),
    (("scheduled", True), 0.75),
    (("background", False), 0.25),
    (("background", True), 0.25),
)
"""Each kind may start while less than this share of the room is in use."""


class WaitingChecks:
    def __init__(self) -> None:
        self._heaps: dict[_Kind, list[tuple[float, int, CheckJob]]] = {kind: [] for kind, _ in _ORDER}
        self._order = [(self._heaps[kind], share) for kind, share in _ORDER]

    def add(self, job: CheckJob) -> None:
        heapq.heappush(self._heaps[job.run.priority, job.hangs], job.entry)

    def take(self, share_in_use: float) -> CheckJob | None:
        for heap, share in self._order:
            if heap and share_in_use < share:
                return heapq.heappop(heap)[2]
        return None

    def has_healthy(self) -> bool:
        """Whether a check waits whose target is not known to hang."""
        return bool(self._heaps["recheck", False] or self._heaps["scheduled", False])

    def take_late(self, now: float) -> Iterator[CheckJob]:
        for heap in self._heaps.values():
            while heap and heap[0][2].start_by < now:
                yield heapq.heappop(heap)[2]
