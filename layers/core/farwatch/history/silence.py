"""Monitors that have had no result for too long raise one notice per workspace."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.parallel import chunks
from farwatch.backends.table import Delete, Key, Write
from farwatch.events import outbox
from farwatch.events.outbox import Event
from farwatch.events.payloads import CoverageNotice, IdAndName, Payload
from farwatch.events.types import COVERAGE_CHANGED, OBSERVED, UNOBSERVED
from farwatch.history.fold import Expected
from farwatch.history.packs import ref_of
from farwatch.history.recent import Recent
from farwatch.history.view import View
from farwatch.incidents.apply import apply_results
from farwatch.incidents.overview import load_status_inputs, rows_in
from farwatch.incidents.status import patience_ms
from farwatch.monitors.listing import listed
from farwatch.monitors.record import MONITORS, MonitorRef
from farwatch.monitors.watch import WATCHED
from farwatch.results.batch import Result
from farwatch.results.outcome import Outcome
from farwatch.store.collection import Collection, Stored, version_of

MAX_LISTED = 20

UNOBSERVED_MONITORS = Collection(
    "unobserved", "{workspace}#{shard}", list[str], "The monitors announced as unobserved"
)

_SHARDS_PER_NOTICE = 97
"""What fits in a transaction, beside three events."""
_NAMED_IN_SUMMARY = 3


class Silence(NamedTuple):
    """The ids of one workspace's scheduled monitors, in one shard, that have no recent result."""

    overdue: set[str]
    unseen: set[str]
    """Also those too new, resumed or edited to be overdue: their episode neither starts nor ends."""
    scheduled: set[str]


def silences(
    scheduled: Mapping[str, Expected], recents: Mapping[str, Recent], now_ms: int
) -> dict[str, Silence]:
    """By workspace."""
    found: dict[str, Silence] = defaultdict(lambda: Silence(set(), set(), set()))
    for key, expected in scheduled.items():
        ref, recent = ref_of(key), recents[key]
        cutoff_ms = now_ms - patience_ms(expected.interval_s)
        silence = found[ref.workspace]
        silence.scheduled.add(ref.id)
        if (recent.observed_ms or 0) <= cutoff_ms:
            silence.unseen.add(ref.id)
            if (recent.expected_ms or now_ms) <= cutoff_ms:
                silence.overdue.add(ref.id)
    return found


def announce_silences(backend: Backend, by_shard: Mapping[int, Mapping[str, Silence]]) -> None:
    """For shards whose tail is compacted. The announced ids are written with the event, so none repeats."""
    told = {stored.key: stored for stored in UNOBSERVED_MONITORS.scan(backend)}
    shards: dict[str, set[int]] = defaultdict(set)
    for key in told:
        workspace, _, number = key.sort.rpartition("#")
        shards[workspace].update({int(number)} & by_shard.keys())
    for shard, found in by_shard.items():
        for workspace in (name for name, silence in found.items() if silence.overdue):
            shards[workspace].add(shard)
    for workspace, numbers in shards.items():
        for part, some in enumerate(chunks(sorted(numbers), _SHARDS_PER_NOTICE)):
            current = {shard: by_shard[shard].get(workspace) for shard in some}
            with suppress(Conflict):  # Another run has just announced it.
                _announce(backend, workspace, part, current, told)
    for shard, found in by_shard.items():
        if any(silence.unseen for silence in found.values()):
            _correct_statuses(backend, shard, found)


