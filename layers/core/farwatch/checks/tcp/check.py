"""The TCP check: connect, and optionally send some text and wait for some."""

import codecs

from farwatch.checks.connection import Connection, connect
from farwatch.checks.failure import Failure
from farwatch.checks.session import Session
from farwatch.checks.tcp.model import TcpMonitor
from farwatch.results.outcome import Outcome

READ_CAP_BYTES = 64 * 1024
_EXCERPT_BYTES = 80


async def check(monitor: TcpMonitor, session: Session, deadline: float) -> Outcome:
    reply = _Reply(monitor.expect.contains or "")
    try:
        async with connect(session, monitor.host, monitor.port, deadline) as connection:
            if monitor.send:
                await connection.send(monitor.send.get_secret_value().encode())
            if monitor.expect.contains:
                await reply.read(connection)
            return Outcome("up", timings=connection.watch.timings(), address=connection.address)
    except Failure as failure:
        if reply.size and failure.status == "down":
            # However it ended, the server had answered. A reply may echo what was sent, which is a secret.
            part = f"first {READ_CAP_BYTES // 1024} KB of the" if reply.size >= READ_CAP_BYTES else "server's"
            excerpt = "" if monitor.send else f", which starts {reply.start.decode(errors='replace')!r}"
            failure.error, failure.doubtful = "keyword_mismatch", False
            failure.detail = f"{monitor.expect.contains!r} is not in the {part} reply{excerpt}"
        raise


class _Reply:
    def __init__(self, wanted: str) -> None:
        self._wanted = wanted.casefold()
        self.size = 0
        self.start = b""

    async def read(self, connection: Connection) -> None:
        """Returns as soon as the wanted text has come."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        recent = ""
        while self.size < READ_CAP_BYTES and (chunk := await connection.receive()):
            connection.watch.lap("download" if self.size else "first_byte")
            chunk = chunk[: READ_CAP_BYTES - self.size]
            self.size += len(chunk)
            self.start += chunk[: _EXCERPT_BYTES - len(self.start)]
            recent = recent[-len(self._wanted) :] + decoder.decode(chunk).casefold()
            if self._wanted in recent:
                return
        raise Failure("empty_response", f"{connection.where} closed the connection without a reply")
