"""What a process holds, read from /proc, and whether that is flat."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

RULE = (
    "Flat: the first third of the run is warm-up, and from the median of the second to that of the last, "
    "memory grows by at most 3%, and threads and descriptors by at most 2."
)


class Usage(NamedTuple):
    memory_mb: float
    threads: int
    descriptors: int


class Trend(NamedTuple):
    what: str
    middle: float
    last: float
    peak: float
    flat: bool


def usage(pid: int) -> Usage:
    status = _status(pid)
    memory_kb = sum(int(status[field].split()[0]) for field in ("VmRSS", "VmSwap"))
    return Usage(memory_kb * 1024 / 1e6, int(status["Threads"]), len(os.listdir(f"/proc/{pid}/fd")))


def peak_mb(pid: int) -> float:
    """Memory is reported in millions of bytes, here and in every benchmark."""
    return int(_status(pid)["VmHWM"].split()[0]) * 1024 / 1e6


def _status(pid: int) -> dict[str, str]:
    return dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())


def _stat(pid: int) -> list[str]:
    """The fields after the command's name, starting with the state."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_s(pid: int) -> float:
    return sum(map(int, _stat(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def is_running(pid: int) -> bool:
    try:
        return _stat(pid)[0] != "Z"
    except OSError:
        return False


def children(pid: int) -> list[int]:
    found: list[int] = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        with suppress(OSError):  # The thread has ended.
            found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found


def trends(samples: Sequence[Usage]) -> Iterator[Trend]:
    """Medians, because a sample can fall in the middle of a batch or a compaction."""
    third = len(samples) // 3
    for what, values in zip(Usage._fields, zip(*samples, strict=True), strict=True):
        middle, last = median(values[third:-third]), median(values[-third:])
        allowed = middle * 0.03 if what == "memory_mb" else 2
        yield Trend(what, middle, last, max(values), last - middle <= allowed)
