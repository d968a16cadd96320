"""Real servers on loopback: PostgreSQL, MariaDB, Redis, grpcio and websockets.

Each has a certificate for `NAME`, and the databases have the user `probe` with `PASSWORD`.
"""

import contextlib
import glob
import os
import pwd
import signal
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from tests.support.programs import program
from tests.support.servers import Served, closed_port, wait_for

NAME = "db.test"
PASSWORD = "s3cret/pä@ss"


@dataclass
class Database:
    scheme: str
    port: int
    folder: Path
    tls_port: int = 0

    def url(self, user="probe", password=PASSWORD, host=NAME, path="/shop", *, scheme=None, port=None):
        login = f"{user}:{quote(password, safe='')}@" if user or password else ""
        return f"{scheme or self.scheme}://{login}{host}:{port or self.port}{path}"


@contextlib.contextmanager
def _folder(authority):
    """With the certificate and key. PostgreSQL will not run as root, so root hands it all to `nobody`."""
    with tempfile.TemporaryDirectory() as name:
        folder, issued = Path(name), authority.issue_cert(NAME)
        issued.cert_chain_pems[0].write_to_path(folder / "cert.pem")
        issued.private_key_pem.write_to_path(folder / "key.pem")
        (folder / "key.pem").chmod(0o600)
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if not os.geteuid():
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid}
            for path in (folder, *folder.iterdir()):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        yield folder, options


@contextlib.contextmanager
def _serving(command, options, ready, stop=signal.SIGKILL):
    with subprocess.Popen(command, **options) as process:
        try:
            wait_for(lambda: process.poll() is not None or ready(), 90)
            assert process.poll() is None, f"{command[0]} did not start"
            yield
        finally:
            process.send_signal(stop)


def _listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def _postgres_program(name):
    """Debian keeps them out of PATH."""
    return max(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"), default=None) or program(name)


@contextlib.contextmanager
def postgres(authority):
    """`probe` may do anything. `md5` and `plain` log in by those methods, and `full` has no connections."""
    setup = f"""CREATE ROLE probe SUPERUSER LOGIN PASSWORD '{PASSWORD}'
        CREATE ROLE plain LOGIN PASSWORD '{PASSWORD}'
        CREATE ROLE "full" LOGIN CONNECTION LIMIT 0 PASSWORD '{PASSWORD}'
        SET password_encryption = md5
        CREATE ROLE md5 LOGIN PASSWORD '{PASSWORD}'
        CREATE TABLE orders AS SELECT 1 AS id
        CREATE SEQUENCE numbers
        CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'
        CREATE DATABASE shop
    """
    rules = {"md5": "md5", "plain": "password", "all": "scram-sha-256"}
    with _folder(authority) as (folder, options):
        server, port = [_postgres_program("postgres")], closed_port()
        initdb = [
            _postgres_program("initdb"),
            "-D",
            "data",
            "-N",
            "-E",
            "UTF8",
            "--no-locale",
            "-A",
            "reject",
        ]
        subprocess.run(initdb, check=True, **options)
        subprocess.run(
            [*server, "--single", "-F", "-D", "data", "template1"],
            input=setup.encode(),
            check=True,
            **options,
        )
        (folder / "data/pg_hba.conf").write_text(
            "".join(f"host all {user} 127.0.0.1/8 {method}\n" for user, method in rules.items())
        )
        server += ["-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-N", "20", "-l"]
        server += [f"--ssl_cert_file={folder}/cert.pem", f"--ssl_key_file={folder}/key.pem"]
        state = folder / "data/postmaster.pid"
        with _serving(
            server, options, lambda: state.exists() and "ready" in state.read_text(), signal.SIGQUIT
        ):
            yield Database("postgres", port, folder)


@contextlib.contextmanager
def mariadb(authority):
    """`probe` may do anything. `full` has no connections."""
    setup = f"""SET NAMES utf8mb4;
        CREATE DATABASE shop;
        CREATE TABLE shop.orders ENGINE=MyISAM AS SELECT 1 AS id;
        CREATE FUNCTION shop.wipe() RETURNS INT BEGIN DELETE FROM shop.orders; RETURN 1; END;
        CREATE USER probe IDENTIFIED BY '{PASSWORD}';
        GRANT ALL ON *.* TO probe;
        CREATE USER full IDENTIFIED BY '{PASSWORD}' WITH MAX_USER_CONNECTIONS -1;
        GRANT SELECT ON shop.* TO full;
    """
    with _folder(authority) as (folder, options):
        port = closed_port()
        (folder / "setup.sql").write_text(setup)
        small = [
            "--no-defaults",
            f"--datadir={folder}/data",
            "--innodb-log-file-size=4M",
            "--skip-name-resolve",
        ]
        subprocess.run([program("mariadb-install-db"), *small, "--skip-test-db"], check=True, **options)
        server = [program("mariadbd"), *small, "--bind-address=127.0.0.1", f"--port={port}"]
        server += [f"--socket={folder}/socket", f"--init-file={folder}/setup.sql", "--max-connections=10"]
        server += [
            "--max-user-connections=100",
            f"--ssl-cert={folder}/cert.pem",
            f"--ssl-key={folder}/key.pem",
        ]
        with _serving(server, options, lambda: _greets(port)):
            yield Database("mysql", port, folder)


def _greets(port):
    """MariaDB listens before it has run the setup."""
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 60) as probe:
        return bool(probe.recv(1))


