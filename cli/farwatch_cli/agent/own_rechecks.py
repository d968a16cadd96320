"""A node that cannot reach the deployment rechecks a new failure by itself, as the deployment would ask.

Those results are not uploaded, because rechecks never count in statistics. The monitor's next scheduled
result says how many checks failed in a row, and the drain decides whether that was an outage.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from farwatch.locations.protocol import Assignment
from farwatch.results.batch import Result
from farwatch_cli.agent.schedule import Round
from farwatch_cli.agent.uploader import Uploader

_LEAST_WAIT_MS = 2000
"""A connected node has uploaded the failure by then."""
_OWN_ID = 0
"""The deployment's recheck ids start at 1."""


class OwnRechecks:
    def __init__(self, uploader: Uploader) -> None:
        self._uploader = uploader
        self._failures: dict[str, int] = {}
        """By monitor, since its latest scheduled check, if that was a new failure."""

    def forget_all_but(self, monitors: set[str]) -> None:
        for monitor in self._failures.copy().keys() - monitors:
            self._failures.pop(monitor, None)

    def note_scheduled(self, result: Result, *, new_failure: bool) -> None:
        """Adds the count to the result."""
        failures = self._failures.pop(result.monitor, 0)
        result.failures_before = failures if failures > 1 else 0
        if new_failure:
            self._failures[result.monitor] = 1

    def note_recheck(self, result: Result) -> None:
        """Anything but a failure ends the count."""
        if (failures := self._failures.pop(result.monitor, 0)) and result.outcome.status == "down":
            self._failures[result.monitor] = failures + 1

    def next_rounds(self, checked: Iterable[Assignment], now_ms: int) -> list[Round]:
        """For those of the monitors just checked that fail, and have not reached their threshold."""
        by_time: dict[int, list[Assignment]] = defaultdict(list)
        for each in filter(self._is_unconfirmed, checked):
            at_ms = now_ms + max(round(each.task.retry_after_s * 1000), _LEAST_WAIT_MS)
            by_time[at_ms].append(replace(each, task=replace(each.task, recheck=_OWN_ID)))
        uploads = self._uploader.uploads
        return [
            Round(at_ms, at_ms + 60_000, own, own_recheck_after=uploads) for at_ms, own in by_time.items()
        ]

    def still_wanted(self, due: Round) -> list[Assignment]:
        """None once an upload has succeeded, because the deployment then asks for its own."""
        cut_off = due.own_recheck_after == self._uploader.uploads
        return list(filter(self._is_unconfirmed, due.assignments)) if cut_off else []

    def _is_unconfirmed(self, assignment: Assignment) -> bool:
        task = assignment.task
        return not task.sub_check and 0 < self._failures.get(task.monitor, 0) < task.failure_threshold
