"""Which monitors have passed since a lapse: a time in which the checks of a shard and interval stopped.

Otherwise one recorded check vouches for all such monitors, because any that fail are in the watch set.
After a lapse it cannot, as the others have yet to be checked.
"""

import zlib
from collections.abc import Iterable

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


def mark_of(monitor: str) -> bytes:
    return zlib.crc32(monitor.encode()).to_bytes(4)[:_MARK_BYTES]


class Resumption(Struct, array_like=True, frozen=True):
    at_ms: int
    packed: bytes = b""

    @property
    def marks(self) -> frozenset[bytes]:
        """Of the monitors that have passed since."""
        return frozenset(self.packed[at : at + _MARK_BYTES] for at in range(0, len(self.packed), _MARK_BYTES))

    def after_passes(self, monitors: Iterable[str]) -> "Resumption":
        return Resumption(self.at_ms, b"".join(sorted(self.marks.union(map(mark_of, monitors)))))

    def is_over(self, interval_s: int, now_ms: int) -> bool:
        """Every monitor has had its turn, and the status of any that failed no longer waits for a vote."""
        return now_ms > self.at_ms + 2 * evidence_ms(interval_s)
