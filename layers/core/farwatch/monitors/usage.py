"""How many monitors a workspace has, and whether it has room for more."""

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.table import ABSENT
from farwatch.monitors.record import Monitor
from farwatch.store.collection import Collection, Stored
from farwatch.workspaces.errors import OverLimit
from farwatch.workspaces.plans import Plan

MAX_MONITORS = 100_000
"""In one workspace, paused ones included, whatever its plan."""


class MonitorUsage(Struct):
    """Written with every change to a workspace's monitors, so that racing changes take turns."""

    active: int = 0
    paused: int = 0
    shards: set[int] = set()

    def room(self, plan: Plan) -> int:
        most = MAX_MONITORS - self.paused
        return min(most, most if plan.monitors is None else plan.monitors) - self.active

    def count(self, plan: Plan, before: Monitor | None, after: Monitor) -> None:
        """Raises `OverLimit`."""
        for monitor, step in ((before, -1), (after, 1)):
            if monitor and not monitor.deleted_ms:
                self.active += step * monitor.active
                self.paused += step * (not monitor.active)
        self.shards.add(after.shard)
        started = after.active and not (before and before.active)
        if started and plan.monitors is not None and self.active > plan.monitors:
            raise OverLimit(f"the {plan.name!r} plan allows {plan.monitors:,} monitors: pause or delete one")
        if self.active + self.paused > MAX_MONITORS:
            raise OverLimit(f"a workspace can have at most {MAX_MONITORS:,} monitors")


USAGE = Collection(
    "monitor-usage#{workspace}", "usage", MonitorUsage, "The counts and shards of a workspace's monitors"
)


def load_usage(backend: Backend, workspace: str) -> Stored[MonitorUsage]:
    return USAGE.get(backend, workspace) or Stored(USAGE.key(workspace), MonitorUsage(), ABSENT)
