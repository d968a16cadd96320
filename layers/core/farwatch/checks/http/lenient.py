"""HTTP/1.1 read as forgivingly as a browser reads it, for the responses that libcurl's parser refuses.

libcurl still makes the connection and verifies the certificate.
"""

import asyncio
import ctypes
import re
import time
from collections.abc import AsyncIterator, Callable

from farwatch.checks import USER_AGENT
from farwatch.checks.curl import ACCEPT_ENCODING
from farwatch.checks.curl_handle import Handle
from farwatch.checks.failure import Failure
from farwatch.checks.http.errors import closed_without_notice
from farwatch.checks.http.request import HttpMessage, cookie_host, cookies_for, own_cookies
from farwatch.checks.http.response import Response
from farwatch.checks.libcurl import LIBRARY_PATH, CurlECode, CurlInfo, CurlOpt, ffi

_MAX_HEAD_BYTES = 300 * 1024
_STEP_BYTES = 4096
"""Other checks get a turn after each piece of this size."""
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]{1,15}(?=[\s;])")

_LIBCURL = ctypes.CDLL(LIBRARY_PATH)
"""curl_cffi has no bindings for `curl_easy_send` and `curl_easy_recv`, although its library exports them."""

Pieces = AsyncIterator[bytes]


def prepare(handle: Handle) -> None:
    handle.set_number(CurlOpt.CONNECT_ONLY, 1)
    handle.set_number(CurlOpt.FORBID_REUSE, 0)  # It would close the connection as soon as it was made.
    handle.set_number(CurlOpt.SSL_ENABLE_ALPN, 0)


