"""One libcurl transfer: its options, what it reports, and where its response goes.

This uses curl_cffi's bindings directly. Its own classes keep a handle for one request, and poll on a timer.
"""

import asyncio
import socket
from collections.abc import Callable
from typing import Any, Protocol

from farwatch.checks.failure import Failure
from farwatch.checks.libcurl import CurlInfo, CurlOpt, ffi, lib

_PAUSE = 0x10000001
_ABORT = 0xFFFFFFFF
_ALREADY_CONNECTED = 2
_FIRST_BLOB_OPTION = 40000
_CALLBACK = "size_t(char *, size_t, size_t, void *)"

Ending = tuple[int, str]
"""libcurl's error number, 0 for none, and its message."""


class Reader(Protocol):
    due: bool
    """It must digest what it holds before it takes more."""

    def header_line(self, line: bytes) -> bool:
        """False ends the transfer."""

    def write(self, piece: bytes) -> None: ...


def _on_header(data: Any, _size: int, count: int, owner: Any) -> int:
    return count if ffi.from_handle(owner).reader.header_line(ffi.unpack(data, count)) else _ABORT


def _on_body(data: Any, _size: int, count: int, owner: Any) -> int:
    handle = ffi.from_handle(owner)
    reader = handle.reader
    if reader.due:
        return _PAUSE  # libcurl offers the same bytes again when the transfer is resumed.
    reader.write(ffi.unpack(data, count))
    if reader.due:
        handle.wake()
    return count


def _on_connected(owner: Any, *_addresses: object) -> int:
    handle = ffi.from_handle(owner)
    handle.refusal = handle.examiner(handle.certificate())
    return 1 if handle.refusal else 0


_ON_CONNECTED = ffi.callback("int(void *, char *, char *, int, int)", _on_connected, error=1)
_ON_HEADER = ffi.callback(_CALLBACK, _on_header, error=_ABORT)
_ON_BODY = ffi.callback(_CALLBACK, _on_body, error=_ABORT)
# A socket that has been detached gives -1, so libcurl cannot make a second connection of its own.
_ON_OPEN = ffi.callback(
    "int(void *, int, void *)", lambda owner, *_: ffi.from_handle(owner).tunnel.detach(), error=-1
)
_ON_OPENED = ffi.callback("int(void *, int, int)", lambda *_: _ALREADY_CONNECTED)


