"""Send a datagram and wait for an answer. Silence is a failure, because it is no sign of life."""

import asyncio
import socket
from contextlib import suppress

from farwatch.checks.dialling import family_of, lanes, socket_failure
from farwatch.checks.failure import Failure
from farwatch.checks.guard import is_public
from farwatch.checks.replies import StreamReply
from farwatch.checks.session import CheckSession
from farwatch.checks.stopwatch import Stopwatch
from farwatch.checks.udp.model import UdpMonitor
from farwatch.results.diagnosis import Diagnosis
from farwatch.results.outcome import Outcome

SENDS = 3
"""To each address, so that one lost datagram is not a failure."""
MAX_DATAGRAMS = 16
_DATAGRAM_BYTES = 65535


async def check(monitor: UdpMonitor, session: CheckSession, deadline: float) -> Outcome:
    watch, reply, address = Stopwatch(session.now), StreamReply(monitor), None
    try:
        try:
            *others, last = (lane[0] for lane in lanes(await session.locate(monitor.host, deadline)))
        finally:
            watch.lap("dns")
        for address in (*others, last):
            try:
                await _ask(
                    monitor, address, reply, deadline if address == last else (session.now() + deadline) / 2
                )
                break
            except Failure:
                if address == last:
                    raise
    except Failure as failure:
        reply.explain(failure)
        failure.timings, failure.diagnosis = watch.timings(), Diagnosis(address) if address else None
        raise
    watch.lap("first_byte")
    return Outcome("up", timings=watch.timings(), address=address)


async def _ask(monitor: UdpMonitor, address: str, reply: StreamReply, deadline: float) -> None:
    """Returns once a datagram has what is expected."""
    loop, received = asyncio.get_running_loop(), 0
    try:
        with socket.socket(family_of(address), socket.SOCK_DGRAM) as opened:
            opened.setblocking(False)
            # Once connected, it receives only from this address, and learns of a closed port.
            opened.connect((address, monitor.port))
            for sends_left in range(SENDS, 0, -1):
                with suppress(TimeoutError):
                    async with asyncio.timeout((deadline - loop.time()) / sends_left):
                        await loop.sock_sendall(opened, monitor.payload)
                        while received < MAX_DATAGRAMS:
                            datagram = await loop.sock_recv(opened, _DATAGRAM_BYTES)
                            received += 1
                            reply.next_message()
                            if reply.found_in(datagram):
                                return
                if received:
                    raise Failure("keyword_mismatch", reply.mismatch())
    except ConnectionRefusedError:
        raise Failure("connection_refused", f"nothing listens for UDP on {monitor.target}") from None
    except OSError as error:
        raise socket_failure(error, monitor.target, public=is_public(address)) from None
    raise Failure(
        "timeout", f"{monitor.target} answered none of {SENDS} datagrams", doubtful=is_public(address)
    )
