"""What a node hands in."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct

from farwatch.results.outcome import Outcome


class Result(Struct, array_like=True, omit_defaults=True, gc=False):
    """Stored by position: add fields at the end, with a default."""

    monitor: str
    workspace: str
    shard: int
    revision: int
    slot_ms: int
    outcome: Outcome
    recheck: int | None = None
    sub_check: str | None = None
    interval_s: int = 0
    """The interval that was in force when the check ran. 0 from a 0.1.0 probe or agent, and for a ping."""
    failures_before: int = 0
    """From a cut-off node: the failures in a row of its previous check and its own rechecks."""


def for_history(results: Iterable[Result]) -> list[Result]:
    """Rechecks and sub-checks are left out."""
    return [result for result in results if result.recheck is None and not result.sub_check]


class Batch(Struct):
    version: Literal[1]
    node: str
    location: str
    results: list[Result]


class Pointer(Struct, omit_defaults=True):
    """The queue message that leads the drain to a batch."""

    version: Literal[1]
    payload: Annotated[str, Meta(pattern=r"^payloads/\w[\w.-]{0,127}/\w[\w.]{0,63}$")]
    stored_ms: int | None = None
    """Set if the batch has lain about. It shows that its node was alive then, and not that it is now."""
