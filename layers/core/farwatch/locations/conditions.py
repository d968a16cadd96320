"""Each location's condition, worked out once a minute, and the notices that it raises.

An episode of trouble is announced when it starts and when it ends, but not when it changes from one kind of
trouble to another.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.parallel import in_parallel
from farwatch.backends.table import Put
from farwatch.events import outbox
from farwatch.events.payloads import LocationData, LocationNotice, Withdrawal
from farwatch.events.types import LOCATION_STALE, NODE_BACK, NODE_BLIND, NODE_SILENT, WITHDRAWN
from farwatch.fields.durations import describe_duration
from farwatch.fields.times import MINUTE_MS, describe_time, format_time
from farwatch.locations.directory import Directory, load_directory
from farwatch.locations.health import Health
from farwatch.locations.names import display_name, owner_of
from farwatch.locations.nodes import node_id
from farwatch.store.collection import Collection, Stored, version_of
from farwatch.workspaces.record import DEFAULT

Trouble = Literal["silent", "stale", "blind"]

_LAST_LOOK = Collection("pipeline", "locations", int, "The minute in which the locations were last checked")
_BLIND_LOOKS = 3
"""One failed self-test may be a moment's trouble."""
_OWN_OUTAGE_MINUTES = 3
_CAUGHT_UP_MS = MINUTE_MS

_NOTICES: dict[Trouble, tuple[str, str]] = {
    "silent": (NODE_SILENT, "has not been heard from since {since}"),
    "stale": (LOCATION_STALE, "has completed none of its work since {since}"),
    "blind": (NODE_BLIND, "cannot see: its checks have come back unknown since {since}"),
}


class Condition(Struct, omit_defaults=True):
    location: str
    trouble: Trouble | None = None
    since_ms: int = 0
    """When the latest episode began."""
    ended_ms: int = 0
    blind_looks: int = 0
    """Minutes in a row that found it blind."""
    notices: int = 0
    """The number of its latest event."""


CONDITIONS = Collection("location-conditions", "{location}", Condition, "Whether a location is in trouble")


def load_conditions(backend: Backend) -> dict[str, Stored[Condition]]:
    return {stored.key.sort: stored for stored in CONDITIONS.scan(backend)}


def watch_locations(backend: Backend) -> int:
    """Returns how many notices it raised. Does nothing if it has already run in this minute."""
    minute = backend.clock.now_ms() // MINUTE_MS
    last = _LAST_LOOK.get(backend)
    if last and last.value == minute:
        return 0
    noticed = []
    # After the deployment's own outage every location looks silent, so they get a minute to report.
    if last and minute - last.value < _OWN_OUTAGE_MINUTES:
        directory, known = load_directory(backend), load_conditions(backend)
        noticed = in_parallel(
            lambda name: _look(backend, directory, name, known.get(name)), directory.locations
        )
    backend.table.write(_LAST_LOOK.put(minute))
    subjects = [subject for subject in noticed if subject]
    outbox.announce(backend, subjects)
    return len(subjects)


def _look(backend: Backend, directory: Directory, name: str, stored: Stored[Condition] | None) -> str | None:
    before = stored.value if stored else Condition(name)
    location, health, now_ms = directory.locations[name], directory.health[name], directory.now_ms
    event = None
    if location.can_run(()) and health.seen_ms != 0:
        lag_ms = location.node.vitals.lag_ms if location.node and location.node.vitals else 0
        after, event = next_condition(before, health, lag_ms, now_ms)
    else:  # No one waits for a node that is switched off, or not installed yet.
        after = replace(before, trouble=None, blind_looks=0)
        if before.trouble:
            after, event = withdrawal(after, "switched off", now_ms)
    if after == before:
        return None
    try:
        put = CONDITIONS.put(after, name, expect=version_of(stored))
        backend.table.write(put, *([outbox.record(event)] if event else []))
    except Conflict:
        return None  # The next minute looks again.
    return event.subject if event else None


def next_condition(
    before: Condition, health: Health, lag_ms: int, now_ms: int
) -> tuple[Condition, outbox.Event | None]:
    fresh = (health.completed_ms or 0) > now_ms - 2 * MINUTE_MS
    looks = min(before.blind_looks + fresh, _BLIND_LOOKS) if health.blind else 0
    after = replace(before, blind_looks=looks)
    trouble: Trouble
    if health.is_silent(now_ms):
        trouble, since_ms = "silent", health.seen_ms or now_ms
    elif health.is_stale(now_ms):
        trouble, since_ms = "stale", health.owed_since_ms or now_ms
    elif looks == _BLIND_LOOKS:
        trouble, since_ms = "blind", now_ms - _BLIND_LOOKS * MINUTE_MS
    elif before.trouble and not health.blind and lag_ms <= _CAUGHT_UP_MS:
        lasted = describe_duration((now_ms - before.since_ms) / 1000)
        return _with_notice(
            replace(after, trouble=None, ended_ms=now_ms), NODE_BACK, f"is back after {lasted}", now_ms
        )
    else:
        return after, None
    if before.trouble:
        return replace(after, trouble=trouble), None
    kind, text = _NOTICES[trouble]
    after = replace(after, trouble=trouble, since_ms=since_ms)
    return _with_notice(after, kind, text.format(since=describe_time(since_ms)), now_ms)


def past_blindness(backend: Backend, location: str, from_ms: int) -> tuple[list[Put], outbox.Event | None]:
    """The write and the event for a blindness found in late results.

    There are none if it belongs to an episode that has been announced.
    """
    stored = CONDITIONS.get(backend, location)
    before, now_ms = stored.value if stored else Condition(location), backend.clock.now_ms()
    if before.trouble or before.ended_ms >= from_ms:
        return [], None
    since = describe_time(from_ms)
    text = f"had no network from {since}: the failures that it reported late count as unknown"
    after, event = _with_notice(replace(before, since_ms=from_ms, ended_ms=now_ms), NODE_BLIND, text, now_ms)
    return [CONDITIONS.put(after, location, expect=version_of(stored))], event


def withdrawal(condition: Condition, reason: str, now_ms: int) -> tuple[Condition, outbox.Event]:
    """Ends the notice of a location that will not be back."""
    after, event = _with_notice(condition, NODE_BACK, f"was {reason}, which ends its warnings", now_ms)
    data = Withdrawal(reason=reason, **asdict(event.data))
    return after, replace(event, type=WITHDRAWN, data=data)


def _with_notice(condition: Condition, kind: str, text: str, now_ms: int) -> tuple[Condition, outbox.Event]:
    # From the clock, so that a node that is removed and added again repeats no event's id.
    number = max(condition.notices + 1, now_ms)
    name, owner = display_name(condition.location), owner_of(condition.location)
    location, since = LocationData(name, private=owner is not None), format_time(condition.since_ms)
    data = LocationNotice(f"Location {name} {text}", location, since)
    subject = f"location-{node_id(condition.location)}"
    event = outbox.Event(owner or DEFAULT, subject, number, kind, now_ms, data)
    return replace(condition, notices=number), event
