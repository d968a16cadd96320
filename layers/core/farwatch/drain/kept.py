"""Whether a node's results are kept already, though the node never heard so.

A repeat is harmless, because readers keep one result per slot. But one that is now dated in the future would
be given another slot by its node, and be counted twice.
"""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import islice
from operator import attrgetter

from farwatch.backends import Backend
from farwatch.backends.parallel import grouped, in_parallel
from farwatch.drain.decode import decode_batch
from farwatch.fields.times import HOUR_MS
from farwatch.history.periods import floor
from farwatch.history.view import View
from farwatch.intake.accept import PAYLOADS
from farwatch.locations.nodes import Node, sender_name
from farwatch.monitors.record import MONITORS, MonitorRef
from farwatch.results.batch import Result, for_history

_MOST_LISTED = 1000
_MOST_READ = 20
"""A node repeats what is unacknowledged in each attempt, so its latest payloads are enough."""


def already_kept(backend: Backend, node: Node, results: Sequence[Result]) -> list[Result]:
    """Payloads are read before history, because one is deleted only after it is recorded."""
    kept = {*_waiting(backend, node), *_recorded(backend, node.location, results)}
    return [result for result in for_history(results) if (result.monitor, result.slot_ms) in kept]


def _waiting(backend: Backend, node: Node) -> Iterator[tuple[str, int]]:
    listed = islice(backend.blobs.list(f"{PAYLOADS}{sender_name(node)}/"), _MOST_LISTED)
    latest = [blob.key for blob in nlargest(_MOST_READ, listed, key=attrgetter("modified_ms"))]
    for encoded in filter(None, in_parallel(backend.blobs.get, latest)):
        batch, _ = decode_batch(encoded)
        for result in for_history(batch.results if batch else ()):
            yield result.monitor, result.slot_ms


def _recorded(backend: Backend, location: str, results: Sequence[Result]) -> Iterator[tuple[str, int]]:
    by_monitor = grouped(results, lambda result: MonitorRef(result.workspace, result.monitor))
    view = View(backend, [found.value for found in MONITORS.get_many(backend, list(by_monitor)).values()])
    for monitor in view.monitors:
        hours = sorted({floor(result.slot_ms, HOUR_MS) for result in by_monitor[monitor.ref]})
        for checks in view.read_hours(monitor, hours):
            if series := checks.get(location):
                yield from ((monitor.id, slot_ms) for slot_ms in series.slot_ms)
