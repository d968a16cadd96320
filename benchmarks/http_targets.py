"""The servers that the HTTP benchmarks check, each in a process of its own, on loopback."""

import asyncio
import contextlib
import multiprocessing
import re
import socket
import struct
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from multiprocessing.queues import Queue
from pathlib import Path

import trustme

from tests.support.nginx import nginx
from tests.support.servers import closed_port

KEYWORD = "all systems operational"
DELAY_S = 0.1
_ROW = "<tr><td class='item'>Lorem ipsum dolor sit amet</td><td>19.99 €</td></tr>\n"
PAGE = f"<html><body>{_ROW * 400}<p>Build 4711: All Systems Operational</p></body></html>".encode()
ADDRESSES = [f"127.0.0.{number}" for number in range(1, 41)]
"""Real targets have many addresses, and the engine spaces out the checks of each one."""
ALLOWED = "127.0.0.0/26"
_RECORD_HEAD = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4)
_NUMBERED = re.compile(rb".spread(\d+)", re.DOTALL)
KINDS = {"HTTP": None, "HTTPS ECDSA": trustme.KeyType.ECDSA, "HTTPS RSA": trustme.KeyType.RSA}


@dataclass
class Targets:
    folder: Path
    ca_file: str
    resolver: str
    ports: dict[str, int]

    def url(self, kind: str, host: str = "127.0.0.1", path: str = "/page.html") -> str:
        """Any host under bench.test resolves, and `spreadN` to `address_of(N)`. `/slow` waits `DELAY_S`."""
        return f"{'https' if KINDS[kind] else 'http'}://{host}:{self.ports[kind]}{path}"


def address_of(number: int) -> str:
    return ADDRESSES[number % len(ADDRESSES)]


@contextlib.contextmanager
def targets(resolver: tuple[str, int] = ("127.0.0.1", 0)) -> Iterator[Targets]:
    with (
        tempfile.TemporaryDirectory() as folder,
        _in_child(partial(_serve_names, resolver)) as resolver_port,
        _in_child(_serve_slowly) as slow_port,
    ):
        ports = {kind: closed_port() for kind in KINDS}
        files, servers, roots = {"page.html": PAGE}, "", b""
        for kind, key_type in KINDS.items():
            port, tls = ports[kind], ""
            if key_type:
                root = trustme.CA(key_type=key_type)
                leaf = root.create_child_ca(key_type=key_type).issue_cert(
                    *ADDRESSES, "*.bench.test", key_type=key_type
                )
                roots += root.cert_pem.bytes()
                files[f"{port}.pem"] = leaf.private_key_and_cert_chain_pem.bytes()
                tls = f"ssl_certificate {port}.pem; ssl_certificate_key {port}.pem;"
            listen = "".join(f"listen {each}:{port} backlog=4096 {'ssl' * bool(tls)};" for each in ADDRESSES)
            servers += f"""server {{
                {listen} {tls} charset utf-8;
                location /slow {{ proxy_pass http://127.0.0.1:{slow_port}; }}
            }}"""
        Path(folder, "roots.pem").write_bytes(roots)
        with nginx(servers, files, ports["HTTP"]):
            yield Targets(Path(folder), f"{folder}/roots.pem", f"{resolver[0]}:{resolver_port}", ports)


@contextlib.contextmanager
def _in_child(serve: Callable[[Queue], None]) -> Iterator[int]:
    """`serve` reports its port, then runs until it is killed."""
    context = multiprocessing.get_context("spawn")
    ports = context.Queue()
    process = context.Process(target=serve, args=(ports,), daemon=True)
    process.start()
    try:
        yield ports.get(timeout=30)
    finally:
        process.kill()
        process.join()


def _serve_names(address: tuple[str, int], ports: Queue) -> None:
    """Every name has one IPv4 address. dnspython would take a third of a core from what is measured."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * 1024 * 1024)
        server.bind(address)
        ports.put(server.getsockname()[1])
        while True:
            query, client = server.recvfrom(512)
            question = query[12 : query.index(0, 12) + 5]
            wants_a = question[-4:-2] == b"\0\1"
            header = query[:2] + struct.pack("!5H", 0x8180, 1, wants_a, 0, 0)
            numbered = _NUMBERED.match(question)
            record = _RECORD_HEAD + socket.inet_aton(address_of(int(numbered[1]) if numbered else 0))
            server.sendto(header + question + record * wants_a, client)


class _Slow(asyncio.Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        asyncio.get_running_loop().call_later(DELAY_S, self._answer)

    def _answer(self) -> None:
        self._transport.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%b" % (len(PAGE), PAGE)
        )
        self._transport.close()


def _serve_slowly(ports: Queue) -> None:
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(loop.create_server(_Slow, "127.0.0.1", 0, backlog=4096))
    ports.put(server.sockets[0].getsockname()[1])
    loop.run_forever()
