"""Repeating a read and a conditional write until the write wins its race."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from farwatch.backends.errors import BackendError, Conflict

T = TypeVar("T")

CONFLICT_ATTEMPTS = 12


def retry_conflicts(attempt: Callable[[], T]) -> T:
    for number in range(CONFLICT_ATTEMPTS):
        try:
            return attempt()
        except Conflict:
            time.sleep(random.uniform(0, min(0.002 * 2**number, 0.5)))
    raise BackendError(f"a write lost {CONFLICT_ATTEMPTS} races in a row")