@contextlib.contextmanager
def redis(authority, *more):
    with _folder(authority) as (folder, options):
        port, tls_port = closed_port(), closed_port()
        server = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        server += ["--requirepass", PASSWORD, "--user", "probe", "on", f">{PASSWORD}", "~*", "+@all"]
        server += ["--tls-port", str(tls_port), "--tls-cert-file", "cert.pem", "--tls-key-file", "key.pem"]
        with _serving([*server, "--tls-auth-clients", "no", *more], options, lambda: _listening(tls_port)):
            yield Database("redis", port, folder, tls_port)


@contextlib.contextmanager
def grpc_server(authority, *, health=True):
    """Yields its plain port, its TLS port and each call's metadata. `shop` serves and `sick` does not."""
    # Its fork handlers would run, and can hang, whenever a later test starts a program.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    import grpc
    from grpc_health.v1 import health_pb2, health_pb2_grpc
    from grpc_health.v1.health import HealthServicer

    calls = []

    class Health(HealthServicer):
        def Check(self, request, context):  # noqa: N802
            calls.append(dict(context.invocation_metadata()))
            if request.service == "private":
                context.abort(grpc.StatusCode.UNAUTHENTICATED, f"bad token: {calls[-1]}")
            return super().Check(request, context)

    server, servicer, issued = grpc.server(ThreadPoolExecutor(2)), Health(), authority.issue_cert(NAME)
    for service, status in {"shop": "SERVING", "sick": "NOT_SERVING", "starting": "UNKNOWN"}.items():
        servicer.set(service, getattr(health_pb2.HealthCheckResponse, status))
    if health:
        health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    pair = (issued.private_key_pem.bytes(), issued.cert_chain_pems[0].bytes())
    plain = server.add_insecure_port("127.0.0.1:0")
    secure = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    server.start()
    try:
        yield plain, secure, calls
    finally:
        server.stop(None).wait()


def tls_context(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(NAME).configure_cert(context)
    return context


@contextlib.contextmanager
def websocket_server(handler, **options):
    """Yields its port."""
    from websockets.sync.server import serve

    with serve(handler, "127.0.0.1", 0, **options) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.socket.getsockname()[1]


class Datagrams(Served, socketserver.UDPServer):
    """Sends back each datagram that `answer(datagram)` returns."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), None)
        self.answer, self.received = answer, []

    def finish_request(self, request, client_address):
        self.received.append(request[0])
        for datagram in self.answer(request[0]):
            self.socket.sendto(datagram, client_address)
