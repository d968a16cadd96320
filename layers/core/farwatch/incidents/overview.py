"""Every monitor's status now. It comes from the watch sets, so a healthy monitor costs no read of its own."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache, partial
from itertools import islice
from typing import NamedTuple, get_args

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.parallel import side_by_side
from farwatch.fields.times import is_before_a_step
from farwatch.incidents.status import CurrentStatus, Evidence, MonitorStatus, status_of, why_silenced
from farwatch.locations.directory import Directory, load_directory
from farwatch.locations.names import display_name
from farwatch.monitors.beats import BEATS, Beat
from farwatch.monitors.evidence import Unproven
from farwatch.monitors.listing import Listed, Search, search_as, visible_lines
from farwatch.monitors.recorded import Recorded, load_recorded
from farwatch.monitors.watch import Watched, watched_in
from farwatch.workspaces.access import Actor, Permission


class StatusRow(Struct, frozen=True, gc=False):
    line: Listed
    status: MonitorStatus
    reason: str
    failing: Sequence[str] = ()
    silenced: bool = False
    blamed: str | None = None
    """The name of the monitor whose outage silences it."""
    changes_ms: int | None = None


class StatusInputs(NamedTuple):
    """The records from which some monitors' statuses are worked out."""

    watched: dict[str, Watched]
    beats: dict[str, Beat]
    directory: Directory
    recorded: Recorded


class Totals(NamedTuple):
    statuses: dict[str, int]
    tags: dict[str, int]


def list_rows(
    backend: Backend,
    actor: Actor,
    wanted: Search,
    statuses: Collection[MonitorStatus] = (),
    after: str | None = None,
    limit: int | None = None,
) -> list[StatusRow]:
    """In order of name. `after` is a line's `position`."""
    actor.require(Permission.READ, narrows=True)
    most = None if statuses else limit
    lines = list(islice(search_as(backend, actor, wanted, after, most), most))
    rows = visible_rows(actor, load_status_inputs(backend, lines), lines)
    return [row for row in rows if row.status in statuses][:limit] if statuses else rows


def totals(backend: Backend, actor: Actor, wanted: Search) -> Totals:
    rows = list_rows(backend, actor, wanted)
    statuses: Counter[str] = Counter(row.status for row in rows)
    tags = Counter(tag for row in rows for tag in row.line.tags)
    return Totals(
        {status: statuses[status] for status in get_args(MonitorStatus)}, dict(sorted(tags.items()))
    )


def rows_of(backend: Backend, lines: Sequence[Listed]) -> list[StatusRow]:
    return rows_in(load_status_inputs(backend, lines), lines)


def visible_rows(actor: Actor, inputs: StatusInputs, lines: Sequence[Listed]) -> list[StatusRow]:
    """A limited actor gets the same status, and is not told who is alerted, or what holds an alert back."""
    rows = rows_in(inputs, visible_lines(actor, lines))
    if not actor.limited:
        return rows

    def narrowed(row: StatusRow) -> StatusRow:
        watched = inputs.watched.get(row.line.id)
        reason = row.reason.removesuffix(why_silenced(watched)) if watched else row.reason
        return StatusRow(row.line, row.status, reason, row.failing, changes_ms=row.changes_ms)

    return list(map(narrowed, rows))


def load_status_inputs(
    backend: Backend,
    lines: Sequence[Listed],
    *,
    only_theirs: bool = False,
    directory: Directory | None = None,
) -> StatusInputs:
    """Without `only_theirs`, `watched` also has the other monitors of their shards."""
    running = [line for line in lines if not line.paused_by]
    shards = sorted({line.shard for line in running})
    heartbeats = [(line.shard, line.id) for line in running if line.self_reporting]

    def evidence() -> tuple[Directory, Recorded]:
        known = directory or load_directory(backend)
        places = {
            (shard, name)
            for shard, locations, needs in {(line.shard, line.locations, line.needs) for line in running}
            for name in known.assign(locations, needs)
        }
        return known, load_recorded(backend, places)

    watching, beats, (known, recorded) = side_by_side(
        lambda: watched_in(backend, shards), lambda: BEATS.get_many(backend, heartbeats), evidence
    )
    watched = {found.monitor: found for found in watching}
    if only_theirs:
        watched = {line.id: watched[line.id] for line in running if line.id in watched}
    pinged = {beat.monitor: beat for _, beat, _ in beats.values()}
    return StatusInputs(watched, pinged, known, recorded)


def rows_in(inputs: StatusInputs, lines: Sequence[Listed]) -> list[StatusRow]:
    evidence_for, now_ms = cache(partial(_evidence, inputs)), inputs.directory.now_ms
    plainly_up: dict[tuple[object, ...], tuple[StatusRow, Evidence]] = {}
    rows = []
    for line in lines:
        watched = None if line.paused_by else inputs.watched.get(line.id)
        # Monitors that run on one schedule and are not watched are all up on the same evidence.
        kind = line.type, line.shard, line.interval_s, line.locations, line.needs
        if (plain := not watched and not line.paused_by) and (known := plainly_up.get(kind)):
            like, evidence = known
            if not (evidence.unproven and evidence.doubted_at(line.id)):
                rows.append(StatusRow(line, "up", like.reason, changes_ms=like.changes_ms))
                continue
        if line.self_reporting:
            evidence, plain = Evidence({}, beat=inputs.beats.get(line.id)), False
        else:
            evidence = evidence_for(*kind[1:])
        rows.append(_row(line, watched, status_of(line, watched, evidence, now_ms)))
        if plain and rows[-1].status == "up":
            plainly_up[kind] = rows[-1], evidence
    return rows


def _row(line: Listed, watched: Watched | None, current: CurrentStatus) -> StatusRow:
    status, reason, changes_ms = current
    if not watched:
        return StatusRow(line, status, reason, changes_ms=changes_ms)
    failing = [display_name(name) for name in watched.failing]
    return StatusRow(line, status, reason, failing, watched.silenced, watched.blamed, changes_ms)


def _evidence(
    inputs: StatusInputs, shard: int, interval_s: int, locations: Sequence[str], needs: Sequence[str]
) -> Evidence:
    directory, recorded_ms, absent = inputs.directory, {}, []
    assigned = directory.assign(locations, needs)
    slots_ms = {name: inputs.recorded.last_slot_ms(shard, name, interval_s) for name in assigned}
    for name, slot_ms in slots_ms.items():
        health = directory.health[name]
        if health.is_stale(directory.now_ms):
            absent.append(name)
            continue
        # Just after an upgrade from 0.1.0 no location has counts, so each one's latest batch is used.
        at_ms = slot_ms if any(slots_ms.values()) else health.completed_ms
        recorded_ms[name] = at_ms if at_ms and not is_before_a_step(at_ms, directory.now_ms) else None
    unproven = {name: inputs.recorded.unproven(shard, name, interval_s) for name in recorded_ms}
    return Evidence(
        recorded_ms, absent, {name: which for name, which in unproven.items() if which != Unproven()}
    )
