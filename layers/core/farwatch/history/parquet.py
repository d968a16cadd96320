"""The open copy of the raw results: a Parquet file per workspace, shard and finished hour.

A file is only ever replaced whole under the same name, so an outside reader sees each result once.
"""

import tempfile
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from farwatch.fields.times import HOUR_MS
from farwatch.history.catalog import Editor
from farwatch.history.days import SETTLE_MS
from farwatch.history.packs import read_pack, ref_of
from farwatch.history.series import PHASES, STATUSES, decode_checks

if TYPE_CHECKING:
    import duckdb

RESULTS = "history/results/"

_WORKSPACES_PER_STEP = 50
_SETTINGS = {
    "threads": "1",
    "memory_limit": "256MB",
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
}
_LISTS = {
    "slot_ms": "BIGINT",
    "status": "INTEGER",
    "status_code": "BIGINT",
    "error": "VARCHAR",
    "detail": "VARCHAR",
}
_LISTS |= dict.fromkeys(PHASES, "BIGINT")
_COLUMNS = {"monitor": "VARCHAR", "location": "VARCHAR"} | {
    name: f"{kind}[]" for name, kind in _LISTS.items()
}
_COPY = f"""
COPY (
    SELECT monitor, location, epoch_ms(slot_ms)::TIMESTAMP_MS AS slot, {list(STATUSES)}[status + 1] AS status,
        nullif(status_code, 0) AS status_code,
        {", ".join(f"nullif({phase}, 0) - 1 AS {phase}_ms" for phase in PHASES)},
        nullif(error, '') AS error, nullif(detail, '') AS detail
    FROM (
        SELECT monitor, location, {", ".join(f"unnest({name}) AS {name}" for name in _LISTS)}
        FROM read_json($source, format = 'newline_delimited',
            columns = {_COLUMNS})
    )
) TO $target (FORMAT parquet, COMPRESSION zstd, WRITE_BLOOM_FILTER false)
"""


def parquet_key(workspace: str, hour_ms: int, shard: int) -> str:
    hour = datetime.fromtimestamp(hour_ms // 1000, UTC)
    return f"{RESULTS}workspace={workspace}/day={hour:%Y-%m-%d}/{hour:%H}-{shard}.v1.parquet"


def export_hours(editor: Editor) -> Iterator[None]:
    """Yields after each step, which is committed."""
    catalog, now_ms = editor.catalog, editor.backend.clock.now_ms()
    due = sorted(hour_ms for hour_ms in catalog.unexported if hour_ms + HOUR_MS + SETTLE_MS <= now_ms)
    if not due:
        return
    import duckdb  # Only the compaction function has it.

    with (
        tempfile.TemporaryDirectory() as folder,
        duckdb.connect(config={**_SETTINGS, "temp_directory": folder}) as db,
    ):
        db.execute("SET enable_progress_bar = false")
        for hour_ms in due:
            first, last = catalog.unexported[hour_ms]
            records = read_pack(editor.backend, catalog.hours.get(hour_ms))
            groups = [
                (name, list(keys)) for name, keys in groupby(records, lambda key: ref_of(key).workspace)
            ]
            stale = [(name, keys) for name, keys in groups if keys[0] <= last and keys[-1] >= first]
            for number, (workspace, keys) in enumerate(stale):
                if number and not number % _WORKSPACES_PER_STEP:
                    catalog.unexported[hour_ms] = (keys[0], last)
                    editor.commit()
                    yield
                body = _parquet(db, Path(folder), {key: records[key] for key in keys})
                editor.backend.blobs.put(parquet_key(workspace, hour_ms, editor.shard), body)
            del catalog.unexported[hour_ms]
            editor.commit()
            yield


def _parquet(db: "duckdb.DuckDBPyConnection", folder: Path, records: Mapping[str, bytes]) -> bytes:
    source, target = folder / "series.json", folder / "results.parquet"
    with source.open("wb") as file:
        for key, encoded in records.items():
            for location, series in decode_checks(encoded).items():
                line = {"monitor": ref_of(key).id, "location": location}
                file.write(
                    msgspec.json.encode(line | {name: getattr(series, name) for name in _LISTS}) + b"\n"
                )
    db.execute(_COPY, {"source": str(source), "target": str(target)})
    return target.read_bytes()
