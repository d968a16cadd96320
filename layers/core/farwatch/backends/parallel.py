"""Backend calls spend their time waiting, so independent ones are made side by side."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 16


def in_parallel(call: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Every call runs, even if one raises. The first exception is then raised."""
    items = list(items)
    if len(items) <= 1:
        return [call(item) for item in items]
    with ThreadPoolExecutor(min(len(items), MAX_THREADS)) as pool:
        futures = [pool.submit(call, item) for item in items]
    return [future.result() for future in futures]


def side_by_side(*calls: Callable[[], Any]) -> list[Any]:
    return in_parallel(lambda call: call(), calls)


def grouped(items: Iterable[T], key: Callable[[T], R]) -> dict[R, list[T]]:
    """The groups are in the order of their first items."""
    groups: dict[R, list[T]] = defaultdict(list)
    for shared, neighbours in groupby(items, key):
        groups[shared] += neighbours
    return dict(groups)


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def chunks_by_weight(items: Iterable[T], weigh: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Each chunk weighs at most `limit`, unless it is a single item."""
    chunk: list[T] = []
    total = 0
    for item in items:
        weight = weigh(item)
        if chunk and total + weight > limit:
            yield chunk
            chunk, total = [], 0
        chunk.append(item)
        total += weight
    if chunk:
        yield chunk
