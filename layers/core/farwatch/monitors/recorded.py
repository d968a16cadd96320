"""How many scheduled checks were recorded, and when last: one small item for each shard and location."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.parallel import grouped
from farwatch.fields.times import CLOCK_TOLERANCE_MS, DAY_MS, MINUTE_MS
from farwatch.monitors.evidence import Resumption, Unproven, evidence_ms
from farwatch.results.batch import Result
from farwatch.results.outcome import PASSING
from farwatch.store.collection import Collection, Stored, version_of
from farwatch.store.retry import retried

KEPT_MS = 8 * MINUTE_MS
"""How long a window's count is kept after the window that follows it has ended."""

_FORGOTTEN_AFTER_MS = 30 * DAY_MS
_BATCHES_REMEMBERED = 12
_MOST_INTERVALS = 1000


class _Series(Struct, array_like=True, omit_defaults=True):
    """The checks of one interval."""

    last_slot_ms: int
    counts: dict[int, int]
    """By the number of the window that holds their slot."""
    resumed: Resumption | None = None


class _Counts(Struct, array_like=True):
    series: dict[int, _Series] = {}
    """By interval, in seconds."""
    batches: list[str] = []
    """The latest that were counted, so that draining one again adds nothing."""
    joined: frozenset[str] = frozenset()
    """The monitors that were given this location, and have yet to pass there."""


RECORDED = Collection(
    "recorded",
    "{shard:06}#{location}",
    _Counts,
    "How many checks were recorded lately, and which monitors they are no evidence for",
    durable=False,
)


def window_ms(interval_s: int) -> int:
    """The fewest whole intervals that fill a minute. Windows are numbered from the epoch."""
    return -(-60 // interval_s) * interval_s * 1000


@dataclass(frozen=True)
class Recorded:
    _counts: dict[tuple[int, str], Stored[_Counts]]
    _now_ms: int

    def last_slot_ms(self, shard: int, location: str, interval_s: int) -> int | None:
        """The latest slot recorded from there for any of the shard's monitors with this interval.

        None if there is none, or only one from before the clock was set back. Results of a 0.1.0 agent
        name no interval, so they count for every one.
        """
        series = self._series(shard, location)
        slots_ms = (series[key].last_slot_ms for key in (interval_s, 0) if key in series)
        return max((at for at in slots_ms if at <= self._now_ms + CLOCK_TOLERANCE_MS), default=None)

    def unproven(self, shard: int, location: str, interval_s: int) -> Unproven:
        if not (stored := self._counts.get((shard, location))):
            return Unproven()
        series = stored.value.series.get(interval_s)
        return Unproven(stored.value.joined, series.resumed.marks if series and series.resumed else None)

    def count(self, shard: int, location: str, interval_s: int, window: int) -> int:
        series = self._series(shard, location).get(interval_s)
        return series.counts.get(window, 0) if series else 0

    def _series(self, shard: int, location: str) -> dict[int, _Series]:
        stored = self._counts.get((shard, location))
        return stored.value.series if stored else {}


def load_recorded(backend: Backend, places: Iterable[tuple[int, str]]) -> Recorded:
    """One batched read, for these pairs of a shard and a location."""
    return Recorded(RECORDED.get_many(backend, places), backend.clock.now_ms())


def note_recorded(backend: Backend, batch_id: str, location: str, results: Sequence[Result]) -> None:
    """One read and one write for each shard of a batch. Rechecks matter only as a first pass."""
    own = (each for each in results if not each.sub_check and (each.recheck is None or _is_pass(each)))
    for shard, together in grouped(own, attrgetter("shard")).items():
        _add(backend, shard, location, batch_id[:8], together)


@retried
def await_passes(backend: Backend, shard: int, location: str, joined: set[str], left: set[str]) -> None:
    """From the monitors that have joined the location, and no longer from those that have left it."""
    stored = RECORDED.get(backend, shard, location)
    counts = stored.value if stored else _Counts()
    if (awaited := (counts.joined | joined) - left) != counts.joined:
        counts.joined = awaited
        _save(backend, shard, location, counts, version_of(stored))


def _is_pass(result: Result) -> bool:
    return result.outcome.status in PASSING


@retried
def _add(backend: Backend, shard: int, location: str, batch_id: str, results: list[Result]) -> None:
    stored, now_ms = RECORDED.get(backend, shard, location), backend.clock.now_ms()
    counts = stored.value if stored else _Counts()
    if batch_id in counts.batches:
        return
    added = Counter([(result.interval_s, result.slot_ms) for result in results if result.recheck is None])
    if not _note_passes(counts, {interval_s for interval_s, _ in added}, results, now_ms) and not added:
        return
    counts.batches = [*counts.batches, batch_id][-_BATCHES_REMEMBERED:]
    latest_ms = now_ms + CLOCK_TOLERANCE_MS
    for (interval_s, slot_ms), count in added.items():
        series = counts.series.get(interval_s)
        if not series or series.last_slot_ms > latest_ms:  # The clock has been set back since.
            series = counts.series[interval_s] = _Series(slot_ms, {})
        series.last_slot_ms = max(series.last_slot_ms, slot_ms)
        if interval_s > 0:
            window = slot_ms // window_ms(interval_s)
            series.counts[window] = series.counts.get(window, 0) + count
    newest = sorted(counts.series.items(), key=lambda pair: -pair[1].last_slot_ms)[:_MOST_INTERVALS]
    counts.series = {key: each for key, each in newest if each.last_slot_ms > now_ms - _FORGOTTEN_AFTER_MS}
    for interval_s, series in counts.series.items():
        series.counts = {
            window: count
            for window, count in series.counts.items()
            if (window + 2) * window_ms(interval_s) > now_ms - KEPT_MS
        }
    _save(backend, shard, location, counts, version_of(stored))


def _save(backend: Backend, shard: int, location: str, counts: _Counts, version: str) -> None:
    expires_ms = backend.clock.now_ms() + _FORGOTTEN_AFTER_MS
    backend.table.write(RECORDED.put(counts, shard, location, expect=version, expires_ms=expires_ms))


def _note_passes(counts: _Counts, checked_s: set[int], results: list[Result], now_ms: int) -> bool:
    """Before the results are counted. Returns whether anything changed."""
    changed = False
    if counts.joined and (passed := counts.joined & {each.monitor for each in results if _is_pass(each)}):
        changed, counts.joined = True, counts.joined - passed
    for interval_s, series in counts.series.items():
        resumed, since_ms = series.resumed, now_ms - evidence_ms(interval_s)
        if interval_s and interval_s in checked_s and series.last_slot_ms <= since_ms:
            resumed = Resumption(now_ms)
        elif resumed and resumed.is_over(interval_s, now_ms):
            resumed = None
        if resumed:
            recent = (each for each in results if each.interval_s == interval_s and each.slot_ms > since_ms)
            resumed = resumed.after_passes(each.monitor for each in recent if _is_pass(each))
        changed, series.resumed = changed or resumed != series.resumed, resumed
    return changed
