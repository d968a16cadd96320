"""Undoing `Content-Encoding` in small steps, so that a bomb costs no more than a page of its capped size."""

import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module

STEP_BYTES = 32 * 1024
_MAX_LAYERS = 5
_MAX_GZIP_HEADER_BYTES = 128 * 1024
_MAX_REREAD_BYTES = 256 * 1024
_ZSTD_WINDOW_LOG = 23
"""8 MB, which is the limit of RFC 9659 and of browsers."""

Layer = Callable[[bytes], Iterator[bytes]]
"""Takes the next compressed bytes, and yields what they hold in pieces of about `STEP_BYTES` at most."""


class BadEncoding(ValueError):
    pass


class Decoder:
    def __init__(self, codings: Sequence[str]) -> None:
        self.work_bytes = 0
        """The most that any one layer has taken in. A layer can take in much and yield nothing."""
        # A browser that does not know one of the codings undoes none of them.
        known = codings if _LAYERS.keys() >= set(codings) else ()
        if len(known) > _MAX_LAYERS:
            raise BadEncoding(f"it is compressed more than {_MAX_LAYERS} times")
        self._layers = [_LAYERS[coding]() for coding in reversed(known)]
        self._taken = [0] * len(known)

    def feed(self, data: bytes, depth: int = 0) -> Iterator[bytes]:
        """Yields after each step of work, even one that gave no bytes. Raises `BadEncoding`."""
        for start in range(0, len(data), STEP_BYTES):
            piece = data[start : start + STEP_BYTES]
            if depth == len(self._layers):
                yield piece
                continue
            self._taken[depth] += len(piece)
            self.work_bytes = max(self._taken)
            for output in self._layers[depth](piece):
                yield from self.feed(output, depth + 1) if output else (b"",)


class _Inflater:
    """Reads the deflate stream alone. Browsers ignore the checksum and whatever follows it."""

    def __init__(self, header_size: Callable[[bytes], int]) -> None:
        self._header_size = header_size
        self._start: bytes | None = b""
        self._inflater = zlib.decompressobj(-15)

    def __call__(self, data: bytes) -> Iterator[bytes]:
        if self._start is not None:
            self._start += data
            size = self._header_size(self._start)
            if size >= len(self._start):
                return
            data, self._start = self._start[size:], None
        output = b""
        while (data or len(output) == STEP_BYTES) and not self._inflater.eof:
            try:
                output = self._inflater.decompress(data, STEP_BYTES)
            except zlib.error as error:
                raise BadEncoding(str(error)) from None
            data = self._inflater.unconsumed_tail
            yield output


def _gzip_header_size(start: bytes) -> int:
    """By RFC 1952. At least the length of `start` if the header is not complete."""
    if not b"\x1f\x8b\x08".startswith(start[:3]) or len(start) > _MAX_GZIP_HEADER_BYTES:
        raise BadEncoding("it is not gzip")
    flags, size = int.from_bytes(start[3:4]), 10
    if flags & 4:
        size += 2 + int.from_bytes(start[10:12], "little")
    for text_field in (8, 16):
        if flags & text_field:
            size = start.find(0, size) + 1 or len(start)
    return size + (flags & 2)


def _zlib_header_size(start: bytes) -> int:
    """Many servers leave the header out."""
    return 2 if len(start) < 2 or (start[0] & 0x0F == 8 and int.from_bytes(start[:2]) % 31 == 0) else 0


class _Brotli:
    """Browsers ignore bytes after the end of the stream. The library refuses them, and drops its last output.

    So after an error the stream is read again, with its last piece given one byte at a time.
    """

    def __init__(self) -> None:
        import brotli  # type: ignore[import-untyped]

        self._brotli, self._decompressor = brotli, brotli.Decompressor()
        self._earlier: bytes | None = b""
        self._given_bytes = 0

    def __call__(self, data: bytes) -> Iterator[bytes]:
        try:
            for output in self._undo(data):
                self._given_bytes += len(output)
                yield output
        except BadEncoding:
            if self._earlier is None:
                raise
            self._decompressor, skip = self._brotli.Decompressor(), self._given_bytes
            fresh = bytearray()
            for count, part in enumerate((self._earlier, *(data[at : at + 1] for at in range(len(data))))):
                for output in self._undo(part):
                    fresh += output[skip:]
                    skip = max(0, skip - len(output))
                    if len(fresh) >= STEP_BYTES or count % 1024 == 0:
                        yield bytes(fresh)
                        fresh.clear()
            yield bytes(fresh)
        if self._earlier is not None:
            self._earlier = self._earlier + data if len(self._earlier) < _MAX_REREAD_BYTES else None

    def _undo(self, data: bytes) -> Iterator[bytes]:
        while not self._decompressor.is_finished():
            try:
                output = self._decompressor.process(data, output_buffer_limit=STEP_BYTES)
            except self._brotli.error:
                raise BadEncoding("it is not brotli") from None
            yield output
            data = b""
            if not output and self._decompressor.can_accept_more_data():
                return


def _zstd() -> Layer:
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    options = {int(zstd.DecompressionParameter.window_log_max): _ZSTD_WINDOW_LOG}
    frame = zstd.ZstdDecompressor(options=options)

    def undo(data: bytes) -> Iterator[bytes]:
        nonlocal frame
        while data or not frame.needs_input:
            try:
                yield frame.decompress(data, STEP_BYTES)
            except zstd.ZstdError as error:
                raise BadEncoding(str(error)) from None
            data = b""
            if frame.eof:
                data, frame = frame.unused_data, zstd.ZstdDecompressor(options=options)

    return undo


_LAYERS: dict[str, Callable[[], Layer]] = {
    "gzip": lambda: _Inflater(_gzip_header_size),
    "x-gzip": lambda: _Inflater(_gzip_header_size),
    "deflate": lambda: _Inflater(_zlib_header_size),
    "br": _Brotli,
    "zstd": _zstd,
}
