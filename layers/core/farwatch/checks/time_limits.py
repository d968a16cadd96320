"""`down_after` and `degraded_after`, as both a check and a replay of its result apply them."""

from farwatch.checks.model import MonitorBase
from farwatch.results.outcome import PASSING, Status

SLOW = "slow"


def broken_limit(monitor: MonitorBase, status: Status, took_s: float) -> tuple[float, Status] | None:
    """The limit that makes a result worse, and the status that it then has."""
    if monitor.down_after and took_s > monitor.down_after and status in PASSING:
        return monitor.down_after, "down"
    if monitor.degraded_after and took_s > monitor.degraded_after and status == "up":
        return monitor.degraded_after, "degraded"
    return None
