"""Hourly housekeeping."""

from collections.abc import Callable

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.backends.table import Key
from farwatch.fields.times import DAY_MS, HOUR_MS
from farwatch.incidents.store import DIAGNOSES
from farwatch.monitors.manifests import remove_superseded
from farwatch.store import records

DIAGNOSIS_RETENTION_DAYS = 30

_LAST_TIDY = Key("pipeline", "tidy")


def tidy_if_due(backend: Backend) -> None:
    now_ms = backend.clock.now_ms()
    last = records.load(backend.table, _LAST_TIDY, int)
    if last and 0 <= now_ms - last.value < HOUR_MS:
        return
    steps: list[Callable[[Backend], None]] = [remove_superseded, _remove_old_diagnoses, _remove_expired]
    in_parallel(lambda step: step(backend), steps)
    backend.table.write(records.put(_LAST_TIDY, now_ms))


def _remove_old_diagnoses(backend: Backend) -> None:
    cutoff_ms = backend.clock.now_ms() - DIAGNOSIS_RETENTION_DAYS * DAY_MS
    old = [blob.key for blob in backend.blobs.list(DIAGNOSES) if blob.modified_ms < cutoff_ms]
    in_parallel(backend.blobs.delete, old[:5000])


def _remove_expired(backend: Backend) -> None:
    backend.table.remove_expired()
    backend.tail.remove_expired()
