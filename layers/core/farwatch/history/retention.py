"""Removing what is too old. Daily rollups, timelines and incidents are never too old."""

import os
from collections.abc import Iterator
from functools import cache, partial

from farwatch.backends import Backend
from farwatch.backends.parallel import chunks, in_parallel
from farwatch.fields.errors import BadInput
from farwatch.fields.times import DAY_MS
from farwatch.history.catalog import Editor
from farwatch.history.packs import pack_keys, ref_of
from farwatch.history.parquet import parquet_key
from farwatch.history.periods import RAW_DAYS, floor
from farwatch.history.rollups import remove_rollups
from farwatch.workspaces.plans import plan_of

CAP_VARIABLE = "FARWATCH_MAX_RETENTION_DAYS"

_MONITORS_PER_STEP = 16


def hourly_days(backend: Backend, workspace: str) -> int | None:
    """None is for ever. Never less than the raw results, whose whole hours are read from the rollups."""
    cap = os.environ.get(CAP_VARIABLE, "").strip()
    if cap and not (cap.isdecimal() and int(cap)):
        raise BadInput(f"{CAP_VARIABLE} must be a number of days, such as 90, not {cap!r}")
    cap_days = int(cap) if cap else None
    limits = [days for days in (plan_of(backend, workspace).retention_days, cap_days) if days is not None]
    return max(RAW_DAYS, min(limits)) if limits else None


def expire_raw(editor: Editor) -> Iterator[None]:
    """A day at a time, oldest first, and never before it has been rolled up."""
    backend, catalog = editor.backend, editor.catalog
    cutoff_ms = floor(backend.clock.now_ms(), DAY_MS) - RAW_DAYS * DAY_MS
    for day_ms in sorted({floor(hour_ms, DAY_MS) for hour_ms in catalog.hours if hour_ms < cutoff_ms}):
        if day_ms in catalog.open_days:
            return
        hours = [hour_ms for hour_ms in catalog.hours if hour_ms < day_ms + DAY_MS]
        for hour_ms in hours:
            workspaces = {ref_of(key).workspace for key in pack_keys(backend, catalog.hours.pop(hour_ms))}
            in_parallel(
                backend.blobs.delete, [parquet_key(name, hour_ms, editor.shard) for name in workspaces]
            )
            catalog.unexported.pop(hour_ms, None)
        catalog.raw_from_ms = day_ms + DAY_MS
        editor.commit()
        yield


def tidy_daily(editor: Editor) -> Iterator[None]:
    """Hourly rollups past their plan's retention, and packs that crashes left behind."""
    backend, today_ms = editor.backend, floor(editor.backend.clock.now_ms(), DAY_MS)
    if editor.catalog.tidied_ms == today_ms:
        return
    days_of = cache(partial(hourly_days, backend))
    cutoffs = [
        (key, today_ms - days * DAY_MS)
        for key in pack_keys(backend, editor.catalog.recent)
        if (days := days_of(ref_of(key).workspace))
    ]
    for step in chunks(cutoffs, _MONITORS_PER_STEP):
        in_parallel(lambda cutoff: remove_rollups(backend, "hourly", *cutoff), step)
        yield
    editor.remove_orphans()
    editor.catalog.tidied_ms = today_ms
    editor.commit()
