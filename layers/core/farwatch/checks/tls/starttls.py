"""The plain-text exchange that asks a mail or database server to start TLS."""

from typing import NamedTuple

from farwatch.checks.connection import Connection
from farwatch.checks.failure import Failure
from farwatch.checks.tls.model import Starttls

_MAX_BYTES = 32 * 1024
_POSTGRES_SSL_REQUEST = bytes.fromhex("0000000804d2162f")


class _Step(NamedTuple):
    command: str
    """Empty for the server's greeting."""
    success: bytes


_STEPS: dict[Starttls, tuple[_Step, ...]] = {
    "smtp": (_Step("", b"220"), _Step("EHLO farwatch.invalid", b"250"), _Step("STARTTLS", b"220")),
    "imap": (_Step("", b"* OK"), _Step("A1 STARTTLS", b"A1 OK")),
    "pop3": (_Step("", b"+OK"), _Step("STLS", b"+OK")),
}


async def start_tls(connection: Connection, protocol: Starttls) -> None:
    """Plain text that follows the server's go-ahead in the same read is dropped."""
    await (_ask_postgres(connection) if protocol == "postgres" else _ask_mail_server(connection, protocol))
    connection.watch.lap("first_byte")


async def _ask_postgres(connection: Connection) -> None:
    connection.stage = "waiting for the reply to a request for TLS from"
    await connection.send(_POSTGRES_SSL_REQUEST)
    reply = await connection.receive()
    if reply == b"N":
        raise Failure("starttls_failed", f"{connection.where} has TLS switched off")
    if reply != b"S":
        said = f"answered {reply[:120].decode(errors='replace')!r}" if reply else "closed the connection"
        raise Failure("starttls_failed", f"{connection.where} {said} when it was asked for TLS")


async def _ask_mail_server(connection: Connection, protocol: Starttls) -> None:
    lines = _Lines(connection)
    for command, success in _STEPS[protocol]:
        expected = f"reply to {command}" if command else f"{protocol.upper()} greeting"
        connection.stage = f"waiting for the {expected} from"
        if command:
            await connection.send(f"{command}\r\n".encode())
        line = await lines.next(expected)
        while _more_follows(protocol, command, line):
            line = await lines.next(expected)
        if not line.upper().startswith(success):
            said = line[:120].decode(errors="replace")
            raise Failure("starttls_failed", f"the {expected} from {connection.where} was {said!r}")


def _more_follows(protocol: Starttls, command: str, line: bytes) -> bool:
    if protocol == "smtp":
        return line[:3].isdigit() and line[3:4] == b"-"
    return protocol == "imap" and bool(command) and line.startswith(b"* ")


class _Lines:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._unread = bytearray()
        self._room = _MAX_BYTES

    async def next(self, expected: str) -> bytes:
        while (end := self._unread.find(b"\n")) < 0:
            chunk = await self._connection.receive()
            self._room -= len(chunk)
            if not chunk or self._room < 0:
                instead = f"sent over {_MAX_BYTES // 1024} KB" if chunk else "closed the connection"
                raise Failure("starttls_failed", f"{self._connection.where} {instead} before its {expected}")
            self._unread += chunk
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return line.rstrip()
