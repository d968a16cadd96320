"""The sweeper re-sends whatever a crash left behind. Nothing depends on it while all goes well."""

import logging
from collections.abc import Callable
from itertools import islice

from farwatch.alerts.upkeep import wake_overdue
from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.backends.queues import ALERTS, ANSWERS, RESULTS
from farwatch.events import outbox
from farwatch.fields.network import NetworkSettings
from farwatch.fields.times import MINUTE_MS
from farwatch.heartbeats.listening import Listener
from farwatch.heartbeats.missed_pings import sweep_heartbeats
from farwatch.incidents.apply import review
from farwatch.intake.accept import PAYLOADS, point_at
from farwatch.locations.conditions import watch_locations
from farwatch.monitors.record import MonitorRef
from farwatch.monitors.shards import load_shards
from farwatch.monitors.watch import watched_in
from farwatch.status_pages.outdated import sweep_pages
from farwatch.sweeper.ingress_check import pings_get_in
from farwatch.workspaces.link_mail import is_put_off

log = logging.getLogger(__name__)

_ORPHAN_AFTER_MS = 2 * MINUTE_MS
_OVERDUE_AFTER_MS = 5000
_MOST_PER_SWEEP = 1000
_BACKLOG = 50
"""With this many messages waiting, old work is more likely queued than lost."""


def sweep(backend: Backend, network: NetworkSettings, listener: Listener | None = None) -> int:
    """Returns how many things it found left behind. One step's failure does not stop the others."""
    steps: list[Callable[[Backend], int]] = [
        _overdue_rechecks,
        _unannounced_alerts,
        wake_overdue,
        _orphaned_payloads,
        sweep_pages,
    ]
    if backend.role != "standby":  # No ping and no agent can reach it, which is no fault of theirs.
        steps += [
            lambda backend: sweep_heartbeats(backend, lambda: pings_get_in(network), listener),
            watch_locations,
        ]
    return sum(in_parallel(lambda step: step(backend), steps))


def _orphaned_payloads(backend: Backend) -> int:
    now_ms = backend.clock.now_ms()
    blobs = islice(backend.blobs.list(PAYLOADS), 10 * _MOST_PER_SWEEP)
    orphans = [blob for blob in blobs if abs(now_ms - blob.modified_ms) > _ORPHAN_AFTER_MS]
    if not orphans or backend.queues.depth(RESULTS).waiting > _BACKLOG:
        return 0
    for blob in sorted(orphans, key=lambda blob: blob.modified_ms)[:_MOST_PER_SWEEP]:
        point_at(backend, blob.key, attempt=now_ms // (5 * MINUTE_MS), stored_ms=blob.modified_ms)
    return len(orphans)


def _overdue_rechecks(backend: Backend) -> int:
    now_ms = backend.clock.now_ms()
    watching = watched_in(backend, load_shards(backend))
    overdue = [watched for watched in watching if watched.deadline_ms and watched.deadline_ms <= now_ms]
    # A dependant whose alert is withheld is read each time, and written only if its parents have changed.
    refs = {MonitorRef(each.workspace, each.monitor) for each in watching if each.withheld}
    refs.update(MonitorRef(each.workspace, each.monitor) for each in overdue)
    # The answers may be waiting in our own queue, and then the locations must not count as silent.
    if not refs or backend.queues.depth(ANSWERS).waiting > _BACKLOG:
        return 0
    review(backend, sorted(refs))
    return len(overdue)


def _unannounced_alerts(backend: Backend) -> int:
    now_ms = backend.clock.now_ms()
    # An event that is dated in the future is from before the clock was set back.
    subjects = {
        event.subject
        for event in outbox.all_waiting(backend, _MOST_PER_SWEEP)
        if abs(now_ms - event.at_ms) > _OVERDUE_AFTER_MS and not is_put_off(event, now_ms)
    }
    if not subjects or backend.queues.depth(ALERTS).waiting > _BACKLOG:
        return 0
    outbox.announce(backend, sorted(subjects))
    return len(subjects)
