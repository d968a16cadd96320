"""The check log, with a stored diagnosis beside each failure that has one.

A result keeps only its error and timings. Assertions and headers are kept only when what a location
observes changes: in the monitor's state, and in its incidents' timelines.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.fields.times import to_ms
from farwatch.history.log import LogPage
from farwatch.incidents.state import Incident, Observation, State
from farwatch.incidents.store import STATES, TIMELINES
from farwatch.locations.names import display_name
from farwatch.monitors.record import Monitor

_MOST_TIMELINES = 10


class LoggedCheck(NamedTuple):
    check: dict[str, Any]
    at_ms: int
    incident: Incident | None = None
    observation: Observation | None = None
    """From the same location, with the same error and detail, and nearest in time."""


def entries_of(
    backend: Backend, monitor: Monitor, page: LogPage, incidents: Sequence[Incident]
) -> list[LoggedCheck]:
    entries = [LoggedCheck(check, to_ms(check["started_at"])) for check in page.checks]
    if not any(entry.check["error"] for entry in entries):
        return entries
    entries = [entry._replace(incident=_around(incidents, entry.at_ms)) for entry in entries]
    ids = list(dict.fromkeys(entry.incident.id for entry in entries if entry.incident))[:_MOST_TIMELINES]
    found = in_parallel(lambda incident: _observations(backend, monitor, incident), [None, *ids])
    observations = [seen for some in found for seen in some if seen.diagnosis]
    return [entry._replace(observation=_nearest(observations, entry)) for entry in entries]


def _around(incidents: Sequence[Incident], at_ms: int) -> Incident | None:
    return next((each for each in incidents if each.opened_ms <= at_ms <= (each.closed_ms or at_ms)), None)


def _observations(backend: Backend, monitor: Monitor, incident: str | None) -> list[Observation]:
    """Those of an incident, or else those of the state."""
    if incident:
        return [
            seen for entry in TIMELINES.values(backend, *monitor.ref, incident) for seen in entry.observations
        ]
    stored = STATES.get(backend, *monitor.ref)
    state = stored.value if stored else State()
    return [
        *state.confirmed.values(),
        *state.unconfirmed.values(),
        *([state.suspicion.first] if state.suspicion else ()),
    ]


def _nearest(observations: Sequence[Observation], entry: LoggedCheck) -> Observation | None:
    wanted = entry.check["location"], entry.check["error"], entry.check["detail"]
    alike = (
        seen for seen in observations if (display_name(seen.location), seen.error, seen.detail) == wanted
    )
    return min(alike, key=lambda seen: abs(seen.at_ms - entry.at_ms), default=None)