def _correct_statuses(backend: Backend, shard: int, found: Mapping[str, Silence]) -> None:
    """A monitor that is shown as up, though its history has no recent result, is made `unknown`.

    That is one whose results were already `unknown` under 0.1.0, or one that is skipped while its shard runs.
    """
    watched = {entry.monitor for entry in WATCHED.values(backend, shard)}
    refs = [MonitorRef(name, each) for name, silence in found.items() for each in silence.unseen - watched]
    monitors = [
        monitor
        for _, monitor, _ in MONITORS.get_many(backend, refs).values()
        if not monitor.started_ms or monitor.id in found[monitor.workspace].overdue
    ]
    if not monitors:
        return
    inputs = load_status_inputs(backend, lines := [listed(monitor) for monitor in monitors])
    green = [each for each, row in zip(monitors, rows_in(inputs, lines), strict=True) if row.status == "up"]
    checked_since = View(backend, green).tail_slots()
    now_ms = backend.clock.now_ms()
    outcome = Outcome("unknown", now_ms, error="unobserved", detail="it has no recent result")
    results: dict[str, dict[MonitorRef, list[Result]]] = defaultdict(dict)
    for monitor in (each for each in green if not checked_since.get(each.id)):
        result = Result(monitor.id, monitor.workspace, shard, monitor.revision, now_ms, outcome)
        for location in inputs.directory.assign(monitor.cadence.locations, monitor.cadence.needs):
            results[location][monitor.ref] = [result]
    for location, own in results.items():
        apply_results(backend, location, own)


def _announce(
    backend: Backend,
    workspace: str,
    part: int,
    current: Mapping[int, Silence | None],
    told: Mapping[Key, Stored[list[str]]],
) -> None:
    changed: dict[str, set[str]] = {OBSERVED: set(), UNOBSERVED: set()}
    writes: list[Write] = []
    counts = {key: len(stored.value) for key, stored in told.items() if key.sort.startswith(f"{workspace}#")}
    for shard, found in current.items():
        key = UNOBSERVED_MONITORS.key(workspace, shard)
        overdue, unseen, scheduled = found or Silence(set(), set(), set())
        before = set(told[key].value) if key in told else set()
        changed[UNOBSERVED] |= overdue - before
        changed[OBSERVED] |= (before & scheduled) - unseen
        if (after := overdue | (before & unseen)) != before:
            counts[key] = len(after)
            expect = version_of(told.get(key))
            put = UNOBSERVED_MONITORS.put(sorted(after), workspace, shard, expect=expect)
            writes.append(put if after else Delete(key, expect))
    if not writes:
        return

    now_ms, subject = backend.clock.now_ms(), f"{workspace}-coverage"
    remaining = sum(counts.values())
    events: list[Event] = []
    for order, (kind, ids) in enumerate(changed.items()):
        # The end is announced even if the last of them was paused or deleted, because it resolves a page.
        if ids or (not remaining and kind == OBSERVED):
            data = describe_coverage(backend, workspace, kind, ids, remaining)
            events.append(Event(workspace, subject, now_ms * 100 + part * 2 + order, kind, now_ms, data))
    effect = Event(workspace, f"{subject}-changes", now_ms * 100 + part, COVERAGE_CHANGED, now_ms, Payload())
    outbox.commit(backend, writes, *events, effect)


def describe_coverage(
    backend: Backend, workspace: str, kind: str, ids: set[str], remaining: int
) -> CoverageNotice:
    found = MONITORS.get_many(
        backend, [MonitorRef(workspace, monitor) for monitor in sorted(ids)[:MAX_LISTED]]
    )
    monitors = sorted((stored.value for stored in found.values()), key=lambda monitor: monitor.name)
    names = [monitor.name for monitor in monitors[:_NAMED_IN_SUMMARY]]
    more = f" and {len(ids) - len(names)} more" if len(ids) > len(names) else ""
    subject = "1 monitor is" if len(ids) == 1 else f"{len(ids)} monitors are"
    state = "not being observed" if kind == UNOBSERVED else "being observed again"
    summary = f"{subject} {state}: {', '.join(names)}{more}"
    if not ids:
        summary = "The monitors that were not being observed are paused or deleted"
    return CoverageNotice(
        summary, len(ids), [IdAndName(monitor.id, monitor.name) for monitor in monitors], remaining
    )
