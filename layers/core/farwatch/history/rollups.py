"""Hourly and daily rollups: a table item of each kind per monitor, location and finished day."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Literal, get_args

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.table import Delete, Put
from farwatch.fields.times import DAY_MS
from farwatch.history.columns import Columns, deltas, pack_columns
from farwatch.history.packs import ref_of
from farwatch.history.periods import Period, floor
from farwatch.history.tally import Tally, total_of
from farwatch.store.collection import Collection

Grain = Literal["hourly", "daily"]


class Rollup(Struct, array_like=True, gc=False):
    version: Literal[1]
    location: str
    day_ms: int
    headings: list[tuple[int, list[int], list[int], list[int], int]]
    """For each tally: its start within the day, statuses, phase counts and sums, and histogram's length."""
    histograms: Columns
    """Steps between the milliseconds that occur, and their counts."""

    def tallies(self) -> Iterator[tuple[int, Tally]]:
        steps, counts = self.histograms.unpack()
        at = 0
        for offset_ms, statuses, phase_counts, phase_sums, length in self.headings:
            histogram = list(accumulate(steps[at : at + length])), counts[at : at + length]
            yield self.day_ms + offset_ms, Tally(statuses, phase_counts, phase_sums, *histogram)
            at += length

    def statuses(self) -> Iterator[tuple[int, list[int]]]:
        return ((self.day_ms + offset_ms, statuses) for offset_ms, statuses, *_ in self.headings)


ROLLUPS = {
    grain: Collection(
        grain + "#{workspace}/{monitor}",
        "{day}#{location}",
        Rollup,
        f"The {grain} statistics of one day",
        encoding="msgpack",
    )
    for grain in get_args(Grain)
}


def rollup_writes(key: str, location: str, day_ms: int, hours: Mapping[int, Tally]) -> list[Put]:
    return [
        _put("hourly", key, location, day_ms, hours),
        _put("daily", key, location, day_ms, {day_ms: total_of(hours.values())}),
    ]


def _put(grain: Grain, key: str, location: str, day_ms: int, tallies: Mapping[int, Tally]) -> Put:
    headings = []
    steps: list[int] = []
    counts: list[int] = []
    for at_ms, tally in sorted(tallies.items()):
        headings.append(
            (at_ms - day_ms, tally.statuses, tally.phase_counts, tally.phase_sums_ms, len(tally.counts))
        )
        steps += deltas(tally.latencies_ms)
        counts += tally.counts
    rollup = Rollup(1, location, day_ms, headings, pack_columns([steps, counts]))
    return ROLLUPS[grain].put(rollup, *ref_of(key), _day(day_ms), location)


def read_rollups(backend: Backend, grain: Grain, key: str, period: Period) -> list[Rollup]:
    """Those of every day that the period touches."""
    after, before = _day(period.start_ms), _day(floor(period.end_ms - 1, DAY_MS) + DAY_MS)
    return ROLLUPS[grain].values(backend, *ref_of(key), after=after, before=before)


def remove_rollups(backend: Backend, grain: Grain, key: str, before_ms: int | None = None) -> None:
    before = None if before_ms is None else _day(before_ms)
    if deletes := [Delete(item.key) for item in ROLLUPS[grain].items(backend, *ref_of(key), before=before)]:
        backend.table.write_many(deletes)


def _day(at_ms: int) -> str:
    return f"{max(0, at_ms) // DAY_MS:06}"
