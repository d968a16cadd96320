"""ICMP echo, through an unprivileged datagram socket or else a raw one."""

import errno
import os
import socket
import struct
import sys

from farwatch.checks.dialling import family_of

_HEADER = struct.Struct("!BBHHH")
_ECHO_TYPES = {socket.AF_INET: (8, 0), socket.AF_INET6: (128, 129)}
_RECEIVE_ERRORS = {socket.AF_INET: (socket.IPPROTO_IP, 11), socket.AF_INET6: (socket.IPPROTO_IPV6, 25)}
"""Linux's IP_RECVERR and IPV6_RECVERR. Without them it keeps "host unreachable" to itself."""
_NOT_PERMITTED = (errno.EACCES, errno.EPERM, errno.EPROTONOSUPPORT, errno.ESOCKTNOSUPPORT, errno.ENOSYS)
_PACKET_BYTES = 128


class CannotPing(Exception):
    """This process may open neither kind of socket."""


def can_ping() -> bool:
    """Whether this node has the `icmp` ability. Sends nothing."""
    try:
        _open(socket.AF_INET).close()
    except CannotPing:
        return False
    return True


class EchoSocket:
    """Never blocks. Echoes carry a random token, because a raw socket also sees those of other checks."""

    def __init__(self, address: str) -> None:
        family = family_of(address)
        self._request_type, self._reply_type = _ECHO_TYPES[family]
        self._token = os.urandom(16)
        self._socket = _open(family)
        try:
            self._socket.setblocking(False)
            if sys.platform == "linux":
                self._socket.setsockopt(*_RECEIVE_ERRORS[family], 1)
            self._socket.connect((address, 0))
        except OSError:
            self._socket.close()
            raise

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, sequence: int) -> None:
        """Raises `OSError` for this packet, or for an earlier one that the network turned back."""
        identifier = int.from_bytes(self._token[:2])
        unsummed = _HEADER.pack(self._request_type, 0, 0, identifier, sequence) + self._token
        # The kernel replaces the checksum for IPv6, and on a datagram socket.
        checksum = -int.from_bytes(unsummed) % 0xFFFF
        self._socket.send(unsummed[:2] + checksum.to_bytes(2) + unsummed[4:])

    def receive(self) -> int | None:
        """The sequence number of a reply, or None for another's packet. Raises `OSError` as `send` does."""
        packet = self._socket.recv(_PACKET_BYTES)
        if packet and packet[0] >> 4 == 4:  # An IPv4 header, which raw sockets keep.
            packet = packet[(packet[0] & 15) * 4 :]
        if packet[_HEADER.size :] != self._token or packet[0] != self._reply_type:
            return None
        return int.from_bytes(packet[6:8])

    def discard_error(self) -> None:
        """Each error also leaves a message, and the socket polls as ready until that is read."""
        if sys.platform == "linux":
            try:
                self._socket.recv(_PACKET_BYTES, socket.MSG_ERRQUEUE)
            except BlockingIOError:
                return


def _open(family: socket.AddressFamily) -> socket.socket:
    protocol = socket.IPPROTO_ICMP if family == socket.AF_INET else socket.IPPROTO_ICMPV6
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        try:
            return socket.socket(family, kind, protocol)
        except OSError as error:
            if error.errno not in _NOT_PERMITTED:
                raise
    raise CannotPing
