"""Giving what was set aside another chance, once its cause is fixed."""

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.intake.parked import replay_parked
from farwatch.self_monitoring.depths import every_queue


def redrive(backend: Backend) -> dict[str, int]:
    """Replays parked payloads and dead letters, and says how many of each. Regions fail independently."""
    payloads = replay_parked(backend)
    moved = in_parallel(lambda place: backend.queues.redrive(*place), every_queue(backend))
    return {"parked_payloads": payloads, "dead_letters": sum(moved)}
