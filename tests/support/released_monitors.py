"""Monitors as 0.1.0 stored them."""

import msgspec

from farwatch.backends.table import Delete
from farwatch.incidents.store import STATES
from farwatch.monitors import record
from farwatch.monitors.recorded import await_passes
from farwatch.monitors.watch import WATCHED


def as_released(deployment, name):
    """Leaves of a monitor only what 0.1.0 stored for one that never failed."""
    monitor = deployment.monitor(name)
    deployment.backend.table.write(
        record.MONITORS.put(msgspec.structs.replace(monitor, started_ms=None), *monitor.ref),
        Delete(STATES.key(*monitor.ref)),
        Delete(WATCHED.key(monitor.shard, monitor.id)),
    )
    for location in deployment.backend.regions:
        await_passes(deployment.backend, monitor.shard, location, set(), {monitor.id})
