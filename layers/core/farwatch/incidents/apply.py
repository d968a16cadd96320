"""Running the state machine against the table: read, advance, write if anything changed, then send."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError
from farwatch.backends.parallel import chunks, chunks_by_weight, in_parallel
from farwatch.backends.queues import RECHECKS
from farwatch.backends.table import MAX_TRANSACTION_BYTES, MAX_TRANSACTION_WRITES, Item, Key, Put, Write
from farwatch.events import outbox
from farwatch.incidents.dependencies import has_outage, is_undecided
from farwatch.incidents.excerpt import excerpt_of
from farwatch.incidents.machine import advance
from farwatch.incidents.rules_loader import RulesLoader
from farwatch.incidents.state import MachineStep, Observation, State
from farwatch.incidents.store import DIAGNOSES, STATES
from farwatch.incidents.writes import step_writes, watched_of
from farwatch.locations.hand_out import hand_out, inline_work
from farwatch.monitors.record import MONITORS, Monitor, MonitorRef
from farwatch.monitors.usage import load_usage
from farwatch.monitors.watch import Watched, watched_in
from farwatch.results.batch import Result
from farwatch.results.work import Task
from farwatch.store.collection import Stored, version_of
from farwatch.store.retry import retry_conflicts

log = logging.getLogger(__name__)

_MONITORS_PER_READ = 50
_OBSERVATIONS_PER_STEP = 12
"""Bounds the events and timeline entries of one step, so that it always fits a transaction."""


@dataclass
class _Pending:
    """One monitor's results, from one location, that are still to be applied."""

    ref: MonitorRef
    results: Sequence[Result]
    wanted_since_ms: int | None = None
    """A dependant needs a check of it that is no older than this."""
    done: bool = False
    error: Exception | None = None
    steps: list[tuple[Monitor, MachineStep]] = field(default_factory=list)


def apply_results(
    backend: Backend, location: str, results: Mapping[MonitorRef, Sequence[Result]]
) -> dict[MonitorRef, Exception]:
    """Returns the monitors whose results raise an error that a retry would only repeat."""
    pending = [
        _Pending(ref, sorted(own, key=lambda result: result.outcome.started_ms))
        for ref, own in results.items()
    ]
    _Applier(backend, location).run(pending)
    return {item.ref: item.error for item in pending if item.error}


def review(backend: Backend, refs: Sequence[MonitorRef]) -> None:
    """Bring states up to date without a result: after an edit, or when rechecks are overdue."""
    pending = [_Pending(ref, ()) for ref in refs]
    _Applier(backend, enforce_deadline=True).run(pending)
    for item in pending:
        if item.error:
            log.error("the state of monitor %s cannot be reviewed: %r", item.ref.id, item.error)


