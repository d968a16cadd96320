"""Name lookups on the event loop, through c-ares."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import closing
from typing import Any

import pycares

from farwatch.checks.endpoints import is_address
from farwatch.checks.failure import Failure, Unobserved
from farwatch.checks.guard import Guard
from farwatch.fields.network import NetworkSettings

_TICK_S = 0.1
_NO_SORT = 1 << 7  # ARES_AI_NOSORT. Sorting would open a socket to each address before the guard saw it.
_NO_SUCH_NAME = (pycares.errno.ARES_ENOTFOUND, pycares.errno.ARES_ENODATA, pycares.errno.ARES_ENONAME)
_OUR_FAULT = (pycares.errno.ARES_ENOMEM, pycares.errno.ARES_EFILE, pycares.errno.ARES_EDESTRUCTION)

Answer = tuple[Any, int | None]
"""What c-ares gives a callback: a result, or an error number."""


class Resolver:
    """Short-lived, because c-ares keeps answers in it. The engine's checks go through `Lookups`."""

    def __init__(self, server: str | None, *, timeout_s: float = 1.0, tries: int = 3) -> None:
        """`server` is `IP:PORT`, or several with commas. None is the system's. Each gets `tries` queries."""
        self._server = server
        self._timeout_s = timeout_s
        self._tries = tries
        self._loop = asyncio.get_running_loop()
        self._channel: pycares.Channel | None = None
        self._sockets: set[int] = set()
        self._timer: asyncio.TimerHandle | None = None

    async def addresses(
        self, host: str, deadline: float, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[str]:
        """Raises `Failure` if the name has no address by the deadline, which is in loop time."""
        if is_address(host):
            return [host]
        answer = await self.address_info(host, family, deadline)
        if addresses := addresses_in(answer):
            return addresses
        raise lookup_failure(host, answer[1])

    async def address_info(self, host: str, family: socket.AddressFamily, deadline: float) -> Answer:
        return await self.ask(
            lambda channel, done: channel.getaddrinfo(
                host,
                None,
                family=family,
                type=socket.SOCK_STREAM,
                flags=_NO_SORT,
                callback=done,
            ),
            deadline,
        )

    async def records(self, name: str, kind: int, deadline: float) -> Answer:
        """Ask for one type of record, under exactly this name."""
        return await self.ask(lambda channel, done: channel.query(name, kind, callback=done), deadline)

    async def ask(
        self, query: Callable[[pycares.Channel, Callable[..., None]], None], deadline: float
    ) -> Answer:
        """Start `query(channel, callback)` and wait for its answer, until the deadline."""
        answer: asyncio.Future[Answer] = self._loop.create_future()

        def done(result: Any, error: int | None) -> None:
            if not answer.done():
                answer.set_result((result, error))

        try:
            query(self._open(), done)
        except pycares.AresError:
            return None, pycares.errno.ARES_EFILE
        if answer.done():
            # c-ares reports a socket that it could not open as a server that refused.
            ours = answer.result()[1] == pycares.errno.ARES_ECONNREFUSED and not _can_open_socket()
            return (None, pycares.errno.ARES_EFILE) if ours else answer.result()
        timer = self._loop.call_at(deadline, done, None, pycares.errno.ARES_ETIMEOUT)
        try:
            return await answer
        finally:
            timer.cancel()

    def close(self) -> None:
        if self._channel:
            # Cancelling closes the sockets here, on the loop's thread; `close` finishes on another.
            self._channel.cancel()
            for descriptor in list(self._sockets):
                self._watch(descriptor, False, False)
            self._channel.close()
            self._channel = None

    def _open(self) -> pycares.Channel:
        if not self._channel:
            # The operator's resolver knows nothing of this machine's search domains.
            options: dict[str, Any] = (
                {"servers": [self._server], "flags": pycares.ARES_FLAG_EDNS | pycares.ARES_FLAG_NOSEARCH}
                if self._server
                else {}
            )
            self._channel = pycares.Channel(
                timeout=self._timeout_s, tries=self._tries, sock_state_cb=self._watch, **options
            )
        return self._channel

    def _watch(self, descriptor: int, readable: bool, writable: bool) -> None:
        if not self._channel:
            return
        if descriptor in self._sockets:
            self._sockets.remove(descriptor)
            self._loop.remove_reader(descriptor)
            self._loop.remove_writer(descriptor)
        if readable:
            self._loop.add_reader(descriptor, self._channel.process_read_fd, descriptor)
        if writable:
            self._loop.add_writer(descriptor, self._channel.process_write_fd, descriptor)
        if readable or writable:
            self._sockets.add(descriptor)
            self._timer = self._timer or self._loop.call_later(_TICK_S, self._tick)

    def _tick(self) -> None:
        """Lets c-ares retry and time out while any query is open."""
        self._timer = None
        if self._channel and self._sockets:
            self._timer = self._loop.call_later(_TICK_S, self._tick)
            self._channel.process_fd(pycares.ARES_SOCKET_BAD, pycares.ARES_SOCKET_BAD)


async def locate(network: NetworkSettings, host: str, timeout_s: float) -> tuple[str, ...]:
    """For code outside the engine: the only addresses of the host that it may dial. Raises `Failure`."""
    with closing(Resolver(network.resolver)) as resolver:
        found = await resolver.addresses(host, asyncio.get_running_loop().time() + timeout_s)
    return Guard(network.allow_net).vet(host, found)


def addresses_in(answer: Answer) -> list[str]:
    result, error = answer
    return list(dict.fromkeys(node.addr[0].decode() for node in result.nodes)) if error is None else []


def _can_open_socket() -> bool:
    try:
        socket.socket().close()
    except OSError:
        return False
    return True


def name_is_absent(error: int | None) -> bool:
    """Whether a name server answered, and said that there is no such record."""
    return error is None or error in _NO_SUCH_NAME


def lookup_failure(host: str, error: int | None) -> Failure:
    if error is None or name_is_absent(error):
        return Failure("dns_not_found", f"{host} has no address in DNS", doubtful=True)
    if error in _OUR_FAULT:
        return Unobserved("probe_error", f"this location had no resources to look up {host}")
    detail = f"looking up {host} failed: {pycares.errno.strerror(error)!s}"
    return Failure("dns_failure", detail, doubtful=True)
