"""Noticing the pings that do not come."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.parallel import in_parallel
from farwatch.events import outbox
from farwatch.events.payloads import MonitorNotice
from farwatch.events.types import NEVER_PINGED
from farwatch.fields.durations import describe_duration
from farwatch.fields.spans import Span
from farwatch.fields.times import is_before_a_step
from farwatch.heartbeats.leaps import Leap, surely_late_ms
from farwatch.heartbeats.listening import FROZEN_MS, Listener, note_alive
from farwatch.heartbeats.pings import result_of
from farwatch.history.absences import load_absences
from farwatch.history.periods import Period
from farwatch.history.tail import write_tail
from farwatch.incidents.apply import apply_results
from farwatch.incidents.events import describe_monitor
from farwatch.monitors import beats
from farwatch.monitors.beats import BEATS, HEARTBEAT, MISSED, Beat
from farwatch.monitors.record import MONITORS, Monitor, MonitorRef, PingSchedule
from farwatch.monitors.shards import load_shards
from farwatch.monitors.watch import WATCHED
from farwatch.results.facts import format_instant
from farwatch.results.outcome import Outcome
from farwatch.store.collection import Stored


def sweep_heartbeats(
    backend: Backend, pings_get_in: Callable[[], bool], listener: Listener | None = None
) -> int:
    """Returns how many states it had to change."""
    # Deadlines are judged at a time that is read first, so a freeze later in the sweep cannot pass one.
    # A freeze too short to notice may have left a ping unread, so under `serve` that time is a bit earlier.
    now_ms = backend.clock.now_ms() - (FROZEN_MS if listener else 0)
    shards = list(load_shards(backend))
    stored = dict(
        zip(shards, in_parallel(lambda shard: list(BEATS.scan(backend, shard)), shards), strict=True)
    )
    every = [found for members in stored.values() for found in members]
    overdue = [found.value for found in every if _is_overdue(found.value, now_ms)]
    late = any(beat.expected_ms <= now_ms and beat.pinged_ms and not beat.error for _, beat, _ in every)
    stepped_ms, leaps = note_alive(
        backend, listener=listener, pings_get_in=pings_get_in, awaited=late or bool(overdue)
    )
    if stepped_ms:
        in_parallel(lambda found: _follow_step(backend, found, stepped_ms), every)
        return 0
    # A step is reported only once, and the sweep that was told of it may have failed.
    ahead = [found for found in every if _is_before_a_step(found.value, backend.clock.now_ms())]
    in_parallel(lambda found: _follow_step(backend, found, 0), ahead)
    since_ms = min(map(beats.earliest_ping_ms, overdue), default=None)
    absences = [] if since_ms is None else load_absences(backend, Period(since_ms, now_ms))
    changed = in_parallel(
        lambda shard: _sweep_shard(backend, shard, stored[shard], absences, leaps, now_ms), shards
    )
    return sum(changed)


def _is_overdue(beat: Beat, now_ms: int) -> bool:
    return beat.deadline_ms <= now_ms and not beat.noticed


def _is_before_a_step(beat: Beat, now_ms: int) -> bool:
    return is_before_a_step(max(beat.pinged_ms, beat.started_ms or 0), now_ms)


def _scheduled(backend: Backend, beat: Beat) -> tuple[Monitor, PingSchedule] | None:
    """None if the record is out of date, which this mends."""
    monitor = MONITORS.value(backend, beat.workspace, beat.monitor)
    if monitor and monitor.schedule and monitor.revision == beat.revision:
        return monitor, monitor.schedule
    beats.reschedule(backend, [monitor] if monitor else [])
    return None


def _follow_step(backend: Backend, stored: Stored[Beat], stepped_ms: int) -> None:
    """A period and a job's run are lengths of time, so they move with the clock. A cron time does not."""
    beat, now_ms = stored.value, backend.clock.now_ms()
    if beat.noticed or not (found := _scheduled(backend, beat)):
        return
    schedule = found[1]
    if schedule.cron and not beat.started_ms:
        return
    # A ping that came after the step is already on the new clock, and this bound leaves it there.
    latest_ms = now_ms if beat.started_ms else beats.next_expected_ms(schedule, now_ms)
    expected_ms = min(beat.expected_ms + max(stepped_ms, 0), latest_ms)
    moved = replace(beat, pinged_ms=min(beat.pinged_ms, now_ms), started_ms=beat.started_ms and expected_ms)
    with suppress(Conflict):  # It was pinged just now.
        backend.table.write(BEATS.replace(stored, beats.expecting(moved, schedule, expected_ms)))


