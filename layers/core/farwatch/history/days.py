"""Closing a day: its raw results are rolled up, and rolled up again for any monitor that gets a late one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from farwatch.backends.parallel import chunks, in_parallel
from farwatch.fields.times import DAY_MS, HOUR_MS, MINUTE_MS
from farwatch.history.catalog import Editor
from farwatch.history.packs import pack_keys, read_records
from farwatch.history.rollups import rollup_writes
from farwatch.history.series import decode_checks
from farwatch.history.tally import Tally, tally_of

SETTLE_MS = 3 * MINUTE_MS
"""How long after an hour or day its last checks may still be on their way."""
_MONITORS_PER_STEP = 100


def close_days(editor: Editor) -> Iterator[None]:
    """Yields after each step, which is committed."""
    catalog, now_ms = editor.catalog, editor.backend.clock.now_ms()
    for day_ms in sorted(day_ms for day_ms in catalog.open_days if day_ms + DAY_MS + SETTLE_MS <= now_ms):
        keys = [key for key in pack_keys(editor.backend, catalog.recent) if catalog.is_open(day_ms, key)]
        steps = list(chunks(keys, _MONITORS_PER_STEP)) or [[]]
        for number, step in enumerate(steps, 1):
            _roll_up(editor, day_ms, step)
            if number < len(steps):
                catalog.open_days[day_ms] = (steps[number][0], keys[-1])
            else:
                del catalog.open_days[day_ms]
            editor.commit()
            yield


def _roll_up(editor: Editor, day_ms: int, keys: Sequence[str]) -> None:
    backend, packs = editor.backend, editor.catalog.hours
    hours = range(day_ms, day_ms + DAY_MS, HOUR_MS)
    records = in_parallel(lambda hour_ms: read_records(backend, packs.get(hour_ms), keys), hours)
    writes = []
    for key in keys:
        tallies: dict[str, dict[int, Tally]] = defaultdict(dict)
        for hour_ms, found in zip(hours, records, strict=True):
            for location, series in decode_checks(found.get(key)).items():
                tallies[location][hour_ms] = tally_of(series)
        for location, by_hour in tallies.items():
            writes += rollup_writes(key, location, day_ms, by_hour)
    backend.table.write_many(writes)
