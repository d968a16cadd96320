"""Results that wait for an acknowledgement: a log of small append-only files.

Nothing is ever rewritten, and freeing space is an unlink, so it works on a full disk. How much of a
file has been acknowledged is known only in memory: after a crash that part is sent again, and counted once.
"""

import logging
import os
import struct
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

log = logging.getLogger(__name__)

_FRAME = struct.Struct("!IIq")
"""The length of an entry, its CRC-32, and when it was spooled."""
_SEGMENT_BYTES = 64 * 1024
_MEMORY_BYTES = 8 * 1024 * 1024


@dataclass(eq=False)
class _Segment:
    number: int
    oldest_ms: int
    count: int = 0
    size: int = 0
    acknowledged: int = 0
    unwritten: bytearray = field(default_factory=bytearray)
    """The file's last bytes, for which the disk has had no room yet."""


class Parcel(NamedTuple):
    """Entries to upload. They stay in the spool until `acknowledge`."""

    entries: list[bytes]
    ends: list[tuple[_Segment, int]]


class Spool:
    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self._folder = folder
        self._limit_bytes = limit_bytes
        self._lock = threading.Lock()
        self._segments: dict[int, _Segment] = {}
        self._open: _Segment | None = None
        self._unwritten: list[_Segment] = []
        self._size = 0
        self._complained: set[str] = set()
        self.pending = 0
        self.dropped = 0
        folder.mkdir(0o700, exist_ok=True)
        numbers = sorted(int(path.stem) for path in folder.glob("*.spool") if path.stem.isdecimal())
        self._next = numbers[-1] + 1 if numbers else 0
        for number in numbers:
            self._recover(number)

    @property
    def oldest_ms(self) -> int | None:
        with self._lock:
            return next((segment.oldest_ms for segment in self._segments.values()), None)

    def append(self, entries: Sequence[bytes], now_ms: int) -> None:
        """Never fails. What the disk refuses is held in memory, and the oldest give way to the newest."""
        with self._lock:
            for entry in entries:
                if not self._open or self._open.size >= _SEGMENT_BYTES:
                    self._open = self._segments[self._next] = _Segment(self._next, now_ms)
                    self._next += 1
                segment = self._open
                if not segment.unwritten:
                    self._unwritten.append(segment)
                segment.unwritten += _FRAME.pack(len(entry), zlib.crc32(entry), now_ms) + entry
                segment.count += 1
                segment.size += _FRAME.size + len(entry)
                self._size += _FRAME.size + len(entry)
            self.pending += len(entries)
            while self._size > self._limit_bytes:
                self._give_up(next(iter(self._segments.values())), "the spool is full")
            self._write_out()

    def mark(self) -> int:
        """A position. Everything that is appended from now on lies at or after it."""
        with self._lock:
            self._open = None
            return self._next

    def take(self, most: int, most_bytes: int, start: int = 0, stop: int | None = None) -> Parcel:
        """The oldest entries between two positions. There is one at least, if there is any."""
        parcel, size = Parcel([], []), 0
        with self._lock:
            wanted = range(start, self._next if stop is None else stop)
            for segment in [segment for number, segment in self._segments.items() if number in wanted]:
                entries = self._read(segment)
                end = segment.acknowledged
                for entry in entries[end:]:
                    if parcel.entries and (len(parcel.entries) == most or size + len(entry) > most_bytes):
                        break
                    parcel.entries.append(entry)
                    size, end = size + len(entry), end + 1
                parcel.ends.append((segment, end))
                if end < len(entries) or len(parcel.entries) == most:
                    break
        return parcel

    def acknowledge(self, parcel: Parcel) -> None:
        with self._lock:
            for segment, end in parcel.ends:
                if segment.number in self._segments:
                    self.pending -= end - segment.acknowledged
                    segment.acknowledged = end
                    if end == segment.count:
                        self._remove(segment)
            if not self.pending:
                self._complained.clear()

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:012}.spool"

    def _recover(self, number: int) -> None:
        frames = list(_frames(self._path(number).read_bytes()))
        if not frames:
            self._path(number).unlink()
            return
        size = sum(_FRAME.size + len(entry) for _, entry in frames)
        self._segments[number] = _Segment(number, frames[0][0], len(frames), size)
        self._size += size
        self.pending += len(frames)

    def _read(self, segment: _Segment) -> list[bytes]:
        written = b""
        if on_disk := segment.size - len(segment.unwritten):
            with suppress(FileNotFoundError):
                written = self._path(segment.number).read_bytes()[:on_disk]
        entries = [entry for _, entry in _frames(written + segment.unwritten)]
        if lost := segment.count - max(len(entries), segment.acknowledged):
            log.error("%d results are lost: %s is damaged", lost, self._path(segment.number))
            self.pending, self.dropped = self.pending - lost, self.dropped + lost
            segment.count -= lost
            self._open = None if segment is self._open else self._open
            if segment.count == segment.acknowledged:
                self._remove(segment)
        return entries

    def _write_out(self) -> None:
        try:
            while self._unwritten:
                self._write(self._unwritten[0])
                del self._unwritten[0]
        except OSError as error:
            self._complain(f"results are held in memory: cannot write to {self._folder}: {error.strerror}")
            while sum(len(segment.unwritten) for segment in self._unwritten) > _MEMORY_BYTES:
                self._give_up(self._unwritten[0], "the disk takes no more")

    def _write(self, segment: _Segment) -> None:
        """At the end of what is known to be whole, so that a retry covers a write that was cut short."""
        descriptor = os.open(self._path(segment.number), os.O_WRONLY | os.O_CREAT, 0o600)
        with open(descriptor, "wb") as file:
            file.seek(segment.size - len(segment.unwritten))
            file.write(segment.unwritten)
            file.flush()
            os.fsync(descriptor)
        segment.unwritten = bytearray()

    def _give_up(self, segment: _Segment, cause: str) -> None:
        self._complain(f"{cause}: the oldest results are being dropped")
        self.pending -= segment.count - segment.acknowledged
        self.dropped += segment.count - segment.acknowledged
        self._remove(segment)

    def _remove(self, segment: _Segment) -> None:
        del self._segments[segment.number]
        self._size -= segment.size
        if segment is self._open:
            self._open = None
        if segment.unwritten:
            self._unwritten.remove(segment)
        with suppress(OSError):  # A file that stays is sent again after a restart.
            self._path(segment.number).unlink()

    def _complain(self, problem: str) -> None:
        """Only once. It is logged again only after the spool has been empty."""
        if problem not in self._complained:
            self._complained.add(problem)
            log.error("%s", problem)


def _frames(content: bytes) -> Iterator[tuple[int, bytes]]:
    """Stops at a frame that is torn or damaged."""
    start = 0
    while start + _FRAME.size <= len(content):
        length, checksum, at_ms = _FRAME.unpack_from(content, start)
        start += _FRAME.size + length
        entry = content[start - length : start]
        if not length or len(entry) != length or zlib.crc32(entry) != checksum:
            return
        yield at_ms, entry
