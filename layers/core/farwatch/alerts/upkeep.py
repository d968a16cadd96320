"""What the sweeper and the purges ask of alerts."""

from collections.abc import Iterable

from msgspec.structs import replace

from farwatch.alerts import inbox
from farwatch.alerts.attempts import log_partition
from farwatch.alerts.follow_ups import on_call_partition
from farwatch.alerts.outlets import by_hand_key, outlet_key, outlet_partition
from farwatch.alerts.pacing import Outlet, follow_clock, is_before_a_step
from farwatch.alerts.threads import Timer, read_thread, set_timers, thread_key
from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.backends.table import Delete, Item
from farwatch.channels.store import CHANNEL_COUNT, CHANNELS
from farwatch.channels.wake import wake
from farwatch.events.outbox import BUCKETS
from farwatch.monitors.record import Monitor
from farwatch.store import records
from farwatch.workspaces.record import DEFAULT, list_workspaces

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
    outlets = backend.table.get_many(map(outlet_key, waiting))
    states = {key: follow_clock(records.decode(item, Outlet).value, now_ms) for key, item in outlets.items()}
    paused = {key: outlet for key, outlet in states.items() if outlet.due_ms >= cutoff_ms}
    asleep = [channel for channel in waiting if outlet_key(channel) not in paused]
    wake(backend, asleep)
    limited = [channel for channel in waiting if paused.get(outlet_key(channel), Outlet()).limited]
    wake(backend, limited, urgent=True)

    def overdue(bucket: int) -> list[Timer]:
        items = backend.table.query(f"timers#{bucket}", before=f"{cutoff_ms:013}", limit=_MOST_PER_CALL)
        return records.values(items, Timer)

    timers = [timer for found in in_parallel(overdue, range(BUCKETS)) for timer in found]
    set_timers(backend, timers)
    return len(asleep) + len(timers)


def release_claims(backend: Backend) -> None:
    """Only for a sole server that is starting: whoever held them is dead. Pauses after a failure stay."""
    for workspace in {DEFAULT, *(found.id for found in list_workspaces(backend))}:
        outlets = [records.decode(item, Outlet) for item in backend.table.query(outlet_partition(workspace))]
        freed = [
            records.put(one.key, replace(one.value, claimed_ms=0, due_ms=0))
            for one in outlets
            if one.value.claimed_ms
        ]
        backend.table.write_many([*freed, Delete(by_hand_key(workspace))])
    wake(backend, [head.channel for head in inbox.oldest_of_each(backend)])


def purge_monitor(backend: Backend, monitor: Monitor) -> bool:
    """Its threads, acknowledgements and notes. What the delivery log says of it expires by itself."""
    threads = backend.table.query(thread_key(monitor.workspace, "").partition, prefix=monitor.id)
    _remove_threads(backend, monitor.workspace, threads)
    partition = on_call_partition(monitor.workspace)
    return _remove(backend, backend.table.query(partition, prefix=f"{monitor.id}#", limit=_MOST_PER_CALL))


def purge_workspace(backend: Backend, workspace: str) -> bool:
    def page(partition: str) -> list[Item]:
        return list(backend.table.query(partition, limit=_MOST_PER_CALL))

    for head in inbox.oldest_of_each(backend):
        if head.channel.workspace == workspace:
            inbox.remove(backend, [deliveries := inbox.waiting(backend, head.channel, _MOST_PER_CALL)])
            if len(deliveries) == _MOST_PER_CALL:
                return False
    partitions = (
        log_partition(workspace),
        outlet_partition(workspace),
        CHANNELS.key(workspace, "").partition,
        on_call_partition(workspace),
        CHANNEL_COUNT.key(workspace).partition,
        f"mail#{workspace}",
        f"mail#{workspace}#alerts",
    )
    return _remove_threads(backend, workspace, page(thread_key(workspace, "").partition)) and all(
        _remove(backend, page(partition)) for partition in partitions
    )


def _remove_threads(backend: Backend, workspace: str, found: Iterable[Item]) -> bool:
    items = list(found)
    timers = [
        Timer(workspace, item.key.sort, due_ms) for item in items if (due_ms := read_thread(item).timer_ms)
    ]
    backend.table.write_many([Delete(timer.key) for timer in timers])
    return _remove(backend, items)


def _remove(backend: Backend, items: Iterable[Item]) -> bool:
    deletes = [Delete(item.key) for item in items]
    backend.table.write_many(deletes)
    return len(deletes) < _MOST_PER_CALL