class Handle:
    def __init__(self) -> None:
        self.pointer = lib.curl_easy_init()
        if not self.pointer:
            raise MemoryError
        self.reader: Reader | None = None
        self.ending: Ending | None = None
        self.waiter: asyncio.Future[None] | None = None
        self.tunnel: socket.socket | None = None
        self.examiner: Callable[[bytes], Failure | None] | None = None
        self.refusal: Failure | None = None
        self._lists: dict[int, tuple[tuple[bytes, ...], Any]] = {}
        self._message = ffi.new("char[256]")
        self._number = ffi.new("long *")
        self._large_number = ffi.new("int64_t *")
        self._text = ffi.new("char **")
        self._owner = ffi.new_handle(self)
        self._set(CurlOpt.ERRORBUFFER, self._message)
        self._set(CurlOpt.HEADERFUNCTION, _ON_HEADER)
        self._set(CurlOpt.HEADERDATA, self._owner)
        self._set(CurlOpt.WRITEFUNCTION, _ON_BODY)
        self._set(CurlOpt.WRITEDATA, self._owner)

    def close(self) -> None:
        lib.curl_easy_cleanup(self.pointer)
        for _, linked in self._lists.values():
            lib.curl_slist_free_all(linked)
        self._lists.clear()
        self.pointer, self._owner = ffi.NULL, None

    def use_tunnel(self, tunnel: socket.socket | None) -> None:
        """The next transfer takes this socket over. With None, libcurl connects by itself again."""
        if self.tunnel:
            self.tunnel.close()
        self.tunnel = tunnel
        self._set(CurlOpt.OPENSOCKETDATA, self._owner)
        self._set(CurlOpt.OPENSOCKETFUNCTION, _ON_OPEN if tunnel else ffi.NULL)
        self._set(CurlOpt.SOCKOPTFUNCTION, _ON_OPENED if tunnel else ffi.NULL)

    def examine(self, examiner: Callable[[bytes], Failure | None] | None) -> None:
        """It sees the certificate before the request is sent. Its failure ends the transfer, as `refusal`."""
        self.examiner, self.refusal = examiner, None
        self.set_number(CurlOpt.CERTINFO, bool(examiner))
        self._set(CurlOpt.PREREQDATA, self._owner)
        self._set(CurlOpt.PREREQFUNCTION, _ON_CONNECTED if examiner else ffi.NULL)

    def certificate(self) -> bytes:
        """The server's own, in PEM. It is kept only for an examiner."""
        found = ffi.new("void **")
        lib.curl_easy_getinfo(self.pointer, CurlInfo.CERTINFO, found)
        # The bindings lack `struct curl_certinfo`, which is a count and each certificate's list of lines.
        if not (found[0] and ffi.cast("int *", found[0])[0]):
            return b""
        lines = _lines(ffi.cast("struct curl_slist ***", found[0])[1][0])
        return next((line.removeprefix(b"Cert:") for line in lines if line.startswith(b"Cert:")), b"")

    def wake(self) -> None:
        if self.waiter and not self.waiter.done():
            self.waiter.set_result(None)

    def end(self, code: int) -> None:
        self.ending = (code, self.message(code) if code else "")
        self.wake()

    def message(self, code: int) -> str:
        text = ffi.string(self._message) or ffi.string(lib.curl_easy_strerror(code))
        return str(text.decode(errors="replace"))

    def set_number(self, option: CurlOpt, value: int) -> None:
        self._number[0] = value
        self._set(option, self._number)

    def set_bytes(self, option: CurlOpt, value: bytes | None) -> None:
        """libcurl copies the value. None removes it."""
        if value is not None and option > _FIRST_BLOB_OPTION:
            data = ffi.from_buffer(value)
            self._set(option, ffi.new("struct curl_blob *", {"data": data, "len": len(value), "flags": 1}))
        else:
            self._set(option, ffi.NULL if value is None else value)

    def set_list(self, option: CurlOpt, lines: tuple[bytes, ...]) -> None:
        """libcurl does not copy a list, so it is kept until it is replaced."""
        old_lines, old = self._lists.get(option, ((), ffi.NULL))
        if lines == old_lines and option != CurlOpt.RESOLVE:  # libcurl reads that one once for each call.
            return
        linked = ffi.NULL
        for line in lines:
            if not (linked := lib.curl_slist_append(linked, line)):
                raise MemoryError
        self._set(option, linked)
        self._lists[option] = (lines, linked)
        lib.curl_slist_free_all(old)

    def number(self, info: CurlInfo) -> int:
        """A `long`, an offset or a socket. All fit the same zeroed bytes on the platforms that we run on."""
        self._large_number[0] = 0
        lib.curl_easy_getinfo(self.pointer, info, self._large_number)
        return int(self._large_number[0])

    def text(self, info: CurlInfo) -> str:
        lib.curl_easy_getinfo(self.pointer, info, self._text)
        return str(ffi.string(self._text[0]).decode()) if self._text[0] else ""

    def cookies(self) -> list[bytes]:
        """In the format of a Netscape cookie file."""
        head = ffi.new("struct curl_slist **")
        lib.curl_easy_getinfo(self.pointer, CurlInfo.COOKIELIST, head)
        lines = _lines(head[0])
        lib.curl_slist_free_all(head[0])
        return lines

    def _set(self, option: CurlOpt, value: object) -> None:
        if code := lib._curl_easy_setopt(self.pointer, option, value):
            raise RuntimeError(f"libcurl refused the option {option.name} with error {code}")


def _lines(item: Any) -> list[bytes]:
    lines = []
    while item:
        lines.append(ffi.string(item.data))
        item = item.next
    return lines
