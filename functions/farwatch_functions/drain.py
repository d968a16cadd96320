"""Record the batches that the results and answers queues point at."""

from farwatch.drain.record import drain_pointer
from farwatch_functions.batches import queue_handler
from farwatch_functions.observability import count
from farwatch_functions.runtime import Runtime


def _handle(current: Runtime, body: str) -> None:
    if parked := drain_pointer(current.backend, body, current.on_batch).parked:
        count(Parked=parked)


handler = queue_handler(_handle)