class _Applier:
    def __init__(self, backend: Backend, location: str = "", *, enforce_deadline: bool = False) -> None:
        self.backend = backend
        self.location = location
        self.enforce_deadline = enforce_deadline
        self.loader = RulesLoader(backend)
        self.shown_changed: set[str] = set()
        """Workspaces in which a monitor may have changed status, or was silenced or released."""
        self.inquiries: dict[MonitorRef, int] = {}
        """The parents that dependants want checked."""
        self.decided: set[str] = set()
        """Workspaces in which a parent has reached a verdict."""

    def run(self, pending: list[_Pending]) -> None:
        try:
            in_parallel(self._finish, chunks(pending, _MONITORS_PER_READ))
        finally:
            self._send([step for item in pending for step in item.steps])
        self._follow_dependencies()

    def _follow_dependencies(self) -> None:
        """If this is lost in a crash, the sweeper reviews the dependants, and they ask again."""
        if self.inquiries:
            parents = [_Pending(ref, (), since_ms) for ref, since_ms in self.inquiries.items()]
            _Applier(self.backend).run(parents)
        waiting = [
            _Pending(MonitorRef(workspace, watched.monitor), ())
            for workspace in self.decided
            for watched in watched_in(self.backend, load_usage(self.backend, workspace).value.shards)
            if watched.workspace == workspace and watched.withheld and not watched.blamed
        ]
        if waiting:
            _Applier(self.backend).run(waiting)

    def _finish(self, chunk: Sequence[_Pending]) -> None:
        while any(not item.done for item in chunk):
            retry_conflicts(lambda: self._attempt([item for item in chunk if not item.done]))

    def _attempt(self, chunk: list[_Pending]) -> None:
        """Nodes drain in parallel, so each write is conditional on what was read."""
        found = self.backend.table.get_many(
            key for item in chunk for key in (item.ref.key, STATES.key(*item.ref))
        )
        changes = self._changes(chunk, found)
        for group in chunks_by_weight(changes, lambda change: _weight(change[3]), MAX_TRANSACTION_WRITES):
            self.backend.table.write(*(write for *_, writes in group for write in writes))
            for item, record, step, _ in group:
                item.steps.append((record, step))
                _consume(item)

    def _changes(
        self, chunk: list[_Pending], found: Mapping[Key, Item]
    ) -> Iterator[tuple[_Pending, Monitor, MachineStep, list[Write]]]:
        """Planned as they are taken, so that a lost race wastes the work of only one transaction."""
        for item in chunk:
            try:
                monitor = MONITORS.among(found, *item.ref)
                planned = self._plan(item, monitor, STATES.among(found, *item.ref)) if monitor else None
            except BackendError:
                raise
            except Exception as error:
                item.done, item.error = True, error
                continue
            if planned:
                yield item, *planned
            else:
                _consume(item)

    def _plan(
        self, item: _Pending, monitor: Stored[Monitor], state: Stored[State] | None
    ) -> tuple[Monitor, MachineStep, list[Write]] | None:
        before = state.value if state else State(monitor.value.revision)
        results = item.results[:_OBSERVATIONS_PER_STEP]
        observations = [
            (_observation(item.ref, self.location, result), result.recheck)
            for result in results
            if result.revision == monitor.value.revision
        ]
        now_ms = self.backend.clock.now_ms()
        rules = self.loader.rules(monitor.value, before, now_ms)
        step = advance(
            before,
            rules,
            observations,
            now_ms,
            enforce_deadline=self.enforce_deadline,
            wanted_since_ms=item.wanted_since_ms,
        )
        for parent, since_ms in step.inquiries.items():
            ref = MonitorRef(item.ref.workspace, parent)
            self.inquiries[ref] = max(since_ms, self.inquiries.get(ref, 0))
        if step.state == before:
            return None
        entries = watched_of(monitor.value, before), watched_of(monitor.value, step.state)
        if _shown(entries[0]) != _shown(entries[1]):
            self.shown_changed.add(item.ref.workspace)
        if _verdict(step.state) not in (None, _verdict(before)):
            self.decided.add(item.ref.workspace)
        self._keep_bodies(item.ref, results, step)
        writes = step_writes(self.backend, monitor, before, version_of(state), step, entries)
        return monitor.value, step, writes

    def _keep_bodies(self, ref: MonitorRef, results: Sequence[Result], step: MachineStep) -> None:
        """Response bodies are stored only for votes that may open an incident, and for its timeline."""
        bodies = {key: _body(result) for result in results if (key := _body_key(ref, self.location, result))}
        if not bodies:
            return
        suspicion = step.state.suspicion
        votes = list(suspicion.answers.values()) if suspicion and not step.state.incident else []
        wanted = {
            seen.body_key
            for seen in votes + [seen for _, entry in step.timeline for seen in entry.observations]
        }
        for key, body in bodies.items():
            if key in wanted:
                self.backend.blobs.put(key, body)

    def _send(self, steps: list[tuple[Monitor, MachineStep]]) -> None:
        """After a crash here, the rechecks and events soon become overdue, and the sweeper sends them."""
        tasks: dict[tuple[str, int], list[tuple[Task, int]]] = defaultdict(list)
        now_ms = self.backend.clock.now_ms()
        for monitor, step in steps:
            for recheck in step.rechecks:
                wait_s = max(0, -((now_ms - recheck.at_ms) // 1000))
                tasks[recheck.location, wait_s].append((monitor.task(recheck.id), recheck.expires_ms))
        works = [
            work
            for (location, wait_s), due in tasks.items()
            for work in inline_work(
                location, now_ms + wait_s * 1000, max(end for _, end in due), (task for task, _ in due)
            )
        ]
        for location, error in hand_out(self.backend, RECHECKS, works).items():
            log.warning("rechecks could not be sent to %s: %s", location, error)
        outbox.republish_pages(self.backend, self.shown_changed)
        outbox.announce(self.backend, [monitor.id for monitor, step in steps if step.transitions])


def _shown(entry: Watched | None) -> object:
    """What a status page shows of a state. A failure that is being confirmed changes nothing yet."""
    watched = entry or Watched("", "", "up")
    silence = watched.silenced, watched.blamed, watched.failing if watched.silenced else None
    return watched.status, watched.pending_since_ms, watched.unknown, watched.unproven, silence


def _verdict(state: State) -> tuple[bool, int] | None:
    """Whether a parent is down, and when it was last asked. None while undecided, or if never asked."""
    asked = state.inquiry or state.inquired_ms
    decided = has_outage(state) or not is_undecided(state)
    return (has_outage(state), state.inquired_ms) if asked and decided else None


def _consume(item: _Pending) -> None:
    item.results = item.results[_OBSERVATIONS_PER_STEP:]
    item.done = not item.results


def _weight(writes: list[Write]) -> int:
    size = sum(len(write.body) + 200 for write in writes if isinstance(write, Put))
    return max(len(writes), 1 + size * MAX_TRANSACTION_WRITES // MAX_TRANSACTION_BYTES)


def _body(result: Result) -> bytes:
    diagnosis = result.outcome.diagnosis
    return (diagnosis and diagnosis.body) or b""


def _body_key(ref: MonitorRef, location: str, result: Result) -> str | None:
    if not (result.recheck and _body(result)):
        return None
    return f"{DIAGNOSES}{ref.workspace}/{ref.id}/{result.recheck}-{location}"


def _observation(ref: MonitorRef, location: str, result: Result) -> Observation:
    outcome = result.outcome
    return Observation(
        location,
        outcome.status,
        outcome.started_ms,
        outcome.error,
        outcome.detail,
        outcome.status_code,
        round(outcome.timings.total / 1000, 1),
        outcome.diagnosis and replace(outcome.diagnosis, body=None),
        _body_key(ref, location, result),
        excerpt_of(outcome.diagnosis),
    )