def _sweep_shard(
    backend: Backend,
    shard: int,
    stored: Sequence[Stored[Beat]],
    absences: Sequence[Span],
    leaps: Sequence[Leap],
    now_ms: int,
) -> int:
    if not stored:
        return 0
    overdue = [found for found in stored if _is_overdue(found.value, now_ms)]
    judged = in_parallel(lambda found: _judge(backend, shard, found, absences, leaps, now_ms), overdue)
    missed_ms = {found.key: at_ms for found, at_ms in zip(overdue, judged, strict=True) if at_ms}
    # Every record is compared with the watch set, which also repairs a crash or a race with a ping.
    failing = {entry.monitor for entry in WATCHED.values(backend, shard) if entry.failing}
    suspects = [
        (shard, beat.monitor)
        for key, beat, _ in stored
        if key in missed_ms or (not beat.pending and bool(beat.error) != (beat.monitor in failing))
    ]
    # They are read again, because a ping may have come since the sweep began.
    differing = {}
    for key, beat, _ in BEATS.get_many(backend, suspects).values():
        if not beat.pending and bool(beat.error) != (beat.monitor in failing):
            at_ms = (beat.error == MISSED and missed_ms.get(key)) or backend.clock.now_ms()
            differing[MonitorRef(beat.workspace, beat.monitor)] = [result_of(beat, shard, at_ms)]
    if differing:
        apply_results(backend, HEARTBEAT, differing)
    return len(differing)


def _judge(
    backend: Backend,
    shard: int,
    stored: Stored[Beat],
    absences: Sequence[Span],
    leaps: Sequence[Leap],
    now_ms: int,
) -> int | None:
    """Returns the deadline that it missed, if it did."""
    beat = stored.value
    if not (found := _scheduled(backend, beat)):
        return None
    monitor, schedule = found
    deadline_ms = max(
        beats.excused_until_ms(beat, schedule, absences),
        surely_late_ms(beat, schedule, leaps),
        beat.deadline_ms,
    )
    with suppress(Conflict):  # It was pinged just now.
        if deadline_ms > now_ms:
            _excuse(backend, shard, stored, deadline_ms)
        elif beat.pending and not beat.started_ms:
            _announce_never_pinged(backend, monitor, stored)
        else:
            _miss(backend, shard, stored, schedule, absences, deadline_ms, now_ms)
            return deadline_ms
    return None


def _excuse(backend: Backend, shard: int, stored: Stored[Beat], deadline_ms: int) -> None:
    beat = stored.value
    backend.table.write(BEATS.replace(stored, replace(beat, excused_ms=deadline_ms)))
    if not (beat.excused_ms or beat.pending):
        outcome = Outcome("unknown", beat.due_ms, error="intake_down", detail=beats.EXCUSE)
        result = replace(result_of(beat, shard, beat.due_ms), outcome=outcome)
        write_tail(backend, f"{beat.monitor}-{beat.due_ms}", HEARTBEAT, [result])
        outbox.republish_pages(backend, [beat.workspace])


def _miss(
    backend: Backend,
    shard: int,
    stored: Stored[Beat],
    schedule: PingSchedule,
    absences: Sequence[Span],
    deadline_ms: int,
    now_ms: int,
) -> None:
    beat = stored.value
    overran = beat.started_ms and beat.started_ms <= beat.expected_ms
    what = "the job started and did not finish" if overran else "no ping came"
    detail = f"{what} within the grace time of {describe_duration(schedule.grace_ms / 1000)}"
    since_ms = beats.earliest_ping_ms(beat)
    if away := [span for span in absences if span[1] > since_ms and span[0] < beat.due_ms]:
        until = format_instant(away[-1][1] // 1000)
        detail += f"; Farwatch was not listening when the ping was due, until {until}, and may have lost it"
    expected_ms = beats.next_expected_ms(schedule, max(beat.expected_ms, now_ms - schedule.grace_ms))
    after = beats.expecting(
        replace(beat, started_ms=None, error=MISSED, detail=detail), schedule, expected_ms
    )
    backend.table.write(BEATS.replace(stored, after))
    write_tail(backend, f"{beat.monitor}-{deadline_ms}", HEARTBEAT, [result_of(after, shard, deadline_ms)])


def _announce_never_pinged(backend: Backend, monitor: Monitor, stored: Stored[Beat]) -> None:
    """This opens no incident: the job may be working, and only have the wrong URL."""
    now_ms = backend.clock.now_ms()
    what = "has had no ping since it was resumed" if monitor.pauses else "is overdue for its first ping"
    summary = f"{monitor.name} {what}: check that its job calls the URL"
    data = MonitorNotice(summary, describe_monitor(monitor))
    event = outbox.Event(
        monitor.workspace, f"{monitor.id}-first-ping", now_ms, NEVER_PINGED, now_ms, data, monitor.channels
    )
    noticed = BEATS.replace(stored, replace(stored.value, noticed=True))
    outbox.commit(backend, [noticed], event)
