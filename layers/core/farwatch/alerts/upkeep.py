"""What the sweeper and the purges ask of alerts."""

from msgspec.structs import replace

from farwatch.alerts import inbox
from farwatch.alerts.channel_state import CHANNEL_STATES, MANUAL_SEND, TURNS
from farwatch.alerts.fan_out import ALERT_STATES
from farwatch.alerts.pacing import ChannelState, follow_clock
from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.backends.table import Delete
from farwatch.channels.wake import wake
from farwatch.events.outbox import BUCKETS
from farwatch.events.timers import TIMERS, Timer, set_timers
from farwatch.fields.times import is_before_a_step
from farwatch.monitors.record import Monitor
from farwatch.workspaces.record import workspace_ids

_OVERDUE_AFTER_MS = 5000
_MOST_PER_CALL = 1000


def wake_overdue(backend: Backend) -> int:
    """Replace the wake-ups and timer messages that a crash lost. Returns how many."""
    now_ms = backend.clock.now_ms()
    cutoff_ms = now_ms - _OVERDUE_AFTER_MS
    waiting = [
        head.channel
        for head in inbox.oldest_of_each(backend)
        if head.queued_ms < cutoff_ms or is_before_a_step(head.queued_ms, now_ms)
    ]
    found = CHANNEL_STATES.get_many(backend, [(channel.workspace, channel.inbox) for channel in waiting])
    asleep, limited = [], []
    for channel in waiting:
        stored = found.get((channel.workspace, channel.inbox))
        state = follow_clock(stored.value, now_ms) if stored else ChannelState()
        if state.due_ms < cutoff_ms:
            asleep.append(channel)
        elif state.limited:
            limited.append(channel)
    wake(backend, asleep)
    wake(backend, limited, urgent=True)

    def overdue(bucket: int) -> list[Timer]:
        return TIMERS.values(backend, bucket, before=f"{cutoff_ms:013}", limit=_MOST_PER_CALL)

    timers = [timer for some in in_parallel(overdue, range(BUCKETS)) for timer in some]
    set_timers(backend, timers)
    return len(asleep) + len(timers)


def release_claims(backend: Backend) -> None:
    """Only for a sole server that is starting: whoever held them is dead. Pauses after a failure stay."""
    for workspace in workspace_ids(backend):
        freed = [
            CHANNEL_STATES.put(replace(state, claimed_ms=0, due_ms=0), workspace, key.sort)
            for key, state, _ in CHANNEL_STATES.scan(backend, workspace)
            if state.claimed_ms
        ]
        backend.table.write_many([*freed, MANUAL_SEND.collection.delete(workspace)])
        TURNS.clear(backend, workspace)
    wake(backend, [head.channel for head in inbox.oldest_of_each(backend)])


def purge_monitor(backend: Backend, monitor: Monitor) -> bool:
    """Its alert states, whose subjects start with its id. Its entries in the delivery log expire."""
    return _remove_states(backend, monitor.workspace, monitor.id)


def purge_workspace(backend: Backend, workspace: str) -> bool:
    """Its inboxes and timers, which are kept by bucket."""
    for head in inbox.oldest_of_each(backend):
        if head.channel.workspace == workspace:
            inbox.remove(backend, [deliveries := inbox.waiting(backend, head.channel, _MOST_PER_CALL)])
            if len(deliveries) == _MOST_PER_CALL:
                return False
    return _remove_states(backend, workspace)


def _remove_states(backend: Backend, workspace: str, subjects_start: str = "") -> bool:
    """With their timers."""
    found = list(ALERT_STATES.scan(backend, workspace, subjects_start, limit=_MOST_PER_CALL))
    timers = [Timer(workspace, key.sort, state.timer_ms) for key, state, _ in found if state.timer_ms]
    backend.table.write_many([Delete(timer.key) for timer in timers])
    backend.table.write_many([Delete(stored.key) for stored in found])
    return len(found) < _MOST_PER_CALL