class Exchange:
    """One request on a connected handle. `jar` is the handle that holds the check's cookies."""

    def __init__(self, handle: Handle, jar: Handle, request: HttpMessage, response: Response) -> None:
        self.first_byte_at = 0.0
        self._handle, self._jar, self._request, self._response = handle, jar, request, response
        self._where = request.url.origin
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()
        self._deadline = 0.0

    async def run(self, deadline: float) -> None:
        """Fills the response in, or raises `Failure` or `TimeoutError`."""
        response, self._deadline = self._response, deadline
        await self._send()
        await self._read_head()
        if response.stopped or self._request.method == "HEAD" or response.status in (204, 304):
            return
        async for piece in self._chunks() if response.chunked else self._bytes(response.length):
            response.write(piece)
            if response.due:
                await response.digest()
                if response.stopped:
                    return

    async def _send(self) -> None:
        request = self._request
        jar = cookies_for(self._jar, request)
        cookies = [*(f"{name}={value}" for name, value in jar.items()), *own_cookies(request, jar)]
        headers = {
            "host": ("Host", request.url.origin.partition("://")[2]),
            "user-agent": ("User-Agent", USER_AGENT),
            "accept": ("Accept", "*/*"),
            "accept-encoding": ("Accept-Encoding", ACCEPT_ENCODING),
            **request.headers,
            "connection": ("Connection", "close"),
        }
        if cookies:
            headers["cookie"] = ("Cookie", "; ".join(cookies))
        if request.body is not None:
            headers["content-length"] = ("Content-Length", str(len(request.body)))
        lines = [
            f"{request.method} {request.url.path}{request.url.query} HTTP/1.1",
            *map(": ".join, headers.values()),
        ]
        unsent = "\r\n".join([*lines, "", ""]).encode() + (request.body or b"")
        while unsent:
            code, count = self._call(_LIBCURL.curl_easy_send, unsent, len(unsent))
            if code == CurlECode.AGAIN:
                await self._until(self._loop.add_writer, self._loop.remove_writer)
            elif code:
                raise self._broken(code)
            unsent = unsent[count:]

    async def _read_head(self) -> None:
        response, room = self._response, _MAX_HEAD_BYTES
        lines: list[bytes] = []
        while not response.status:
            line = await self._line()
            if (room := room - len(line)) < 0:
                raise Failure("headers_too_large", f"{self._where} sent over 300 KB of headers")
            text = line.rstrip(b"\r\n")
            if b"\0" in text or (text and not lines and not text.lstrip().upper().startswith(b"HTTP")):
                raise self._malformed("the answer is not valid HTTP")
            if text.startswith((b" ", b"\t")) and len(lines) > 1:
                lines[-1] += text
            elif text:
                lines.append(text.lstrip())
            else:
                for text in lines:
                    response.header_line(text.replace(b"\r", b" ") + b"\r\n")
                response.header_line(b"\r\n")
                lines = []
                if not (line or response.status):
                    raise self._malformed("the answer is not valid HTTP")
        if len(set(response.header_values(b"location"))) > 1:
            raise self._malformed("its Location headers disagree")
        lengths = set(response.header(b"content-length").replace(",", " ").split())
        if len(lengths) > 1 and not response.chunked:
            raise self._malformed("its Content-Length headers disagree")
        for cookie in response.header_values(b"set-cookie")[:50]:
            # A later attribute overrides an earlier one, so the cookie's own domain wins.
            pair, _, attributes = cookie.partition(";")
            line = f"Set-Cookie: {pair}; domain={cookie_host(self._request)};{attributes}".encode(
                errors="replace"
            )
            self._jar.set_bytes(CurlOpt.COOKIELIST, line)

    async def _chunks(self) -> Pieces:
        while line := await self._line():
            if not (size := _CHUNK_SIZE.match(line)):
                raise self._malformed("a chunk has no size")
            if not int(size[0], 16):
                return
            async for piece in self._bytes(int(size[0], 16)):
                yield piece
            await self._line()
        raise self._incomplete()

    async def _bytes(self, count: int | None) -> Pieces:
        """None reads to the end of the connection."""
        while count != 0 and (self._buffer or await self._receive()):
            piece = bytes(self._buffer[:count])
            del self._buffer[: len(piece)]
            count = count and count - len(piece)
            yield piece
        if count:
            raise self._incomplete()

    async def _line(self) -> bytes:
        """Empty at the end of the connection."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            if searched > _MAX_HEAD_BYTES or not await self._receive():
                end = searched
                break
        line = bytes(self._buffer[: end + 1])
        del self._buffer[: end + 1]
        return line

    async def _receive(self) -> bool:
        await asyncio.sleep(0)
        if self._loop.time() >= self._deadline:
            raise TimeoutError
        space = ctypes.create_string_buffer(_STEP_BYTES)
        while True:
            code, count = self._call(_LIBCURL.curl_easy_recv, space, _STEP_BYTES)
            if code == CurlECode.AGAIN:
                await self._until(self._loop.add_reader, self._loop.remove_reader)
            elif code and not closed_without_notice(self._handle.message(code)):
                raise self._broken(code)
            else:
                self.first_byte_at = self.first_byte_at or time.monotonic()
                self._buffer += space.raw[:count]
                return bool(count)

    def _call(self, function: Callable[..., int], data: object, size: int) -> tuple[int, int]:
        """libcurl's error number, and how many bytes were moved."""
        easy, count = ctypes.c_void_p(int(ffi.cast("uintptr_t", self._handle.pointer))), ctypes.c_size_t()
        return function(easy, data, ctypes.c_size_t(size), ctypes.byref(count)), count.value

    async def _until(
        self, watch: Callable[[int, Callable[[], None]], None], unwatch: Callable[[int], bool]
    ) -> None:
        ready = asyncio.Event()
        descriptor = self._handle.number(CurlInfo.ACTIVESOCKET)
        watch(descriptor, ready.set)
        try:
            async with asyncio.timeout_at(self._deadline):
                await ready.wait()
        finally:
            unwatch(descriptor)

    def _broken(self, code: int) -> Failure:
        return Failure("connection_reset", f"{self._where}: {self._handle.message(code)}")

    def _malformed(self, cause: str) -> Failure:
        return Failure("protocol_error", f"{self._where}: {cause}")

    def _incomplete(self) -> Failure:
        return Failure(
            "incomplete_response", f"{self._where} closed the connection before the end of the body"
        )
