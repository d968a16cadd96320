"""Looking for the expected text or bytes in a reply, as it arrives."""

import codecs

from farwatch.checks.exchange import ExchangeMonitor
from farwatch.checks.failure import Failure

_EXCERPT_BYTES = 80


class StreamReply:
    def __init__(self, monitor: ExchangeMonitor) -> None:
        self._wanted = monitor.expect.wanted or ""
        self._is_text = isinstance(self._wanted, str)
        self._sought = self._wanted.casefold().encode() if isinstance(self._wanted, str) else self._wanted
        # A reply may echo what was sent, which is a secret.
        self._may_quote = not monitor.payload
        self._start = b""
        self.size = 0
        self.next_message()

    def next_message(self) -> None:
        """A match cannot begin before this point."""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._recent = b""

    def found_in(self, chunk: bytes) -> bool:
        """Whether this chunk completes what is expected. With nothing expected, any chunk does."""
        self.size += len(chunk)
        self._start += chunk[: _EXCERPT_BYTES - len(self._start)]
        if self._is_text:
            chunk = self._decoder.decode(chunk).casefold().encode()
        self._recent = self._recent[-len(self._sought) :] + chunk
        return self._sought in self._recent

    def mismatch(self, part: str = "server's reply", *, quote: bool = True) -> str:
        wanted = (
            f"{self._wanted!r} is" if isinstance(self._wanted, str) else f"the bytes {_hex(self._wanted)} are"
        )
        start = repr(self._start.decode(errors="replace")) if self._is_text else _hex(self._start)
        return f"{wanted} not in the {part}" + (
            f", which starts {start}" if quote and self._may_quote else ""
        )

    def explain(self, failure: Failure, part: str = "server's reply", *, quote: bool = True) -> None:
        """If the server had answered, the failure is the wrong answer, however the connection ended."""
        if self.size and failure.status == "down":
            failure.error, failure.doubtful = "keyword_mismatch", False
            failure.detail = self.mismatch(part, quote=quote)


def _hex(content: bytes) -> str:
    return content[:32].hex(" ") + (" …" if len(content) > 32 else "")
