"""libcurl on the event loop: fresh connections, pinned to addresses that the guard has passed."""

import asyncio
import os
import selectors
import socket
import tempfile
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2s
from typing import Any

from farwatch.checks import USER_AGENT
from farwatch.checks.curl_handle import Ending, Handle, Reader
from farwatch.checks.libcurl import CurlMOpt, CurlOpt, CurlSslVersion, ffi, lib

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
BASE_HEADERS = (b"Accept-Language: *",)
"""Beside those that libcurl adds. Every browser sends this one, and some sites fail without it."""
_IDLE_HANDLES = 256
_NO_SOCKET = -1
_POLL_REMOVE = 4
_NUMBERS = {
    CurlOpt.NOSIGNAL: 1,
    CurlOpt.BUFFERSIZE: 64 * 1024,  # Most pages then take one read. All transfers share the buffer.
    CurlOpt.FRESH_CONNECT: 1,
    CurlOpt.FORBID_REUSE: 1,
    CurlOpt.SSL_SESSIONID_CACHE: 0,
    CurlOpt.SSLVERSION: CurlSslVersion.TLSv1_2,
    # libcurl would decompress a bomb in one call, and refuses endings that browsers accept.
    CurlOpt.HTTP_CONTENT_DECODING: 0,
}
_TEXTS = {
    CurlOpt.PROTOCOLS_STR: b"http,https",
    CurlOpt.PROXY: b"",
    CurlOpt.CAPATH: None,  # libcurl keeps the parsed trust store between connections only if it is one file.
    # Post-quantum key shares would add a kilobyte and a tenth more CPU to every handshake.
    CurlOpt.SSL_EC_CURVES: b"X25519:P-256:P-384:P-521",
    CurlOpt.USERAGENT: USER_AGENT.encode(),
    CurlOpt.ACCEPT_ENCODING: ACCEPT_ENCODING.encode(),
    CurlOpt.COOKIEFILE: b"",  # Keeps cookies between the requests of one check.
}


@lru_cache(maxsize=8192)
def _pin(addresses: tuple[str, ...], port: int) -> tuple[tuple[bytes, ...], tuple[bytes, ...]]:
    """CONNECT_TO and RESOLVE entries that send a request to these addresses, whatever its URL says."""
    literals = [f"[{address}]" if ":" in address else address for address in addresses]
    if len(literals) == 1:
        return (f"::{literals[0]}:{port}".encode(),), ()
    # Handles share one DNS cache, so the addresses go in under a name of their own that cannot resolve.
    alias = blake2s(",".join(literals).encode(), digest_size=12).hexdigest() + ".invalid"
    return (f"::{alias}:{port}".encode(),), (f"+{alias}:{port}:{','.join(literals)}".encode(),)


