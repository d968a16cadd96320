"""A monitor's status, and the reason for it. Whatever shows a status takes it from `status_of`.

A monitor is in the watch set from when it is saved until a check passes, and again whenever a result is
not a pass. So for one that is not in it, the latest result from each location is a pass, and what remains
to be known is whether results are still coming, and whether they are evidence for it.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from farwatch.fields.times import MINUTE_MS
from farwatch.locations.names import display_name
from farwatch.monitors.beats import EXCUSE, HEARTBEAT, Beat
from farwatch.monitors.evidence import Unproven, evidence_ms
from farwatch.monitors.listing import Listed
from farwatch.monitors.watch import Watched

MonitorStatus = Literal["down", "degraded", "unknown", "pending", "up", "paused"]
"""`pending` is a monitor that waits for a first pass or ping, or for a vote on its failures."""

CONFIRMING_MS = 2 * MINUTE_MS
"""How long a monitor stays `up` while every location fails and no vote has confirmed it."""

_UNOBSERVED_AFTER_INTERVALS = 3
_UNOBSERVED_AFTER_MS = 5 * MINUTE_MS
_PAUSED = {
    "user": "It is paused.",
    "plan": "It is paused because the workspace's plan does not allow it.",
    "file": "It is paused because it is no longer in its monitors file.",
}


class Evidence(NamedTuple):
    """Whether a monitor's results are still coming."""

    recorded_ms: Mapping[str, int | None]
    """For each of its locations that is at work: when checks of its shard and interval were last recorded."""
    absent: Sequence[str] = ()
    """Its other locations, which are silent or stale."""
    unproven: Mapping[str, Unproven] = {}
    """For each location whose checks are no evidence for some monitors: which."""
    beat: Beat | None = None
    """For a heartbeat."""

    def doubted_at(self, monitor: str) -> list[str]:
        return [name for name, unproven in self.unproven.items() if unproven.includes(monitor)]


class CurrentStatus(NamedTuple):
    status: MonitorStatus
    reason: str
    changes_ms: int | None = None
    """When the status may change through time alone, so that a status page must ask again."""


def patience_ms(interval_s: int) -> int:
    """How long a monitor goes without a result before the `monitors.unobserved` notice."""
    return _UNOBSERVED_AFTER_INTERVALS * interval_s * 1000 + _UNOBSERVED_AFTER_MS


def status_of(line: Listed, watched: Watched | None, evidence: Evidence, now_ms: int) -> CurrentStatus:
    if line.paused_by:
        return CurrentStatus("paused", _PAUSED[line.paused_by])
    # An open incident stays `down` even while no location can check.
    if watched and _is_down(watched, evidence):
        return CurrentStatus("down", _why_down(watched, evidence))
    if line.self_reporting:
        return _heartbeat(evidence.beat, now_ms)
    if not evidence.recorded_ms:
        reason = f"No location is at work: nothing has come from {_names(evidence.absent)}."
        return CurrentStatus(
            "unknown", reason if evidence.absent else "No location can check it.", now_ms + MINUTE_MS
        )
    able = {
        name: at_ms
        for name, at_ms in evidence.recorded_ms.items()
        if not (watched and name in watched.unknown)
    }
    if watched and not able:
        return CurrentStatus("unknown", _sentence("Farwatch cannot check it", watched.unknown_detail))
    latest_ms = max(filter(None, able.values()), default=None)
    pending_ms = watched.pending_since_ms if watched else None
    if latest_ms and not pending_ms:
        ends_ms = latest_ms + evidence_ms(line.interval_s)
    else:  # It is not shown as up meanwhile, so it can wait longer.
        ends_ms = (pending_ms or line.since_ms) + patience_ms(line.interval_s)
    if now_ms >= ends_ms:
        return CurrentStatus(
            "unknown", "Its checks are due, but no passing result has come.", now_ms + MINUTE_MS
        )
    proven = _has_passed(line, watched, evidence, able, now_ms)
    if watched and (unsettled := _not_plainly_up(watched, list(able), now_ms, ends_ms, proven=proven)):
        return unsettled
    if latest_ms is None:
        return CurrentStatus("pending", "It has not been checked yet.", now_ms + MINUTE_MS)
    if not proven:
        reason = "Its locations are at work, and no check of its own has passed yet."
        return CurrentStatus("pending", reason, now_ms + MINUTE_MS)
    return CurrentStatus("up", "Its latest checks passed.", ends_ms)


