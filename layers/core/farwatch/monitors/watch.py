"""The watch set: the few monitors of a shard that are not plainly up.

The drain reads it once per batch, so a healthy result for any other monitor costs nothing.
"""

from collections.abc import Iterable
from functools import partial

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.results.outcome import Status
from farwatch.store.collection import Collection


class Watched(Struct, omit_defaults=True):
    monitor: str
    workspace: str
    status: Status
    failing: list[str] = []
    """The locations at which it is known to fail."""
    deadline_ms: int | None = None
    """When its rechecks are overdue, or its state needs another look."""
    silenced: bool = False
    """It is failing or slow, and no one has been alerted. The next three fields say why."""
    window: str | None = None
    """The name of the maintenance window."""
    withheld: bool = False
    """Its alert waits on the monitors that it depends on."""
    blamed: str | None = None
    """The name of the one of those that is down."""
    snoozed: bool = False
    """It is `withheld` by a snooze."""
    pending_since_ms: int | None = None
    """When it was made, pointed somewhere else or resumed, if no check has passed since."""
    unconfirmed: dict[str, int] = {}
    """Since when it has failed at each of these locations, without a verdict."""
    unproven: list[str] = []
    """Those of them where it was `unknown` before it failed."""
    detail: str | None = None
    """Of its failure or slowness."""
    unknown: list[str] = []
    """The locations whose latest result is `unknown`."""
    unknown_detail: str | None = None
    calming: bool = False
    """It is flapping, and well for now."""


WATCHED = Collection("watch#{shard}", "{monitor}", Watched, "A monitor that is not plainly up")


def watched_ids(backend: Backend, shards: Iterable[int]) -> set[str]:
    """Decodes no entry."""
    found = in_parallel(lambda shard: [item.key.sort for item in WATCHED.items(backend, shard)], shards)
    return set().union(*found)


def watched_in(backend: Backend, shards: Iterable[int]) -> list[Watched]:
    return [entry for found in in_parallel(partial(WATCHED.values, backend), shards) for entry in found]
