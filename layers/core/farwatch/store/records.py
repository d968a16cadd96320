"""Typed records in a table. Each is a msgspec struct stored as JSON."""

from collections.abc import Iterable
from typing import TypeVar

import msgspec

from farwatch.backends.table import ANY, Item, Key, Put, Table
from farwatch.store.collection import Stored, version_of
from farwatch.store.retry import retry_conflicts

__all__ = ["Stored", "decode", "load", "put", "retry_conflicts", "values", "version_of"]

T = TypeVar("T")


def put(key: Key, value: object, expect: str = ANY, expires_ms: int | None = None) -> Put:
    return Put(key, msgspec.json.encode(value), expect, expires_ms)


def decode(item: Item, kind: type[T]) -> Stored[T]:
    return Stored(item.key, msgspec.json.decode(item.body, type=kind), item.version)


def load(table: Table, key: Key, kind: type[T]) -> Stored[T] | None:
    item = table.get(key)
    return decode(item, kind) if item else None


def values(items: Iterable[Item], kind: type[T]) -> list[T]:
    decoder = msgspec.json.Decoder(kind)
    return [decoder.decode(item.body) for item in items]
