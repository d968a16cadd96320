"""The status line and headers of a response."""

import re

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


class Head:
    def __init__(self) -> None:
        self.status = 0
        """0 until the final response's headers are in."""
        self.version = b""
        self._lines: list[bytes] = []
        self._head = self._lowered = b""

    def end_head(self) -> None:
        """Take the lines so far as the headers, unless they are trailers or an interim response's."""
        head, self._lines = b"".join(self._lines), []
        if not self.status and (line := _STATUS_LINE.match(head)):
            status = int(line[2])
            if status >= 200 or status == 101:
                self.version, self.status, self._head, self._lowered = line[1], status, head, head.lower()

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
        return ", ".join(self.header_values(name)) if name in self._lowered else ""

    def headers(self, limit: int) -> list[tuple[str, str]]:
        pairs = (line.partition(b":") for line in self._head.split(b"\n", limit + 1)[1 : limit + 1])
        return [(_header_text(name).lower(), _header_text(value)) for name, colon, value in pairs if colon]

    @property
    def location(self) -> str | None:
        """Where it redirects to, if it is a redirect."""
        return (
            next(filter(None, self.header_values(b"location")), None) if self.status in _REDIRECTS else None
        )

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

    def is_stream(self, content_type: str) -> bool:
        """Whether the body has no end to wait for. `content_type` is in lower case."""
        return content_type.startswith(_STREAMS) and self.length is None


def _header_text(raw: bytes) -> str:
    return raw.strip().decode(errors="surrogateescape")
