"""What the demo watches: a web site, the same over TLS, and a name server, all on loopback."""

import random
import socket
import ssl
import struct
import tempfile
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler, ThreadingTCPServer, UDPServer
from typing import Any, NamedTuple

CYCLE_S = 600
"""Any more often, and the monitor would be flapping."""
OUTAGE_S = (4, 24)
ADDRESS = "192.0.2.10"

_ANY_PORT = ("127.0.0.1", 0)
_SLOW_S = 0.6
_THINKING_S = (0.015, 0.06)
_DNS_HEADER_BYTES = 12


class Ports(NamedTuple):
    http: int
    https: int
    dns: int


class _Site(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(_ANY_PORT, _Page)
        self.started = time.monotonic()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A check of a port or a certificate hangs up without asking for anything."""


class _Page(BaseHTTPRequestHandler):
    server: _Site

    def do_GET(self) -> None:
        time.sleep(random.uniform(*_THINKING_S) + _SLOW_S * (self.path == "/slow"))
        age_s = (time.monotonic() - self.server.started) % CYCLE_S
        out = self.path == "/flaky" and OUTAGE_S[0] <= age_s < OUTAGE_S[1]
        body = b"Service unavailable" if out else b'{"db": "ok"}' if self.path == "/health" else b"Welcome"
        self.send_response(503 if out else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """The console is for what Farwatch sees."""


class _DnsHandler(BaseRequestHandler):
    """Every name has the one address."""

    def handle(self) -> None:
        query, peer = self.request
        # The name ends with a zero, and is followed by its type and class.
        question = query[_DNS_HEADER_BYTES : query.find(0, _DNS_HEADER_BYTES) + 5]
        header = query[:2] + struct.pack("!5H", 0x8580, 1, 1, 0, 0)
        record = struct.pack("!3HIH", 0xC000 | _DNS_HEADER_BYTES, 1, 1, 60, 4) + socket.inet_aton(ADDRESS)
        peer.sendto(header + question + record, self.client_address)


def start() -> Ports:
    servers = _Site(), _Site(_self_signed()), UDPServer(_ANY_PORT, _DnsHandler)
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    return Ports(*(server.server_address[1] for server in servers))


def _self_signed() -> ssl.SSLContext:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Farwatch demo")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=89))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("shop.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as bundle:
        bundle.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        bundle.write(certificate.public_bytes(Encoding.PEM))
        bundle.flush()
        context.load_cert_chain(bundle.name)
    return context
