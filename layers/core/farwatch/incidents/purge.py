"""Removing what is known about a monitor: its incidents, timelines, diagnoses and state."""

from itertools import islice

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.backends.table import Delete
from farwatch.incidents import store
from farwatch.incidents.store import INCIDENTS, INSPECTIONS, MONITOR_INCIDENTS, STATES, TIMELINES
from farwatch.maintenance.windows import WINDOWS
from farwatch.monitors.beats import BEATS
from farwatch.monitors.record import Monitor
from farwatch.monitors.watch import WATCHED

_MOST_PER_CALL = 500


def purge_monitor(backend: Backend, monitor: Monitor) -> bool:
    ref, table = monitor.ref, backend.table
    incidents, timeline = (
        [item.key for item in table.query(key.partition, limit=_MOST_PER_CALL)]
        for key in (MONITOR_INCIDENTS.key(*ref), TIMELINES.key(*ref))
    )
    folder = store.body_key(ref, 0, "").rpartition("/")[0]
    bodies = [blob.key for blob in islice(backend.blobs.list(f"{folder}/"), _MOST_PER_CALL)]
    in_parallel(backend.blobs.delete, bodies)
    # The monitor's own copies are how the workspace's are found, so they go second.
    table.write_many([Delete(INCIDENTS.key(ref.workspace, key.sort)) for key in incidents])
    single = [
        STATES.key(*ref),
        INSPECTIONS.key(*ref),
        WATCHED.key(monitor.shard, monitor.id),
        BEATS.key(monitor.shard, monitor.id),
    ]
    table.write_many([Delete(key) for key in (*incidents, *timeline, *single)])
    return max(len(incidents), len(timeline), len(bodies)) < _MOST_PER_CALL


def purge_workspace(backend: Backend, workspace: str) -> bool:
    """Its maintenance windows, past versions included."""
    items = list(backend.table.query(WINDOWS.key(workspace, "").partition, limit=_MOST_PER_CALL))
    backend.table.write_many([Delete(item.key) for item in items])
    return len(items) < _MOST_PER_CALL
