"""Work whose cost a stranger's pattern or document decides, kept off the loop that times the checks."""

import asyncio
import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from farwatch.checks.failure import Failure
from farwatch.fields.patterns import compile_pattern
from farwatch.results.outcome import Status

T = TypeVar("T")

_CPU_BUDGET_S = 0.5
_SLICE_S = 0.0002
_INLINE_STEPS = 500_000
"""RE2's worst case is a step for each byte and instruction. This many take five milliseconds at worst."""
_REST_S = 3 * _SLICE_S


class Unproven(Failure):
    """The site answered as it should, but one of our limits keeps an assertion from being judged."""

    status: Status = "degraded"


def _give_way() -> None:
    if sys.platform == "linux":  # Elsewhere a priority belongs to the whole process.
        with contextlib.suppress(OSError):  # A sandbox may refuse, and the search must still run.
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)


_SEARCHES = ThreadPoolExecutor(8, thread_name_prefix="patterns", initializer=_give_way)
# These hold the interpreter, so at a low priority they would keep the loop waiting for it.
_SLICED = ThreadPoolExecutor(8, thread_name_prefix="paths")
_TURN = threading.Lock()
"""Threads rest one after another, so that together they take no more of the time than one would."""
_budget = threading.local()


async def pattern_found(pattern: str, text: bytes, start: int, end: int) -> bool:
    return bool(await _search(compile_pattern(pattern), text, start, end))


async def first_match(pattern: str, text: bytes) -> bytes | None:
    """What the pattern's group matched, or the whole match if it has no group."""
    compiled = compile_pattern(pattern, groups=True)
    match = await _search(compiled, text, 0, len(text))
    return match.group(compiled.groups) if match else None


async def _search(compiled: Any, text: bytes, start: int, end: int) -> Any:
    if compiled.programsize * len(text) <= _INLINE_STEPS:
        return compiled.search(text, start, end)
    # RE2 lets go of the interpreter while it searches.
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_SEARCHES, compiled.search, text, start, end)


async def within_budget(work: Callable[[], T], subject: str) -> T:
    """Run `work` in a thread. It must call `pace` often, which raises `Unproven` if it costs too much."""

    def run() -> T:
        _budget.subject = subject
        _budget.ends_at = time.thread_time() + _CPU_BUDGET_S
        _budget.rest_at = time.perf_counter() + _SLICE_S
        return work()

    return await asyncio.get_running_loop().run_in_executor(_SLICED, run)


def pace(value: T) -> T:
    """Gives the loop its turn, if one is due. Returns `value`, so that it can serve as a hook."""
    if time.perf_counter() > _budget.rest_at:
        if time.thread_time() > _budget.ends_at:
            raise Unproven(
                "assertion_too_costly", f"{_budget.subject} takes too long on this body: narrow it"
            )
        # Python alone would keep the loop waiting for 5 ms after each of its system calls.
        with _TURN:
            time.sleep(_REST_S)
        _budget.rest_at = time.perf_counter() + _SLICE_S
    return value
