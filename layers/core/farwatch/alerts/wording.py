"""What an alert says about one event."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from farwatch.alerts.alert import Tone
from farwatch.events.outbox import Event
from farwatch.events.types import ACKNOWLEDGED, DEGRADED, DOWN, ENDS, REMINDER, TEST, WITHDRAWN
from farwatch.fields.base import printable
from farwatch.fields.durations import describe_duration

_MAX_SIGHTINGS = 8
_MAX_CHANGES = 5

STATE_WORDS = {
    DOWN: "down",
    REMINDER: "still down",
    ACKNOWLEDGED: "down and acknowledged",
    DEGRADED: "degraded",
    "monitor.recovered": "recovered",
    "monitor.up": "back to normal",
    "incident.closed": "closed",
}
"""For events that give a monitor's status. Any other is told by its `summary`."""


def tone_of(event: Event) -> Tone:
    if event.type in (DOWN, REMINDER):
        return "critical"
    if event.type in (ACKNOWLEDGED, TEST, WITHDRAWN, "incident.closed"):
        return "info"
    return "good" if event.type in ENDS else "warning"


def name_of(event: Event) -> str:
    return printable(event.data.get("monitor", {}).get("name", ""), 80)


def link_of(event: Event, public_url: str) -> str | None:
    for kind in ("incident", "monitor"):
        if public_url and event.data.get(kind):
            return f"{public_url}/{kind}s/{event.data[kind]['id']}"
    return public_url or None


def runbook_of(event: Event) -> str | None:
    return None if _is_an_end(event) else event.data.get("monitor", {}).get("runbook")


def _is_an_end(event: Event) -> bool:
    return event.type in (*ENDS, WITHDRAWN)


def title_of(event: Event) -> str:
    name, incident = name_of(event), event.data.get("incident") or {}
    if event.type not in STATE_WORDS:
        summary = str(event.data.get("summary", event.type))
        return summary if summary.startswith(name) else f"{name}: {summary}"
    if event.type == "monitor.recovered":
        return f"{name} recovered after {describe_duration(incident['duration_s'])}"
    if event.type == "incident.closed":
        return f"{name} was {incident['close_reason']}, which closes its incident"
    if event.type == ACKNOWLEDGED:
        return f"{name} is down, and {event.data['acknowledged_by']} has acknowledged it"
    return f"{name} is {STATE_WORDS[event.type]}"


def gist_of(event: Event) -> str:
    """The one fact to give beside a monitor's name in a list."""
    incident = event.data.get("incident")
    if incident and incident["closed_at"]:
        return f"{incident['close_reason']} after {describe_duration(incident['duration_s'])}"
    details = (seen["detail"] for seen in event.data.get("locations", ()) if seen["detail"])
    return str((incident and incident["detail"]) or next(details, STATE_WORDS[event.type]))


def lines_of(event: Event) -> Iterator[str]:
    data, incident = event.data, event.data.get("incident")
    if event.type not in STATE_WORDS:
        yield str(data.get("summary", event.type))
    elif incident and not incident["closed_at"]:
        yield gist_of(event)
    if (description := data.get("monitor", {}).get("description")) and not _is_an_end(event):
        yield description
    if target := data.get("monitor", {}).get("target"):
        yield f"Target: {target}"
    if event.type not in STATE_WORDS:
        return
    if incident:
        yield from _incident_lines(event, incident)
    if event.type in (DOWN, DEGRADED):
        for change in data.get("changes", ())[:_MAX_CHANGES]:
            yield "Changed since it was healthy: {what}, from {before} to {after}".format_map(change)
        yield from _sighting_lines(data.get("locations", []))


def _incident_lines(event: Event, incident: dict[str, Any]) -> Iterator[str]:
    opened = datetime.fromisoformat(incident["opened_at"])
    since = f"{opened:%Y-%m-%d %H:%M:%S} UTC"
    if incident["closed_at"]:
        yield f"Down for {describe_duration(incident['duration_s'])}, from {since}"
        yield f"The cause was: {incident['detail']}"
        if event.data.get("status") == "degraded":
            yield "It is reachable again, but degraded"
        return
    age = describe_duration(max(0, event.at_ms / 1000 - opened.timestamp()))
    yield f"Since {since}" if event.type == DOWN else f"Since {since} ({age})"
    agreeing = incident["confirmed_by"]
    if incident["confirmed_alone"]:
        yield f"Seen from {', '.join(agreeing)} alone: no other location could look"
    else:
        yield f"Confirmed by {len(agreeing)} of {incident['observers']} locations: {', '.join(agreeing)}"
    if event.data.get("escalated"):
        yield "Escalated, because no one has acknowledged it"


def _sighting_lines(sightings: list[dict[str, Any]]) -> Iterator[str]:
    """Locations that saw the same share a line."""
    alike: dict[str, list[str]] = {}
    for seen in sorted(sightings, key=lambda seen: seen["status"] == "up"):
        alike.setdefault(seen["detail"] or seen["status"], []).append(seen["name"])
    for saw, names in list(alike.items())[:_MAX_SIGHTINGS]:
        yield f"{printable(', '.join(names), 120)}: {saw}"
    if more := sum(map(len, list(alike.values())[_MAX_SIGHTINGS:])):
        yield f"and {more} more locations"
