"""Histories made to order, and a backend that counts or interrupts its own calls."""

import dataclasses
import itertools
import threading
from collections import Counter

from farwatch.checks.types import MONITOR_TYPES
from farwatch.history.compaction import compact
from farwatch.history.selection import checks_in
from farwatch.history.series import STATUSES
from farwatch.history.tail import select_tail, write_tail
from farwatch.incidents.state import Incident
from farwatch.incidents.store import (
    INCIDENTS,
    MONITOR_INCIDENTS,
    IncidentRecord,
)
from farwatch.monitors.store import Change, save_monitors
from farwatch.results.batch import Result
from farwatch.results.outcome import Outcome, Timings
from farwatch.workspaces.access import Actor

_BATCHES = itertools.count()


def make_monitors(backend, *names, workspace="default", **fields):
    fields = fields if "type" in fields else {"url": "https://shop.test/", **fields}
    changes = [Change(None, MONITOR_TYPES.parse({"name": name, **fields})) for name in names]
    return [stored.value for stored in save_monitors(backend, Actor.system(workspace), changes)]


def result(monitor, slot_ms, total_ms=100, status="up", *, delay_ms=5, interval_s=0, **more):
    total_us = round(total_ms * 1000)
    timings = Timings(connect=total_us // 4, first_byte=total_us // 2, total=total_us)
    outcome = Outcome(status, slot_ms + delay_ms, timings, **more)
    return Result(
        monitor.id,
        monitor.workspace,
        monitor.shard,
        monitor.revision,
        slot_ms,
        outcome,
        interval_s=interval_s,
    )


def hand_in(backend, results, location="eu-central-1"):
    write_tail(backend, f"batch{next(_BATCHES)}", location, results)


def put_incident(backend, monitor, opened_ms, closed_ms=None, confirmed_ms=None):
    confirmed_ms = confirmed_ms or backend.clock.now_ms()
    incident = Incident(
        id=f"{confirmed_ms:011x}00{monitor.id}{opened_ms:x}",
        opened_ms=opened_ms,
        confirmed_ms=confirmed_ms,
        error="timeout",
        detail=None,
        failing=["eu-central-1"],
        observers=1,
        closed_ms=closed_ms,
        close_reason="recovered" if closed_ms else None,
    )
    record = IncidentRecord(monitor.id, monitor.name, incident)
    backend.table.write(
        INCIDENTS.put(record, monitor.workspace, incident.id),
        MONITOR_INCIDENTS.put(record, *monitor.ref, incident.id),
    )


def compacted(backend, **options):
    done = compact(backend, **options)
    if done.errors:
        raise done.errors[0]
    return done


class Tapped:
    """`backend` makes the same calls, each inside `around(name, call, *arguments)`."""

    def __init__(self, backend, around=None):
        self.calls, self.lock = Counter(), threading.RLock()
        self.around = around or (lambda name, call, *arguments: call())
        parts = {name: _Tap(self, name, getattr(backend, name)) for name in ("table", "tail", "blobs")}
        self.backend = dataclasses.replace(backend, **parts)


class _Tap:
    def __init__(self, tapped, name, inner):
        self._tapped, self._name, self._inner = tapped, name, inner

    def __getattr__(self, method):
        tapped, name = self._tapped, f"{self._name}.{method}"

        def call(*arguments, **options):
            with tapped.lock:
                tapped.calls[name] += 1
            return tapped.around(
                name, lambda: getattr(self._inner, method)(*arguments, **options), *arguments
            )

        return call


def read_tail(backend, shard):
    """Each (location, result) once, however it was repeated or split. Timings are to the millisecond."""
    return [
        (location, _tail_result(ref, shard, row))
        for ref, checks in checks_in(select_tail(backend, shard)).items()
        for location, series in checks.items()
        for row in zip(*series, strict=True)
    ]


def _tail_result(ref, shard, row):
    slot_ms, status, revision, delay_ms, code, *stored, error, detail = row
    dns, connect, tls, first_byte, download, total = ((ms - 1) * 1000 if ms else None for ms in stored)
    timings = Timings(dns, connect, tls, first_byte, download, total or 0)
    outcome = Outcome(
        STATUSES[status], slot_ms + delay_ms, timings, code or None, error or None, detail or None
    )
    return Result(ref.id, ref.workspace, shard, revision, slot_ms, outcome)
