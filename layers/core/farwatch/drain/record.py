"""Drain one payload: write the tail, apply what changes a state, and only then delete the payload.

Every step can be repeated, so a crash anywhere is mended by draining the payload again.
"""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError, Conflict
from farwatch.drain.blindness import discount_blindness, shows_blindness
from farwatch.drain.decode import decode_batch
from farwatch.drain.past_outages import find_past_outages
from farwatch.history.tail import write_tail
from farwatch.incidents.apply import apply_results
from farwatch.incidents.apply_facts import apply_facts
from farwatch.incidents.baseline import note_healthy
from farwatch.intake.accept import node_of
from farwatch.intake.parked import park
from farwatch.locations.health import NodeReport, note_batch
from farwatch.monitors.record import MonitorRef
from farwatch.monitors.recorded import note_recorded
from farwatch.monitors.watch import watched_ids
from farwatch.results.batch import Batch, Pointer, Result, for_history

log = logging.getLogger(__name__)


@dataclass
class Drained:
    results: int = 0
    parked: int = 0


def drain_pointer(
    backend: Backend, message: str, on_batch: Callable[[Batch], None] | None = None, *, judge: bool = True
) -> Drained:
    """A message that is no pointer is dropped, so that it cannot block its node.

    Nothing is lost with it: any payload that it stood for is still there for the sweeper.
    """
    try:
        pointer = msgspec.json.decode(message, type=Pointer)
    except msgspec.DecodeError as error:
        log.error("dropped a message that is not a pointer: %s", error)
        return Drained()
    return drain(backend, pointer.payload, on_batch, judge=judge, stored_ms=pointer.stored_ms)


def drain(
    backend: Backend,
    payload: str,
    on_batch: Callable[[Batch], None] | None = None,
    *,
    judge: bool = True,
    stored_ms: int | None = None,
) -> Drained:
    """Raises `BackendError`, which is worth retrying. Whatever a retry would not cure is parked.

    Without `judge`, a region's results go into history, but change no state and are no evidence for a status.
    """
    encoded = backend.blobs.get(payload)
    if encoded is None:
        return Drained()
    batch, poison = decode_batch(encoded)
    if batch and not judge and batch.location not in backend.regions:
        # Its outages are judged by what the regions saw, and the standby still has their results.
        raise BackendError("an agent's results wait until the standby has handed back")
    if batch:
        try:
            discount_blindness(backend, payload, batch)
            if on_batch:
                on_batch(batch)
            poison += _record(backend, payload.rpartition("/")[2], batch, stored_ms, judge=judge)
        except (BackendError, Conflict):
            raise
        except Exception as error:
            poison = [(encoded, error)]
    for rejected, cause in poison:
        park(backend, node_of(payload), rejected, cause)
    backend.blobs.delete(payload)
    return Drained(len(batch.results) if batch else 0, len(poison))


def _record(
    backend: Backend, batch_id: str, batch: Batch, stored_ms: int | None, *, judge: bool
) -> list[tuple[bytes, Exception]]:
    scheduled = for_history(batch.results)
    if scheduled:
        write_tail(backend, batch_id, batch.location, scheduled)
    if judge:
        note_recorded(backend, batch_id, batch.location, batch.results)
    if scheduled and judge:
        note_healthy(backend, batch.location, scheduled)
    inspected = [result for result in batch.results if result.outcome.facts and _has_lasting_facts(result)]
    if inspected and judge:
        apply_facts(backend, batch.location, inspected)
    relevant = _results_that_can_change_state(backend, batch) if judge else {}
    errors = apply_results(backend, batch.location, relevant) if relevant else {}
    find_past_outages(backend, batch.location, scheduled)
    if not batch.results or any(result.recheck is None for result in batch.results):
        report = NodeReport(batch.node, batch.location, backend.clock.now_ms(), shows_blindness(scheduled))
        note_batch(backend, report, stored_ms)
    return [
        (msgspec.msgpack.encode(Batch(1, batch.node, batch.location, relevant[ref])), error)
        for ref, error in errors.items()
    ]


def _has_lasting_facts(result: Result) -> bool:
    facts = result.outcome.facts
    if not facts or result.recheck is not None:
        return False
    return bool(facts.certificate or facts.domain or (facts.dns and result.outcome.status != "unknown"))


def _results_that_can_change_state(backend: Backend, batch: Batch) -> dict[MonitorRef, list[Result]]:
    """The results that could change a state: nearly always none."""
    results = [result for result in batch.results if not result.sub_check]
    watched = {
        result.monitor for result in results if result.recheck is not None or result.outcome.status != "up"
    }
    watched |= watched_ids(backend, {result.shard for result in results if result.monitor not in watched})
    relevant: dict[MonitorRef, list[Result]] = defaultdict(list)
    for result in results if watched else ():
        if result.monitor in watched:
            relevant[MonitorRef(result.workspace, result.monitor)].append(result)
    return relevant
