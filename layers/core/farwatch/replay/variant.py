"""A monitor as one replay sees it, and which changes to it history can answer for."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from farwatch.checks.model import MonitorBase
from farwatch.checks.time_limits import SLOW, broken_limit
from farwatch.fields.secrecy import field_changes
from farwatch.locations.names import display_name
from farwatch.monitors.record import Monitor
from farwatch.monitors.slots import cadence_at, locations_at
from farwatch.replay.samples import Sample
from farwatch.results.outcome import PASSING

_OF_ANY_TYPE = ("name", "id", "tags", "description", "runbook", "excerpt", "channels", "depends_on")
_OF_CHECKS = ("failure_threshold", "recovery_threshold", "retry_after", "degraded_after", "down_after")
_NOTICES = ("warn_days", "sub_checks")


@dataclass(frozen=True)
class Variant:
    monitor: Monitor
    locations: tuple[str, ...]
    stored: Monitor
    moved: bool = False
    """Its locations were changed. Otherwise every location with results counts, as it did at the time."""
    limits: MonitorBase | None = None
    """Set if a limit on time was changed. Otherwise each result keeps the status that it was given."""

    @cached_property
    def within_ms(self) -> float | None:
        """A pass that is no slower than this is still a pass."""
        if not (spec := self.limits):
            return None
        return 1000 * min(filter(None, (spec.timeout, spec.down_after, spec.degraded_after)))

    def judged(self, sample: Sample) -> Sample:
        passed = sample.error == SLOW or sample.status in PASSING
        if not (self.limits and passed and sample.total_ms):
            return sample
        took_s = sample.total_ms / 1000
        if self.limits.timeout < min(took_s, self.stored.timeout_s):
            return sample._replace(status="down", error="timeout")
        if sample.error == SLOW:
            sample = sample._replace(status="up", error=None)
        broken = broken_limit(self.limits, sample.status, took_s)
        return sample._replace(status=broken[1], error=SLOW) if broken else sample

    def runs(self, sample: Sample) -> bool:
        """Whether it stands for a check that these settings ask for: the first stored one from that slot."""
        if self.moved and sample.location not in self.locations:
            return False
        cadence, was = self.monitor.cadence, self.stored.cadence
        if sample.slot_ms is None or (cadence.interval_s, cadence.rotate) == (was.interval_s, was.rotate):
            return True
        if sample.location not in self.locations:
            return False
        own = cadence_at(cadence, sample.location, self.locations)
        late_ms = (sample.slot_ms - own.phase_s * 1000) % (own.interval_s * 1000)
        its_turn = was.rotate or sample.location in locations_at(
            own, sample.slot_ms - late_ms, self.locations
        )
        return its_turn and late_ms < was.interval_s * 1000


def replayable(before: MonitorBase, after: MonitorBase) -> tuple[MonitorBase, dict[str, str]]:
    """`before` with those changes that history can answer for, and why it cannot for each of the others."""
    taken: dict[str, Any] = {}
    refused = {}
    for change in field_changes(before, after):
        name = change.field.partition(".")[0]
        if reason := _objection(name, before, after):
            refused[change.field] = reason
        else:
            taken[name] = getattr(after, name)
    return before.model_copy(update=taken), refused


def _objection(name: str, before: MonitorBase, after: MonitorBase) -> str | None:
    if name in _OF_ANY_TYPE:
        return None
    if before.self_reporting or after.self_reporting:
        return "a heartbeat is replayed from its incidents, and not from its pings"
    if name in _NOTICES:
        return "warnings about certificates, DNS answers and domains are not replayed"
    if before.invert and name in ("timeout", "degraded_after", "down_after"):
        return "history does not say how an inverted check would have ended"
    if name == "timeout" and after.timeout > before.timeout:
        return "history does not say how a check that timed out would have ended"
    if (name == "interval" and after.interval < before.interval) or (name, after.spread) == ("spread", "all"):
        return "the extra checks never ran"
    if name in (*_OF_CHECKS, "timeout", "interval", "spread", "locations"):
        return None
    return "history keeps each check's verdict and time, and not the request or the response"


def placed(
    wanted: Sequence[str], stored: Sequence[str], with_results: Callable[[], Collection[str]]
) -> tuple[tuple[str, ...], str | None]:
    """Those of the wanted locations that can be replayed, and why the others cannot."""
    known = with_results() if set(wanted) - set(stored) else ()
    kept = tuple(name for name in wanted if name in stored or name in known)
    missing = ", ".join(display_name(name) for name in wanted if name not in kept)
    return kept or tuple(stored), f"there are no results from {missing}" if missing else None
