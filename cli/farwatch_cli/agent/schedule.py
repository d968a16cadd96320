"""What this node checks, and when: the dispatcher's arithmetic, applied to the node's own manifest."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from farwatch.fields.times import MINUTE_MS
from farwatch.locations.protocol import AssignedGroup, Assignment, ManifestPart, Turn
from farwatch.monitors.slots import locations_at, slots_between
from farwatch.results.work import Cadence


class Round(NamedTuple):
    """Checks that share a slot."""

    slot_ms: int
    expires_ms: int
    """One that has not started by then is no use."""
    assignments: list[Assignment]
    prompt: bool = False
    """Someone is waiting for its results."""
    own_recheck_after: int | None = None
    """Set for the node's own rechecks: how many uploads had succeeded when the checks failed."""


class _Rotation(NamedTuple):
    from_ms: int
    live: dict[tuple[tuple[str, ...], tuple[str, ...]], tuple[str, ...]]


class Schedule:
    """One thread changes it and another reads it, so every change replaces a whole value."""

    def __init__(self) -> None:
        self.location = ""
        self.through_ms: int | None = None
        """Every slot before this has been given out."""
        self._parts: dict[int, list[AssignedGroup]] = {}
        self._rotations: list[_Rotation] = []

    @property
    def monitors(self) -> set[str]:
        groups = (group for part in self._parts.values() for group in part)
        return {assignment.task.monitor for group in groups for assignment in group.assignments}

    def set_part(self, shard: int, part: ManifestPart) -> None:
        self._parts = self._parts | {shard: part.groups}

    def keep_only(self, shards: Iterable[int]) -> None:
        self._parts = {shard: self._parts[shard] for shard in shards if shard in self._parts}

    def set_turns(self, turns: Sequence[Turn], now_ms: int) -> None:
        """They apply from the first minute that the dispatcher has not yet sent to the regions."""
        live = {(turn.locations, turn.needs): turn.live for turn in turns}
        if not self._rotations or self._rotations[-1].live != live:
            begun = [rotation for rotation in self._rotations if rotation.from_ms <= now_ms][-1:]
            coming = [rotation for rotation in self._rotations if rotation.from_ms > now_ms]
            self._rotations = [*begun, *coming, _Rotation((now_ms // MINUTE_MS + 2) * MINUTE_MS, live)]

    def due(self, now_ms: int) -> list[Round]:
        """Each slot once. Of those that a pause has passed over, only the latest is still of use."""
        start_ms = self.through_ms
        if start_ms is None or start_ms > now_ms + MINUTE_MS:  # The clock was far ahead, and is corrected.
            start_ms = now_ms
        self.through_ms = max(start_ms, now_ms + 1)
        rounds: dict[tuple[int, int], list[Assignment]] = defaultdict(list)
        for part in self._parts.values():
            for group in part:
                cadence = group.cadence
                for slot_ms in slots_between(cadence, start_ms, now_ms + 1)[-1:]:
                    if self.location in locations_at(cadence, slot_ms, self._live(cadence, slot_ms)):
                        rounds[slot_ms, slot_ms + cadence.interval_s * 1000] += group.assignments
        return [Round(*times, assignments) for times, assignments in sorted(rounds.items())]

    def _live(self, cadence: Cadence, slot_ms: int) -> Sequence[str]:
        """Without rotation, the node checks even while it counts as stale, and spools the results."""
        key = (cadence.locations, cadence.needs)
        rotations = (
            [rotation for rotation in self._rotations if key in rotation.live] if cadence.rotate else []
        )
        begun = [rotation for rotation in rotations if rotation.from_ms <= slot_ms]
        return (begun[-1] if begun else rotations[0]).live[key] if rotations else (self.location,)
