import contextlib

import pytest
from websockets import ConnectionClosed

from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.problems import InvalidFields
from farwatch.fields.secrecy import public_fields
from farwatch.monitors.resource import MONITOR_RESOURCE
from tests.support.protocol_servers import NAME, tls_context, websocket_server
from tests.support.servers import wait_for
from tests.support.streams import Scripted, until_closed


@pytest.fixture
def talk(check):
    def run(handler, path="/", serve=(), **fields):
        with websocket_server(handler, **dict(serve)) as port:
            return check(type="websocket", url=f"ws://127.0.0.1:{port}{path}", **fields)

    return run


def echo(peer):
    with contextlib.suppress(ConnectionClosed):
        for message in peer:
            peer.send(message)


def test_the_handshake_has_what_was_asked_for_and_the_close_is_clean(talk):
    seen = []

    def handler(peer):
        echo(peer)
        seen.append((peer.request.path, peer.request.headers["Origin"], peer.subprotocol, peer.close_code))

    fields = {"headers": {"Origin": "https://a.test"}, "subprotocols": "chat"}
    outcome = talk(handler, "/live?a=1", {"subprotocols": ["chat"]}, **fields)
    assert (outcome.status, outcome.status_code) == ("up", 101)
    wait_for(lambda: seen)
    assert seen == [("/live?a=1", "https://a.test", "chat", 1000)]


def test_text_is_found_in_a_later_message_across_fragments_and_after_a_ping(talk):
    def handler(peer):
        assert peer.recv() == "ping"
        peer.send("welcome")
        peer.ping().wait()
        peer.send(["PÖ", "NG"])

    assert talk(handler, send="ping", expect={"contains": "pöng"}).status == "up"


def test_bytes_go_as_a_binary_message(talk):
    assert talk(echo, send_base64="AP8B", expect={"contains_base64": "/wE="}).status == "up"


def test_a_match_cannot_span_messages_and_a_secret_is_not_quoted(talk):
    def handler(peer):
        for message in ("po", "ng", peer.request.path):
            peer.send(message)

    outcome = talk(handler, "/?token=s3cret", expect={"contains": "pong"})
    assert (outcome.error, outcome.detail) == ("keyword_mismatch", "'pong' is not in the server's messages")


def test_a_close_before_the_answer_is_down(talk):
    outcome = talk(lambda peer: peer.close(1011), expect={"contains": "pong"})
    assert (outcome.status, outcome.error, outcome.detail[-4:]) == ("down", "websocket_closed", "1011")


def test_an_endless_feed_is_read_only_so_far(talk):
    def handler(peer):
        with contextlib.suppress(ConnectionClosed):
            while True:
                peer.send("x" * 5000)

    assert talk(handler, expect={"contains": "pong"}, timeout="60s").error == "keyword_mismatch"


@pytest.mark.parametrize(
    ("head", "error", "status"),
    [
        (b"HTTP/1.1 200 OK\r\nContent-Length: 0", "websocket_refused", 200),
        (b"HTTP/1.1 302 Found\r\nLocation: /other\r\nContent-Length: 0", "websocket_refused", 302),
        (b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket", "protocol_error", None),
        (b"SSH-2.0-OpenSSH", "protocol_error", None),
    ],
)
def test_anything_but_a_true_handshake_is_down(check, head, error, status):
    with Scripted(lambda peer: (peer.sendall(head + b"\r\n\r\n"), until_closed(peer))) as server:
        outcome = check(type="websocket", url=f"ws://127.0.0.1:{server.port}")
    assert (outcome.status, outcome.error, outcome.status_code, server.connections) == (
        "down",
        error,
        status,
        1,
    )


def test_the_certificate_must_be_for_the_name(check, dns, authority):
    dns.zone[NAME] = {"A": ["127.0.0.1"]}
    fields = {"type": "websocket", "send": "hello", "expect": {"contains": "hello"}}
    with websocket_server(echo, ssl=tls_context(authority)) as port:
        assert check(url=f"wss://{NAME}:{port}", **fields).status == "up"
        assert check(url=f"wss://127.0.0.1:{port}", **fields).error == "tls_name_mismatch"
        assert check(url=f"wss://127.0.0.1:{port}", verify_tls=False, **fields).status == "up"


def test_secrets_follow_an_edit_only_on_the_same_server():
    fields = {"name": "x", "type": "websocket", "url": "WSS://A.test:443/a?key=s3cret", "send": "s3cret"}
    monitor = MONITOR_TYPES.parse(fields)
    shown = public_fields(monitor)
    assert (monitor.target, "s3cret" in str(shown)) == ("wss://a.test/a", False)
    assert MONITOR_RESOURCE.parse(shown, monitor) == monitor
    for url in ("wss://b.test/a", "ws://a.test:443/a"):
        with pytest.raises(InvalidFields, match="give this secret again"):
            MONITOR_RESOURCE.parse(shown | {"url": url}, monitor)


@pytest.mark.parametrize(
    "fields", [{"url": "https://a.test"}, {"url": "wss://u:p@a.test"}, {"headers": {"Upgrade": "h2c"}}]
)
def test_what_is_refused(fields):
    with pytest.raises(InvalidFields, match=next(iter(fields))):
        MONITOR_TYPES.parse({"name": "x", "type": "websocket", "url": "wss://a.test", **fields})