def _has_passed(
    line: Listed, watched: Watched | None, evidence: Evidence, able: Mapping[str, int | None], now_ms: int
) -> bool:
    """Whether some location has seen it pass, with no `unknown` and no lapse since."""
    if watched and watched.pending_since_ms:
        return False
    doubted = [*evidence.doubted_at(line.id), *(watched.unproven if watched else ())]
    since_ms = now_ms - evidence_ms(line.interval_s)
    return any((at_ms or 0) > since_ms and name not in doubted for name, at_ms in able.items())


def _is_down(watched: Watched, evidence: Evidence) -> bool:
    """No vote is held during maintenance, so what its locations saw is counted instead."""
    if watched.status == "down" or not (watched.silenced and watched.failing) or watched.withheld:
        return watched.status == "down"
    observers = {*evidence.recorded_ms, *watched.failing} - set(watched.unknown)
    return 2 * len(observers.intersection(watched.failing)) > len(observers)


def _why_down(watched: Watched, evidence: Evidence) -> str:
    if watched.calming:
        return "It is flapping. It passes now, and stays down until it has been well for ten minutes."
    has_places = watched.failing not in ([], [HEARTBEAT])
    lead = f"It fails from {_names(watched.failing)}" if has_places else "It has failed"
    stopped = evidence.absent and not evidence.recorded_ms
    doubt = f" Nothing has come from {_names(evidence.absent)} lately, so that may have changed."
    return _sentence(lead, watched.detail) + (doubt if stopped else "") + why_silenced(watched)


def why_silenced(watched: Watched) -> str:
    if watched.window:
        return f" No one is alerted during the maintenance window {watched.window}."
    if watched.blamed:
        return f" No one is alerted, because it depends on {watched.blamed}, which is down."
    if watched.snoozed:
        return " No one is alerted until its snooze ends."
    if watched.withheld:
        return " Its alert waits for checks of it and of the monitors that it depends on."
    return " No one is alerted." if watched.silenced else ""


def _heartbeat(beat: Beat | None, now_ms: int) -> CurrentStatus:
    if beat and beat.error:
        return CurrentStatus("down", _sentence("It has failed", beat.detail), now_ms + MINUTE_MS)
    if not beat or beat.pending:
        overdue = beat and beat.noticed
        return CurrentStatus(
            "pending",
            f"It has had no ping since it was made or resumed{', and one is overdue' if overdue else ''}.",
        )
    if now_ms <= beat.due_ms:
        # The sweeper announces a missed or extended deadline, so there is no need to ask again each period.
        return CurrentStatus(
            "up", "Its last ping came on time.", max(beat.due_ms + 1, now_ms + _UNOBSERVED_AFTER_MS)
        )
    excuse = f"Its ping has extra time, because {EXCUSE}."
    return CurrentStatus("unknown", excuse if beat.excused_ms else "Its ping is overdue.", now_ms + MINUTE_MS)


def _not_plainly_up(
    watched: Watched, able: Sequence[str], now_ms: int, ends_ms: int, *, proven: bool
) -> CurrentStatus | None:
    if watched.status == "degraded" or watched.failing:
        where = f"It fails from {_names(watched.failing)}, which is not a majority of its locations"
        lead = where if watched.failing else "It answers, but not as well as it should"
        return CurrentStatus("degraded", _sentence(lead, watched.detail) + why_silenced(watched), ends_ms)
    failures_ms = [watched.unconfirmed[name] for name in able if name in watched.unconfirmed]
    if not failures_ms:
        pending = CurrentStatus("pending", "No check has passed yet.", ends_ms)
        return pending if watched.pending_since_ms else None
    reason = _sentence("A failed check is being confirmed", watched.detail)
    if len(failures_ms) == len(able):
        ends_ms = max(failures_ms) + CONFIRMING_MS
    if not proven or now_ms >= ends_ms:
        return CurrentStatus("pending", reason, now_ms + MINUTE_MS)
    return CurrentStatus("up", reason, ends_ms)


def _names(locations: Sequence[str]) -> str:
    return ", ".join(map(display_name, locations))


def _sentence(lead: str, detail: str | None) -> str:
    return f"{lead}: {detail.removesuffix('.')}." if detail else f"{lead}."
