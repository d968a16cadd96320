"""Which monitors a location's latest recorded check is evidence for.

Usually that is all those of its shard and interval, because any that fail are in the watch set. It leaves
out a monitor that has not passed there since it was given the location, or since a *lapse*: a time in which
those checks stopped.
"""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from farwatch.checks.model import MAX_TIMEOUT_S

_MISSED_ROUNDS = 2
_IN_FLIGHT_MS = MAX_TIMEOUT_S * 1000 + 30_000
"""From a slot until its result is recorded: the longest check, then the wait for its batch and the drain."""
_MARK_BYTES = 3
"""So a full shard's marks fit in 4 KB. One monitor in 17,000 of such a shard shares its mark with another."""


def evidence_ms(interval_s: int) -> int:
    """For how long a check is evidence. With none that recent, there is a lapse."""
    return _MISSED_ROUNDS * interval_s * 1000 + _IN_FLIGHT_MS


def _mark_of(monitor: str) -> bytes:
    return zlib.crc32(monitor.encode()).to_bytes(4)[:_MARK_BYTES]


class Resumption(Struct, array_like=True, frozen=True):
    at_ms: int
    packed: bytes = b""

    @property
    def marks(self) -> frozenset[bytes]:
        """Of the monitors that have passed since."""
        return frozenset(self.packed[at : at + _MARK_BYTES] for at in range(0, len(self.packed), _MARK_BYTES))

    def after_passes(self, monitors: Iterable[str]) -> "Resumption":
        return Resumption(self.at_ms, b"".join(sorted(self.marks.union(map(_mark_of, monitors)))))

    def is_over(self, interval_s: int, now_ms: int) -> bool:
        """Every monitor has had its turn, and the status of any that failed no longer waits for a vote."""
        return now_ms > self.at_ms + 2 * evidence_ms(interval_s)


class Unproven(NamedTuple):
    """The monitors that a location's checks are no evidence for."""

    joined: frozenset[str] = frozenset()
    all_but: frozenset[bytes] | None = None
    """After a lapse: the marks of those that have passed."""

    def includes(self, monitor: str) -> bool:
        return monitor in self.joined or (self.all_but is not None and _mark_of(monitor) not in self.all_but)
