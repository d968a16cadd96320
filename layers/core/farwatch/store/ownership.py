"""Finding and deleting all that belongs to a workspace, a monitor or another owner.

A collection belongs to an owner if a part of its key has the owner's name, and all the parts before that one
are known. So the monitor in `watch#{shard}` / `{monitor}` is found if the caller gives its shard too.
"""

from collections.abc import Container, Iterator, Mapping
from itertools import takewhile
from typing import Any

from farwatch.backends import Backend
from farwatch.backends.table import Delete, Key, Table
from farwatch.store.collection import COLLECTIONS, Collection, KeyPart

MOST_PER_CALL = 500
"""Of each collection."""


def owned_by(owner: str, known: Mapping[str, KeyPart]) -> Iterator[tuple[Collection[Any], list[KeyPart]]]:
    """Each collection of this owner, with the leading parts that select the owner's records."""
    for collection in COLLECTIONS:
        leading = list(takewhile(known.__contains__, collection.parts))
        if owner in leading and len(leading) >= collection.partition_parts:
            yield collection, [known[name] for name in leading]


def delete_owned(
    backend: Backend, owner: str, known: Mapping[str, KeyPart], keep: Container[Collection[Any]] = ()
) -> bool:
    """Delete a bounded number of the owner's records. True when none is left.

    It sees only the collections whose modules are imported. A test holds each caller to all of them.
    """
    found: dict[Table, set[Key]] = {}
    finished = True
    for collection, parts in owned_by(owner, known):
        if collection not in keep:
            keys = collection.keys(backend, *parts, most=MOST_PER_CALL)
            found.setdefault(collection.table(backend), set()).update(keys)
            finished &= len(parts) == len(collection.parts) or len(keys) < MOST_PER_CALL
    for table, distinct in found.items():
        table.write_many([Delete(key) for key in sorted(distinct)])
    return finished
