"""Giving what was set aside another chance, once its cause is fixed."""

import time

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.backends.queues import RETIRED, Message, Queue
from farwatch.intake.parked import replay_parked
from farwatch.self_monitoring.depths import every_queue


def redrive(backend: Backend) -> dict[str, int]:
    """Replays parked payloads and dead letters, and says how many of each. Regions fail independently."""
    payloads = replay_parked(backend)
    moved = in_parallel(lambda place: backend.queues.redrive(*place), every_queue(backend))
    empty_retired_queues(backend)
    return {"parked_payloads": payloads, "dead_letters": sum(moved)}


def empty_retired_queues(backend: Backend, within_s: float = 0) -> int:
    """Moves their messages and dead letters to the queues that replace them. Returns how many are left.

    A message that is delayed, or that an old function had taken, can be moved only when it is visible again.
    """
    deadline, places = time.monotonic() + within_s, every_queue(backend, RETIRED)
    while (left := sum(in_parallel(lambda place: _forward(backend, *place), places))) and (
        time.monotonic() < deadline
    ):
        time.sleep(1)
    return left


def _forward(backend: Backend, queue: Queue, region: str | None) -> int:
    queues = backend.queues
    queues.redrive(queue, region)
    while messages := queues.receive(queue, region):
        queues.send(RETIRED[queue], [Message(message.body) for message in messages], region)
        queues.delete(queue, [message.receipt for message in messages], region)
    return sum(queues.depth(queue, region))
