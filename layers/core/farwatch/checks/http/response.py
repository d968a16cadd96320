"""A response as it arrives, read up to a cap."""

import re
import threading
import time

JUDGED_BYTES = 256 * 1024
"""A verdict rests on this much of the body, and on nothing that happens after it, unless it needs JSON."""
JSON_BYTES = 2 * 1024 * 1024
DIAGNOSIS_BYTES = 2 * 1024 * 1024

_PREVIEW_BYTES = 32 * 1024
_MAX_PIECES = 16384
"""Each costs a call, so a body in one-byte chunks would keep every other check waiting."""
_READ_ON_S = 1.0
_LONG_READS = threading.BoundedSemaphore(8)
"""Bounds the memory of rechecks that read past the cap."""
_WHOLE_READS = threading.BoundedSemaphore(32)
"""And that of checks that read on because they need a whole document."""
_REDIRECTS = (301, 302, 303, 307, 308)
_STATUS_LINE = re.compile(rb"HTTP/?([\d.]*)[ \t]+(\d{3})", re.IGNORECASE)
_STREAMS = (
    "text/event-stream",
    "multipart/x-mixed-replace",
    "application/x-ndjson",
    "application/json-seq",
    "application/stream+json",
    "application/ogg",
    "audio/",
    "video/",
)
_STOP = -1
"""What a callback returns to make libcurl end the transfer."""


class Response:
    __slots__ = (
        "_cap_bytes",
        "_chunks",
        "_head",
        "_lines",
        "_long_read",
        "_lowered",
        "_needs_body",
        "_needs_whole",
        "_pieces",
        "_recheck",
        "_stops_at_redirect",
        "abandoned",
        "capped_at",
        "layered",
        "size",
        "status",
        "stopped",
        "timed_out",
        "unread",
        "version",
    )

    def __init__(
        self, *, stops_at_redirect: bool, needs_body: bool, needs_whole: bool, recheck: bool
    ) -> None:
        self.status = 0
        """0 until the final response's headers are in."""
        self.version = b""
        self.size = 0
        self.stopped = False
        """We ended the transfer ourselves."""
        self.capped_at = 0.0
        """The monotonic time at which the body outgrew its cap, if it did."""
        self.timed_out = False
        self.abandoned = False
        """Reading on would cost too much CPU for too little body."""
        self.layered = False
        """The body is compressed more than once."""
        self.unread = False
        """libcurl gave up somewhere after the status line, and the request may not be repeated."""
        self._cap_bytes = JUDGED_BYTES
        self._needs_whole = needs_whole
        self._stops_at_redirect = stops_at_redirect
        self._needs_body = needs_body or recheck
        self._recheck = recheck
        self._long_read = False
        self._pieces = 0
        self._lines: list[bytes] = []
        self._head = self._lowered = b""
        self._chunks: list[bytes] = []

    def header_line(self, line: bytes) -> int | None:
        """libcurl's header callback."""
        if len(line) > 2:
            self._lines.append(line)
            return None
        self.end_head()
        if not self.status:
            return None
        # libcurl would undo the layers in one call, which a bomb that yields nothing can make last minutes.
        self.layered = b"\ncontent-encoding:" in self._lowered and len(self.codings) > 1
        if self.layered or self.status == 101 or (self._stops_at_redirect and self.location):
            self.stopped = True
            return _STOP
        return None

    def end_head(self) -> None:
        """Take the lines so far as the headers, unless they are trailers or an interim response's."""
        head, self._lines = b"".join(self._lines), []
        if not self.status and (line := _STATUS_LINE.match(head)):
            status = int(line[2])
            if status >= 200 or status == 101:
                self.version, self.status, self._head, self._lowered = line[1], status, head, head.lower()

    def write(self, chunk: bytes) -> int | None:
        """libcurl's write callback. Past the cap it stops the transfer, and so the decompression."""
        if self._needs_body or self.size < _PREVIEW_BYTES:
            self._chunks.append(chunk)
        self.size += len(chunk)
        self._pieces += 1
        if self._pieces > _MAX_PIECES:
            self.abandoned, self.stopped = not self.capped_at, True
            return _STOP
        if self._needs_whole and self.size > JUDGED_BYTES:
            self._needs_whole = False
            if _WHOLE_READS.acquire(blocking=False):
                self._cap_bytes = JSON_BYTES
        if self.size <= self._cap_bytes:
            return None
        if not self.capped_at:
            self.capped_at = time.monotonic()
            self._long_read = self._recheck and _LONG_READS.acquire(blocking=False)
        if (
            self._long_read
            and self.size <= DIAGNOSIS_BYTES
            and time.monotonic() < self.capped_at + _READ_ON_S
        ):
            return None
        self.stopped = True
        return _STOP

    def close(self) -> None:
        """Frees the body, which an idle libcurl handle would otherwise keep alive."""
        self._chunks = []
        if self._long_read:
            self._long_read = False
            _LONG_READS.release()
        if self._cap_bytes == JSON_BYTES:
            self._cap_bytes = JUDGED_BYTES
            _WHOLE_READS.release()

    def body(self, limit_bytes: int = JUDGED_BYTES) -> bytes:
        """Only its start, unless the response `needs_body` or is a recheck's."""
        if len(self._chunks) != 1:
            self._chunks = [b"".join(self._chunks)]
        return self._chunks[0][:limit_bytes]

    def header_values(self, name: bytes) -> list[str]:
        """`name` is in lower case."""
        marker = b"\n%b:" % name
        found = []
        end = 0
        while (start := self._lowered.find(marker, end)) >= 0:
            end = self._head.find(b"\n", start + 1)
            found.append(_header_text(self._head[start + len(marker) : end]))
        return found

    def header(self, name: bytes) -> str:
        """Repeats are joined with commas."""
        return ", ".join(self.header_values(name))

    def headers(self, limit: int) -> list[tuple[str, str]]:
        pairs = (line.partition(b":") for line in self._head.split(b"\n", limit + 1)[1 : limit + 1])
        return [(_header_text(name).lower(), _header_text(value)) for name, colon, value in pairs if colon]

    @property
    def location(self) -> str | None:
        """Where it redirects to, if it is a redirect."""
        return next(iter(self.header_values(b"location")), None) if self.status in _REDIRECTS else None

    @property
    def codings(self) -> list[str]:
        return self.header(b"content-encoding").lower().replace(",", " ").split()

    @property
    def chunked(self) -> bool:
        return "chunked" in self.header(b"transfer-encoding").lower()

    @property
    def length(self) -> int | None:
        """What `Content-Length` promises, if it counts."""
        text = self.header(b"content-length").partition(",")[0].strip()
        return (
            int(text) if text.isascii() and text.isdigit() and len(text) < 19 and not self.chunked else None
        )

    def accept_timeout(self) -> bool:
        """Whether it can be judged although time ran out: a stream has no end to wait for."""
        kind = self.header(b"content-type").lower()
        self.timed_out = self.size > 0 and self.length is None and kind.startswith(_STREAMS)
        return self.timed_out


def _header_text(raw: bytes) -> str:
    return raw.strip().decode(errors="surrogateescape")
