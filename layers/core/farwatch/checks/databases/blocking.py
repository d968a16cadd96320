"""Runs a blocking driver on the event loop, over a `Stream`.

The driver runs in a greenlet, and gets a stand-in for a socket. So it dials nothing, needs no thread, and
stops at the check's deadline.
"""

from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar, cast

from greenlet import getcurrent, greenlet

from farwatch.checks.stream import Stream

T = TypeVar("T")


async def run_blocking(work: Callable[[], T]) -> T:
    """An error of the stream goes straight to the caller, so the driver cannot rename or hide it."""
    driver = greenlet(work)
    try:
        step: Any = driver.switch()
        while not driver.dead:
            step = driver.switch(await step)
        return cast(T, step)
    finally:
        if not driver.dead:
            driver.throw()


def wait(step: Awaitable[T]) -> T:
    """`await`, for code that `run_blocking` runs."""
    return cast(T, cast(greenlet, getcurrent().parent).switch(step))


class StreamSocket:
    """As much of a socket, and of its file, as the drivers use."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def read(self, size: int) -> bytes:
        return wait(self._stream.read(size))

    def write(self, content: bytes) -> None:
        self._stream.write(content)

    sendall = write

    def makefile(self, mode: str) -> Self:
        return self

    def flush(self) -> None:
        """The stream sends before it reads."""

    def settimeout(self, seconds: float | None) -> None:
        """The check has one deadline."""

    def close(self) -> None:
        """The check closes the stream."""
