"""Repeating a read and a conditional write until the write wins its race."""

import random
import time
from collections.abc import Callable
from functools import partial, wraps
from typing import ParamSpec, TypeVar

from farwatch.backends.errors import BackendError, Conflict

P = ParamSpec("P")
T = TypeVar("T")

CONFLICT_ATTEMPTS = 12


def retry_conflicts(attempt: Callable[[], T]) -> T:
    for number in range(CONFLICT_ATTEMPTS):
        try:
            return attempt()
        except Conflict:
            time.sleep(random.uniform(0, min(0.002 * 2**number, 0.5)))
    raise BackendError(f"a write lost {CONFLICT_ATTEMPTS} races in a row")


def retried(attempt: Callable[P, T]) -> Callable[P, T]:
    """Decorates a function that can start again from its first line when its write loses a race."""
    return wraps(attempt)(lambda *args, **named: retry_conflicts(partial(attempt, *args, **named)))
