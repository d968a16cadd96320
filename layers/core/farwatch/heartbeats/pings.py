"""Recording a heartbeat's pings."""

import hmac
from typing import Literal

from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.events import outbox
from farwatch.history.tail import write_tail
from farwatch.incidents.apply import apply_results
from farwatch.monitors import beats
from farwatch.monitors.beats import BEATS, FAILED, HEARTBEAT, Beat
from farwatch.monitors.record import MONITORS, Monitor, MonitorRef, PingSchedule
from farwatch.monitors.watch import WATCHED
from farwatch.results.batch import Result
from farwatch.results.outcome import Outcome, Status, Timings
from farwatch.store.collection import version_of
from farwatch.store.retry import retried
from farwatch.store.vault import vault
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import NotFound

Signal = Literal["success", "start", "fail"]

MIN_PING_GAP_MS = 1000
"""A repeat of the same signal sooner than this is acknowledged and not recorded."""
_UNKNOWN = "there is no such heartbeat"


def _load(backend: Backend, ref: MonitorRef) -> tuple[Monitor, str]:
    """With its secret."""
    monitor = MONITORS.value(backend, *ref)
    if not monitor or monitor.deleted_ms or not monitor.schedule:
        raise NotFound(_UNKNOWN)
    return monitor, vault(backend, "checks").open(monitor.schedule.sealed_secret, ref.workspace).decode()


def ping_path(backend: Backend, actor: Actor, monitor_id: str) -> str:
    actor.require(Permission.MONITORS)
    monitor, secret = _load(backend, MonitorRef(actor.workspace, monitor_id))
    return f"/ping/{monitor.workspace}/{monitor.id}/{secret}"


def find_heartbeat(backend: Backend, workspace: str, monitor_id: str, secret: str) -> Monitor:
    monitor, expected = _load(backend, MonitorRef(workspace, monitor_id))
    if not hmac.compare_digest(expected.encode(), secret.encode()):
        raise NotFound(_UNKNOWN)
    return monitor


def ping(backend: Backend, monitor: Monitor, signal: Signal, detail: str | None = None) -> None:
    """A paused heartbeat takes pings and ignores them."""
    if monitor.active and (schedule := monitor.schedule):
        _record_ping(backend, monitor, schedule, signal, detail)


@retried
def _record_ping(
    backend: Backend, monitor: Monitor, schedule: PingSchedule, signal: Signal, detail: str | None
) -> None:
    now_ms = backend.clock.now_ms()
    parts = monitor.shard, monitor.id
    found = backend.table.get_many([BEATS.key(*parts), WATCHED.key(*parts)])
    stored = BEATS.among(found, *parts)
    before = stored.value if stored else beats.new_beat(monitor)
    if signal == "start":
        # Starting again and again without ever finishing must not keep putting the deadline off.
        if not before.started_ms:
            # A failure counts as downtime only until the next deadline, so a start must not put that off.
            expected_ms = min(now_ms, before.expected_ms) if before.error else now_ms
            beat = beats.expecting(replace(before, started_ms=now_ms), schedule, expected_ms)
            backend.table.write(BEATS.put(beat, *parts, expect=version_of(stored)))
        return
    beat = beats.new_beat(monitor, now_ms)
    if signal == "fail":
        beat = replace(beat, error=FAILED, detail=detail or "the job reported a failure")
    repeated = before.error == beat.error and 0 <= now_ms - before.pinged_ms < MIN_PING_GAP_MS
    if repeated and not before.started_ms:
        return
    beat = beats.expecting(beat, schedule, beats.next_expected_ms(schedule, now_ms))
    backend.table.write(BEATS.put(beat, *parts, expect=version_of(stored)))
    result = result_of(beat, monitor.shard, now_ms, took_ms=max(0, now_ms - (before.started_ms or now_ms)))
    write_tail(backend, f"{monitor.id}-{now_ms}", HEARTBEAT, [result])
    if beat.error or WATCHED.key(*parts) in found:
        apply_results(backend, HEARTBEAT, {monitor.ref: [result]})
    if before.pending or now_ms > before.due_ms:
        outbox.republish_pages(backend, [monitor.workspace])  # Status pages show it as having no data.


def result_of(beat: Beat, shard: int, at_ms: int, took_ms: int = 0) -> Result:
    """The result covers the time until the next ping is due."""
    status: Status = "down" if beat.error else "up"
    outcome = Outcome(status, at_ms, Timings(total=took_ms * 1000), error=beat.error, detail=beat.detail)
    stands_s = max(1, -((at_ms - beat.due_ms) // 1000))
    return Result(beat.monitor, beat.workspace, shard, beat.revision, at_ms, outcome, interval_s=stands_s)
