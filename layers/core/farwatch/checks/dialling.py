"""Reaching whichever of a host's addresses answers."""

import asyncio
import errno
import os
import socket
from collections.abc import Awaitable, Callable

from farwatch.checks.failure import OUR_ERRNOS, Failure, Unobserved

_HEAD_START_S = 0.2
_MAX_PER_LANE = 4

Connect = Callable[[str, int], Awaitable[tuple[socket.socket, str]]]


def lanes(addresses: tuple[str, ...]) -> list[tuple[str, ...]]:
    """One or two lists that are unlikely to fail together: IPv6 and IPv4, or else every other address."""
    ipv6 = tuple(address for address in addresses if ":" in address)
    ipv4 = tuple(address for address in addresses if ":" not in address)
    pair = (ipv6, ipv4) if ipv6 and ipv4 else (addresses[::2], addresses[1::2])
    return [lane[:_MAX_PER_LANE] for lane in pair if lane]


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def socket_failure(error: OSError, where: str, *, public: bool) -> Failure:
    """What an error of a socket says about the target."""
    reason = os.strerror(error.errno or errno.EIO)
    if error.errno in OUR_ERRNOS or error.errno == errno.EPERM:
        return Unobserved("probe_error", f"this location could not send to {where}: {reason}")
    if isinstance(error, ConnectionRefusedError):
        return Failure("connection_refused", f"{where} refused the connection")
    if isinstance(error, ConnectionError):
        return Failure("connection_reset", f"{where} reset the connection")
    return Failure("unreachable", f"cannot reach {where}: {reason}", doubtful=public)


async def dial(
    addresses: tuple[str, ...], port: int, deadline: float, connect: Connect | None = None
) -> tuple[socket.socket, str]:
    """Race the two lanes, so that a check never holds more than two descriptors.

    The caller enforces the deadline. If both lanes fail, the error is the second's, which is IPv4's.
    """
    connect = connect or _connect
    first, *others = lanes(addresses)
    if not others:
        return await _in_turn(first, port, deadline, connect)
    racers = [asyncio.create_task(_in_turn(first, port, deadline, connect))]
    winner = None
    try:
        await asyncio.wait(racers, timeout=_HEAD_START_S)
        if not _connected(racers[0]):
            racers.append(asyncio.create_task(_in_turn(others[0], port, deadline, connect)))
        while not any(map(_connected, racers)) and (open_ := [racer for racer in racers if not racer.done()]):
            await asyncio.wait(open_, return_when=asyncio.FIRST_COMPLETED)
        winner = next(filter(_connected, racers), racers[-1])
        return winner.result()
    finally:
        for racer in racers:
            if racer is not winner and not racer.cancel() and _connected(racer):
                racer.result()[0].close()


def _connected(racer: asyncio.Task[tuple[socket.socket, str]]) -> bool:
    return racer.done() and not racer.cancelled() and not racer.exception()


async def _in_turn(
    lane: tuple[str, ...], port: int, deadline: float, connect: Connect
) -> tuple[socket.socket, str]:
    """Each address but the last gets half of the time that is left."""
    for address in lane[:-1]:
        try:
            async with asyncio.timeout((deadline - asyncio.get_running_loop().time()) / 2):
                return await connect(address, port)
        except OSError as error:
            if error.errno in OUR_ERRNOS:
                raise
    return await connect(lane[-1], port)


async def _connect(address: str, port: int) -> tuple[socket.socket, str]:
    opened = socket.socket(family_of(address))
    try:
        opened.setblocking(False)
        await asyncio.get_running_loop().sock_connect(opened, (address, port))
    except BaseException:
        opened.close()
        raise
    return opened, address
