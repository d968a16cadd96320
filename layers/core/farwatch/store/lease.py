"""A lease lets one worker at a time do something. It runs out by itself if that worker dies.

A `Lease` is a field of a record that also holds the state of the work, so taking it and giving it up cost
one write each and save that state too. A `Lock` is a lease with no state.

Giving up is a conditional write. It fails with `Conflict` if the lease ran out and another worker took it,
so put the results of the work in the same transaction.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError, Conflict
from farwatch.backends.table import Delete, Put
from farwatch.store.collection import Collection, KeyPart, Stored, version_of

T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)


def is_held(until_ms: int, now_ms: int, duration_ms: int) -> bool:
    """An end that is too far ahead was set before the clock was set back, and does not count.

    Twice the duration leaves room for the workers' clocks to differ.
    """
    return now_ms < until_ms <= now_ms + 2 * duration_ms


def held_places(stored: Stored[dict[str, int]] | None, now_ms: int, longest_ms: int) -> dict[str, int]:
    """Of a record that lists several holders, each with the end of its lease: those that still hold."""
    listed = stored.value if stored else {}
    return {holder: until_ms for holder, until_ms in listed.items() if is_held(until_ms, now_ms, longest_ms)}


@dataclass(frozen=True)
class Hold(Generic[T]):
    """A lease that was taken."""

    backend: Backend
    collection: Collection[T]
    stored: Stored[T]
    """The record as it was written, with the end of the lease in it."""
    taken_ms: int
    until_ms: int

    def left_ms(self) -> int:
        return self.until_ms - self.backend.clock.now_ms()

    def release(self, value: T, expires_ms: int | None = None) -> Put:
        """The write that gives it up, by storing a value that holds no lease."""
        return self.collection.replace(self.stored, value, expires_ms)

    def remove(self) -> Delete:
        """The write that gives it up by deleting the record."""
        return Delete(self.stored.key, self.stored.version)

    def give_up(self, value: T | None = None) -> None:
        """Release it now, or remove it if there is no value. If that fails, the lease runs out by itself."""
        with suppress(BackendError, Conflict):
            self.collection.table(self.backend).write(self.remove() if value is None else self.release(value))


@dataclass(frozen=True)
class Lease(Generic[S]):
    collection: Collection[S]
    duration_ms: int
    """Longer than a holder can run."""
    field: str = "until_ms"
    """The record's field for when the lease ends."""
    expires: bool = False
    """Whether the whole record is gone when the lease runs out."""

    def is_held(self, value: S, now_ms: int) -> bool:
        return is_held(getattr(value, self.field), now_ms, self.duration_ms)

    def take(self, backend: Backend, value: S, *parts: KeyPart, expect: str) -> Hold[S]:
        """Store the value with the lease in it, for a caller that has read the record and found it free.

        Raises `Conflict` unless the record still has the version `expect`.
        """
        now_ms = backend.clock.now_ms()
        until_ms = now_ms + self.duration_ms
        leased = replace(value, **{self.field: until_ms})
        put = self.collection.put(
            leased, *parts, expect=expect, expires_ms=until_ms if self.expires else None
        )
        self.collection.table(backend).write(put)
        return Hold(backend, self.collection, Stored(put.key, leased, put.version), now_ms, until_ms)

    def acquire(self, backend: Backend, *parts: KeyPart, new: S) -> Hold[S] | None:
        """Read the record, or start from `new`, and take the lease. None if another worker has it."""
        stored = self.collection.get(backend, *parts)
        if stored and self.is_held(stored.value, backend.clock.now_ms()):
            return None
        with suppress(Conflict):
            return self.take(backend, stored.value if stored else new, *parts, expect=version_of(stored))
        return None


class Lock:
    """Its record holds only the time at which it ends, and exists only until then."""

    def __init__(self, partition: str, sort: str, holds: str, duration_ms: int) -> None:
        self.collection: Collection[Any] = Collection(partition, sort, object, holds)
        self.duration_ms = duration_ms

    def acquire(self, backend: Backend, *parts: KeyPart) -> Hold[Any] | None:
        """None if another worker has it. Give it up with `give_up()` or `remove()`."""
        stored, now_ms = self.collection.get(backend, *parts), backend.clock.now_ms()
        # An earlier release stored something else than the end. Such a lock holds until its record expires.
        if stored and (not isinstance(stored.value, int) or stored.value <= now_ms + 2 * self.duration_ms):
            return None
        until_ms = now_ms + self.duration_ms
        put = self.collection.put(until_ms, *parts, expect=version_of(stored), expires_ms=until_ms)
        try:
            backend.table.write(put)
        except Conflict:
            return None
        return Hold(backend, self.collection, Stored(put.key, until_ms, put.version), now_ms, until_ms)