class Curl:
    """libcurl's sockets sit in a selector of their own, which is cheaper than the loop's callbacks."""

    def __init__(self, trust_store: str) -> None:
        self._trust_store = os.fsencode(trust_store)
        self._loop = asyncio.get_running_loop()
        self._selector = selectors.DefaultSelector()
        self._loop.add_reader(self._selector.fileno(), self._on_ready)
        self._multi = lib.curl_multi_init()
        self._on_socket = ffi.callback("int(void *, int, int, void *, void *)", self._watch)
        lib._curl_multi_setopt(self._multi, CurlMOpt.SOCKETFUNCTION, self._on_socket)
        lib._curl_multi_setopt(self._multi, CurlMOpt.PIPELINING, ffi.new("long *", 0))
        self._watched: set[int] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = float("inf")
        self._transfers: dict[Any, Handle] = {}
        self._running, self._queued, self._delay_ms = ffi.new("int *"), ffi.new("int *"), ffi.new("long *")
        self._idle: list[Handle] = []
        with suppress(OSError):  # With a full or read-only /tmp, the first HTTPS check parses it.
            self._load_trust_store()

    def acquire(self) -> Handle:
        if self._idle:
            return self._idle.pop()
        handle = Handle()
        for option, number in _NUMBERS.items():
            handle.set_number(option, number)
        for option, text in _TEXTS.items():
            handle.set_bytes(option, text)
        handle.set_bytes(CurlOpt.CAINFO, self._trust_store)
        handle.set_list(CurlOpt.HTTPHEADER, BASE_HEADERS)
        return handle

    def release(self, handle: Handle, *, reusable: bool) -> None:
        """A handle is `reusable` if its check set only options that every check sets."""
        if reusable and len(self._idle) < _IDLE_HANDLES:
            handle.set_bytes(CurlOpt.COOKIELIST, b"ALL")
            self._idle.append(handle)
        else:
            handle.close()

    def start(self, handle: Handle, addresses: tuple[str, ...], port: int, reader: Reader | None) -> None:
        """The caller must `stop` the transfer, however it ends."""
        connect_to, resolve = _pin(addresses, port)
        handle.set_list(CurlOpt.CONNECT_TO, connect_to)
        if resolve:
            handle.set_list(CurlOpt.RESOLVE, resolve)
        handle.reader, handle.ending = reader, None
        if code := lib.curl_multi_add_handle(self._multi, handle.pointer):
            raise RuntimeError(f"libcurl refused a transfer with error {code}")
        self._transfers[handle.pointer] = handle
        self._run_timers()

    async def wait(self, handle: Handle) -> Ending | None:
        """None if the transfer has not ended, and waits for `resume` because its reader is due."""
        if handle.reader and handle.reader.due:
            await asyncio.sleep(0)  # A fast server could otherwise keep the loop to itself.
        elif not handle.ending:
            handle.waiter = self._loop.create_future()
            await handle.waiter
        return handle.ending

    def resume(self, handle: Handle) -> None:
        if not handle.ending:
            lib.curl_easy_pause(handle.pointer, 0)
            self._run_timers()

    def stop(self, handle: Handle) -> None:
        self._transfers.pop(handle.pointer, None)
        lib.curl_multi_remove_handle(self._multi, handle.pointer)
        handle.reader = handle.waiter = None
        if handle.tunnel:
            handle.use_tunnel(None)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        lib.curl_multi_cleanup(self._multi)
        self._multi = ffi.NULL
        self._loop.remove_reader(self._selector.fileno())
        self._selector.close()
        if self._timer:
            self._timer.cancel()

    def _load_trust_store(self) -> None:
        """Start one handshake with ourselves, so that parsing the store delays no real check."""
        with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{folder}/s")
            listener.listen()
            handle = self.acquire()
            handle.set_bytes(CurlOpt.URL, b"https://farwatch.invalid/")
            handle.set_bytes(CurlOpt.UNIX_SOCKET_PATH, f"{folder}/s".encode())
            lib.curl_multi_add_handle(self._multi, handle.pointer)
            for _ in range(3):
                lib.curl_multi_socket_action(self._multi, _NO_SOCKET, 0, self._running)
                self._act_on_sockets()
            self.stop(handle)
            handle.close()

    def _watch(self, _easy: object, descriptor: int, what: int, _data: object, _socket_data: object) -> int:
        # `selectors` and libcurl both use 1 for readable and 2 for writable.
        events = 0 if what == _POLL_REMOVE else what
        if descriptor not in self._watched:
            if events:
                self._watched.add(descriptor)
                self._selector.register(descriptor, events)
        elif events:
            self._selector.modify(descriptor, events)
        else:
            self._watched.remove(descriptor)
            self._selector.unregister(descriptor)
        return 0

    def _on_timer(self) -> None:
        self._timer, self._timer_at = None, float("inf")
        self._run_timers()

    def _run_timers(self) -> None:
        lib.curl_multi_socket_action(self._multi, _NO_SOCKET, 0, self._running)
        self._collect()

    def _on_ready(self) -> None:
        self._act_on_sockets()
        self._collect()

    def _act_on_sockets(self) -> None:
        for key, events in self._selector.select(0):
            lib.curl_multi_socket_action(self._multi, key.fd, events, self._running)

    def _collect(self) -> None:
        while self._running[0] < len(self._transfers) and (
            message := lib.curl_multi_info_read(self._multi, self._queued)
        ):
            self._transfers.pop(message.easy_handle).end(message.data.result)
        # libcurl moves its timer several times a check. The loop's only ever moves earlier.
        lib.curl_multi_timeout(self._multi, self._delay_ms)
        delay_ms = self._delay_ms[0]
        if delay_ms >= 0 and (due_at := self._loop.time() + delay_ms / 1000) < self._timer_at - 0.001:
            if self._timer:
                self._timer.cancel()
            self._timer_at = due_at
            self._timer = self._loop.call_at(due_at, self._on_timer)
