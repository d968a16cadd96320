"""Tunnels through the operator's HTTP proxy.

The proxy is asked for an address that the guard has vetted, and never for a name: its own lookup could give
another address.
"""

import asyncio
import errno
import re
import socket
from collections.abc import Awaitable, Callable
from functools import partial

from farwatch.checks.dialling import dial
from farwatch.checks.endpoints import is_address, join_endpoint
from farwatch.checks.failure import Failure, Unobserved
from farwatch.checks.guard import is_public
from farwatch.fields.network import Proxy

_CONNECT_S = 3.0
_MAX_HEAD_BYTES = 16 * 1024
_STATUS = re.compile(rb"HTTP/1\.[01] (\d{3})")
_TARGET_FAILED = (500, 502, 503, 504)
"""Proxies differ in which of these they answer when they cannot connect."""

Send = Callable[[bytes], Awaitable[object]]
Receive = Callable[[int], Awaitable[bytes]]


class NoTunnel(OSError):
    """The proxy tried this address and failed. Another address may work."""


def proxy_failed(reason: str) -> Unobserved:
    """Tenants read this, so it does not say where the proxy is."""
    return Unobserved("proxy_failed", f"this location's proxy {reason}")


async def open_tunnel(send: Send, receive: Receive, proxy: Proxy, address: str, port: int) -> None:
    """On a connection to the proxy. The target must be one that waits for its client to speak first."""
    target = join_endpoint(address, port)
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if proxy.authorization:
        lines.append(f"Proxy-Authorization: {proxy.authorization}")
    status = await _ask(send, receive, lines)
    if status in _TARGET_FAILED:
        raise NoTunnel(errno.EHOSTUNREACH, f"the proxy cannot reach {target}: it answered {status}")
    if status in (401, 407):
        raise proxy_failed(f"wants other credentials: it answered {status}")
    if not 200 <= status < 300:
        raise proxy_failed(f"refused a tunnel to {target}: it answered {status}")


async def dial_through(
    proxy: Proxy, addresses: tuple[str, ...], port: int, deadline: float
) -> tuple[socket.socket, str]:
    """As `dial`, with a tunnel in place of each connection. Raises `Failure`."""
    loop = asyncio.get_running_loop()

    async def connect(address: str, port: int) -> tuple[socket.socket, str]:
        opened = await _connect(proxy)
        try:
            send, receive = partial(loop.sock_sendall, opened), partial(loop.sock_recv, opened)
            await open_tunnel(send, receive, proxy, address, port)
        except BaseException:
            opened.close()
            raise
        return opened, address

    try:
        return await dial(addresses, port, deadline, connect)
    except NoTunnel as error:
        raise Failure("unreachable", str(error.strerror), doubtful=is_public(addresses[0])) from None


async def answers(proxy: Proxy) -> None:
    """Raises `Failure` unless it answers at all. The request names no target, so any status will do."""
    loop = asyncio.get_running_loop()
    with await _connect(proxy) as opened:
        send, receive = partial(loop.sock_sendall, opened), partial(loop.sock_recv, opened)
        status = await _ask(send, receive, ["OPTIONS * HTTP/1.0"])
    if status == 503:
        raise proxy_failed("is overloaded")


async def _connect(proxy: Proxy) -> socket.socket:
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout_at(deadline := loop.time() + _CONNECT_S):
            addresses: tuple[str, ...] = (proxy.host,)
            if not is_address(proxy.host):
                found = await loop.getaddrinfo(proxy.host, None, type=socket.SOCK_STREAM)
                addresses = tuple(str(entry[4][0]) for entry in found)
            return (await dial(addresses, proxy.port, deadline))[0]
    except OSError:
        raise proxy_failed("cannot be reached") from None


async def _ask(send: Send, receive: Receive, lines: list[str]) -> int:
    """The status of the answer."""
    head = b""
    try:
        await send("\r\n".join([*lines, "", ""]).encode())
        while b"\n\r\n" not in head and b"\n\n" not in head:
            if len(head) >= _MAX_HEAD_BYTES or not (piece := await receive(_MAX_HEAD_BYTES)):
                raise ConnectionAbortedError
            head += piece
    except OSError:
        raise proxy_failed("broke off its answer") from None
    if not (status := _STATUS.match(head)):
        raise proxy_failed("does not speak HTTP")
    return int(status[1])
