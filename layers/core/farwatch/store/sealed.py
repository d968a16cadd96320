"""The sealed fields of a record, as its collection declares them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from farwatch.store.collection import Collection
from farwatch.store.vault import Purpose

T = TypeVar("T")


def map_sealed(collection: Collection[T], value: T, change: Callable[[Purpose, bytes], bytes]) -> T:
    """A copy of the record, with each sealed field passed through `change`. Empty fields are skipped."""

    def changed(node: Any, path: list[str], purpose: Purpose) -> Any:
        if not node:
            return node
        if not path:
            return change(purpose, node)
        return replace(node, **{path[0]: changed(getattr(node, path[0]), path[1:], purpose)})

    for field, purpose in collection.sealed.items():
        value = changed(value, field.split(".") if field else [], cast(Purpose, purpose))
    return value
