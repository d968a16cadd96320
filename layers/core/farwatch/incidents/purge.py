"""What a monitor's purge cannot find by key: its diagnoses, and the workspace's copy of its incidents."""

from itertools import islice

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.backends.table import Delete
from farwatch.incidents.store import DIAGNOSES, INCIDENTS, MONITOR_INCIDENTS
from farwatch.monitors.record import Monitor
from farwatch.store.ownership import MOST_PER_CALL


def purge_monitor(backend: Backend, monitor: Monitor) -> bool:
    blobs = backend.blobs.list(f"{DIAGNOSES}{monitor.workspace}/{monitor.id}/")
    bodies = [blob.key for blob in islice(blobs, MOST_PER_CALL)]
    in_parallel(backend.blobs.delete, bodies)
    own = MONITOR_INCIDENTS.keys(backend, *monitor.ref, most=MOST_PER_CALL)
    # The monitor's own copies are how the workspace's are found, so they go second.
    backend.table.write_many([INCIDENTS.delete(monitor.workspace, key.sort) for key in own])
    backend.table.write_many([Delete(key) for key in own])
    return max(len(own), len(bodies)) < MOST_PER_CALL
