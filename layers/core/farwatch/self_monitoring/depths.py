"""How much is waiting, or has been set aside, in every region."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError
from farwatch.backends.parallel import in_parallel
from farwatch.backends.queues import QUEUES, Depth, Queue
from farwatch.intake.parked import parked

MOST_COUNTED = 1000
SURVEY_EVERY_MINUTES = 5


def every_queue(backend: Backend, queues: Iterable[Queue] = QUEUES) -> list[tuple[Queue, str | None]]:
    return [(queue, region) for queue in queues for region in (backend.regions if queue.regional else [None])]


def queue_depths(backend: Backend) -> dict[str, Depth | None]:
    """By name, such as `alerts` or `work in eu-west-1`. None for one that cannot be reached."""

    def depth(place: tuple[Queue, str | None]) -> Depth | None:
        with suppress(BackendError):
            return backend.queues.depth(*place)
        return None

    places = every_queue(backend)
    names = [f"{queue.name} in {region}" if region else queue.name for queue, region in places]
    return dict(zip(names, in_parallel(depth, places), strict=True))


def count_parked(backend: Backend) -> int:
    return len(list(islice(parked(backend), MOST_COUNTED)))


def count_set_aside(backend: Backend) -> int:
    """Dead letters in every region, and parked payloads: whatever waits for `farwatch redrive`."""
    return count_parked(backend) + sum(depth.dead for depth in queue_depths(backend).values() if depth)
