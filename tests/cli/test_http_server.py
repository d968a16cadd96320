"""The HTTP server of `farwatch serve`, over real sockets."""

import http.client
import json
import resource
import signal
import socket
import threading
import time
from contextlib import ExitStack, closing

import httpx
import pytest

from farwatch.heartbeats.pings import ping_path
from farwatch.history.absences import load_absences
from farwatch.history.periods import Period
from farwatch.monitors.record import MONITORS
from farwatch.workspaces.access import Actor
from farwatch_cli.local import http_server
from farwatch_cli.local.data_folder import open_folder
from farwatch_cli.local.gateway import MAX_REQUEST_BYTES
from farwatch_cli.network_options import raise_descriptor_limit
from tests.support.processes import Serve
from tests.support.servers import wait_for


@pytest.fixture
def server():
    def application(environ, start_response):
        body = environ.pop("wsgi.input").read()
        made.seen.append(environ | {"body": body})
        if environ["PATH_INFO"] == "/slow":
            stop.wait()
        if environ["PATH_INFO"] == "/broken":
            raise RuntimeError("broken")
        start_response("200 OK", [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")])
        return [b"hello"]

    made, stop = http_server.Server(application, "127.0.0.1", 0), threading.Event()
    made.seen = []
    thread = threading.Thread(target=made.run, args=(stop,))
    thread.start()
    yield made
    stop.set()
    thread.join()


def connect(port, sent=b""):
    connection = socket.create_connection(("127.0.0.1", port), timeout=30)
    connection.sendall(sent)
    return connection


def test_requests_of_every_shape_share_one_connection(server):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:

        def ask(*arguments, **options):
            connection.request(*arguments, **options)
            reply = connection.getresponse()
            return reply.status, reply.read(), reply.headers.get_all("Set-Cookie")

        headers = {"X-Forwarded-For": "192.0.2.1", "X_Forwarded_For": "192.0.2.2"}
        assert ask("GET", "/a%2Fb?c=%20", headers=headers) == (200, b"hello", ["a=1", "b=2"])
        assert ask("HEAD", "/")[:2] == (200, b"")
        assert ask("PUT", "/", iter([b"in ", b"chunks"]))[0] == 200
        assert ask("POST", "/", b"x" * (MAX_REQUEST_BYTES + 1))[0] == 413
        assert ask("GET", "/broken")[0] == 500
    first = server.seen[0]
    assert (first["REQUEST_URI"], first["HTTP_X_FORWARDED_FOR"]) == ("/a%2Fb?c=%20", "192.0.2.1")
    assert (first["REMOTE_ADDR"], server.seen[2]["body"]) == ("127.0.0.1", b"in chunks")


def test_a_ping_counts_while_every_other_thread_is_busy_and_though_its_sender_has_gone(server):
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(connect(server.port, b"GET /slow HTTP/1.1\r\nHost: a\r\n\r\n"))
        connect(server.port, b"GET /ping/x HTTP/1.0\r\n\r\n").close()
        assert wait_for(lambda: any(each["PATH_INFO"] == "/ping/x" for each in server.seen))


def test_unfinished_bodies_cannot_fill_the_memory(server, monkeypatch):
    monkeypatch.setattr(http_server, "MAX_HELD_BYTES", 10_000)
    start = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9000\r\n\r\n"
    with connect(server.port, start + b"x" * 8000) as large:
        wait_for(lambda: server.held_bytes == 8000)
        with connect(server.port, start + b"x" * 3000) as small:
            assert large.recv(100) == b""
            small.sendall(b"x" * 6000)
            assert small.recv(100).startswith(b"HTTP/1.1 200")
    assert wait_for(lambda: server.held_bytes == 0)


@pytest.mark.parametrize("hard_limit", [1024, None])
def test_serve_takes_a_ping_among_thousands_of_idle_connections_and_sees_a_freeze(tmp_path, hard_limit):
    raise_descriptor_limit()
    limits = (1024, hard_limit or resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    file, data = tmp_path / "f.yaml", tmp_path / "data"
    file.write_text(json.dumps({"monitors": [{"name": "job", "type": "heartbeat", "period": "1h"}]}))
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits)}
    with Serve("-f", file, "--data", data, **limited) as serve, ExitStack() as stack:
        port = httpx.URL(serve.url).port
        backend = stack.enter_context(closing(open_folder(data)))
        path = ping_path(backend, Actor.system("default"), MONITORS.values(backend, "default")[0].id)
        unfinished = [b"", b"GET / HTTP/1.1\r\nHo", b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nx"]
        held = [stack.enter_context(connect(port, unfinished[n % 3])) for n in range(2100)]
        assert httpx.put(f"{serve.url}{path}/", timeout=30, trust_env=False).text == "OK\n"
        if not hard_limit:
            held[0].sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            assert b" 200 " in held[0].recv(100)
            serve.process.send_signal(signal.SIGSTOP)
            frozen_ms = backend.clock.now_ms() + 1500
            time.sleep(3)
            serve.process.send_signal(signal.SIGCONT)
            since = Period(frozen_ms, frozen_ms + 1)
            assert wait_for(lambda: any(start < frozen_ms for start, _ in load_absences(backend, since)), 45)
    assert "Traceback" not in serve.output
