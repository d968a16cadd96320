"""What is known about a heartbeat's pings, and when the next one is due. A paused one has no record."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.fields.spans import Span
from farwatch.fields.times import MINUTE_MS
from farwatch.monitors.record import Monitor, PingSchedule
from farwatch.store.collection import Collection, version_of
from farwatch.store.retry import retried

HEARTBEAT = "heartbeat"
"""The location of a heartbeat's results."""
MISSED = "heartbeat_missed"
FAILED = "heartbeat_failed"
EXCUSE = "Farwatch was not listening, or was off its schedule"

_CLOCK_SKEW_MS = 10_000
"""A job whose clock is a little fast pings just before its cron time, and has not missed it."""
_EARLY_MS = MINUTE_MS
"""How long before its expected time a ping may have been sent, and lost."""
_RETRY_MS = 10_000
_SECOND_CHANCES = 3
"""How many absences may extend a deadline by more than their length. More would hide a dead job."""


class Beat(Struct, omit_defaults=True, kw_only=True):
    monitor: str
    workspace: str
    revision: int
    pinged_ms: int
    """When the job last reported success or failure. 0 if it never has."""
    expected_ms: int
    due_ms: int
    """`expected_ms` and the grace time."""
    started_ms: int | None = None
    error: str | None = None
    detail: str | None = None
    excused_ms: int | None = None
    """A later deadline, set once `due_ms` has passed, for the reason in `EXCUSE`."""
    noticed: bool = False
    """It has never been pinged, and its channels have been told so. Nothing more is due."""

    @property
    def deadline_ms(self) -> int:
        return self.excused_ms or self.due_ms

    @property
    def pending(self) -> bool:
        return not (self.pinged_ms or self.error)


BEATS = Collection("heartbeats#{shard}", "{monitor}", Beat, "A heartbeat's latest ping and next deadline")


def next_expected_ms(schedule: PingSchedule, after_ms: int) -> int:
    if schedule.cron:
        from farwatch.fields.calendar import cron_times

        return next(cron_times(schedule.cron, schedule.timezone, after_ms + _CLOCK_SKEW_MS))
    return after_ms + schedule.period_ms


def new_beat(monitor: Monitor, pinged_ms: int = 0) -> Beat:
    """Pass it to `expecting`."""
    return Beat(
        monitor=monitor.id,
        workspace=monitor.workspace,
        revision=monitor.revision,
        pinged_ms=pinged_ms,
        expected_ms=0,
        due_ms=0,
    )


def expecting(beat: Beat, schedule: PingSchedule, expected_ms: int) -> Beat:
    due_ms = expected_ms + schedule.grace_ms
    return replace(beat, expected_ms=expected_ms, due_ms=due_ms, excused_ms=None, noticed=False)


def earliest_ping_ms(beat: Beat) -> int:
    """An absence that ended before this cannot have lost the ping that is awaited."""
    return beat.started_ms or max(beat.expected_ms - _EARLY_MS, beat.pinged_ms)


def excused_until_ms(beat: Beat, schedule: PingSchedule, absences: Sequence[Span]) -> int:
    """The deadline, given when Farwatch was not listening. The grace time does not run during an absence.

    After one, the job gets a moment to retry. A job that runs again soon gets until that run, because
    it may not retry at all. Soon is within a minute, or within the length of the absence.
    """
    deadline_ms, since_ms = beat.due_ms, earliest_ping_ms(beat)
    for number, (start_ms, end_ms) in enumerate(span for span in absences if span[1] > since_ms):
        if start_ms >= max(deadline_ms, beat.deadline_ms):
            break
        deadline_ms += max(0, end_ms - max(start_ms, beat.expected_ms))
        if number < _SECOND_CHANCES:
            deadline_ms = max(deadline_ms, end_ms + min(schedule.grace_ms, _RETRY_MS))
            next_ms = next_expected_ms(schedule, end_ms)
            if next_ms - end_ms <= max(end_ms - start_ms, MINUTE_MS):
                deadline_ms = max(deadline_ms, next_ms + schedule.grace_ms)
    return deadline_ms


def reschedule(backend: Backend, monitors: Sequence[Monitor]) -> None:
    """After a save. A heartbeat that is paused starts afresh, as pending, when it is resumed."""
    for monitor in monitors:
        _reschedule(backend, monitor)


@retried
def _reschedule(backend: Backend, monitor: Monitor) -> None:
    parts, schedule, now_ms = (monitor.shard, monitor.id), monitor.schedule, backend.clock.now_ms()
    stored = BEATS.get(backend, *parts)
    if stored and stored.value.revision >= monitor.revision:
        return
    if not schedule or not monitor.active:
        if stored:
            backend.table.write(BEATS.delete(*parts, expect=stored.version))
        return
    beat = new_beat(monitor)
    if stored and stored.value.revision >= monitor.target_revision:
        beat = replace(stored.value, revision=monitor.revision)
    # A job cannot have missed a time that was not yet on its schedule.
    if beat.started_ms:
        expected_ms = max(beat.started_ms, now_ms - schedule.grace_ms)
    elif schedule.cron or not beat.pinged_ms:
        expected_ms = next_expected_ms(schedule, now_ms)
    else:
        expected_ms = max(next_expected_ms(schedule, beat.pinged_ms), now_ms)
    backend.table.write(BEATS.put(expecting(beat, schedule, expected_ms), *parts, expect=version_of(stored)))
