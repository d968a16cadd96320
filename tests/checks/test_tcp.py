import os
import socket
import struct
import time

import pytest

from farwatch.checks.types import MONITOR_TYPES
from tests.support.servers import closed_port, wait_for
from tests.support.streams import Scripted, stalled, until_closed


@pytest.fixture
def talk(check):
    def run(script, **fields):
        with Scripted(script) as server:
            return check(type="tcp", host="127.0.0.1", port=server.port, **fields)

    return run


def test_an_open_port_is_up_and_a_closed_one_is_down(check, talk):
    opened, closed = talk(until_closed), check(type="tcp", host="127.0.0.1", port=closed_port())
    assert (opened.status, opened.timings.first_byte) == ("up", None)
    assert opened.timings.total >= opened.timings.connect > 0
    assert (closed.status, closed.error, closed.diagnosis.address) == (
        "down",
        "connection_refused",
        "127.0.0.1",
    )


def test_the_expected_text_is_found_in_any_case_across_packets_while_the_server_stays_open(talk):
    def script(peer):
        assert peer.recv(100) == b"PING\r\n"
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in "+PÖNG".encode():
            peer.send(bytes([byte]))
            time.sleep(0.005)
        until_closed(peer)

    outcome = talk(script, send="PING\r\n", expect={"contains": "pöng"})
    assert outcome.status == "up"
    assert outcome.timings.first_byte > 0


def endless(peer):
    while True:
        peer.sendall(b"x" * 5000)


def reset(peer):
    peer.recv(1)
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


@pytest.mark.parametrize(
    ("script", "error", "detail"),
    [
        (until_closed, "timeout", "waiting for an answer"),
        (lambda peer: peer.recv(1), "empty_response", "without a reply"),
        (reset, "connection_reset", "reset"),
        (lambda peer: (peer.send(b"-ERR"), until_closed(peer)), "keyword_mismatch", "'+OK' is not in"),
        (endless, "keyword_mismatch", "first 64 KB"),
    ],
)
def test_each_wrong_answer_has_its_code(talk, script, error, detail):
    outcome = talk(script, send="?", expect={"contains": "+OK"}, timeout="400ms")
    assert (outcome.status, outcome.error) == ("down", error)
    assert detail in outcome.detail


def test_a_banner_is_quoted_but_never_a_reply_that_could_echo_the_secret(talk):
    banner = talk(lambda peer: peer.send(b"421 busy\r\n\x1b[2J"), expect={"contains": "220"})
    echoed = talk(lambda peer: peer.send(peer.recv(99)), send="AUTH hunter2", expect={"contains": "+OK"})
    assert "421 busy" in banner.detail
    assert banner.detail.isprintable()
    assert echoed.error == "keyword_mismatch"
    assert "hunter2" not in repr(echoed)


@pytest.mark.parametrize(
    ("records", "stalls"),
    [
        ({"AAAA": ["::1"], "A": ["127.0.0.1"]}, "::1"),
        ({"A": ["127.0.0.2", "127.0.0.1"]}, "127.0.0.2"),
        ({"A": ["127.0.0.3", "127.0.0.2", "127.0.0.1"]}, "127.0.0.2"),
    ],
)
def test_one_address_that_answers_is_enough(check, dns, records, stalls):
    dns.zone["mail.test"] = records
    with Scripted(until_closed) as server, stalled(stalls, server.port):
        assert check(type="tcp", host="mail.test", port=server.port).status == "up"


def test_ipv6_alone_is_up(check):
    with Scripted(until_closed, "::1") as server:
        assert check(type="tcp", host="[::1]", port=server.port).status == "up"


def test_connections_that_time_out_leave_no_descriptor_open(engine, dns):
    dns.zone["mail.test"] = {"AAAA": ["::1"], "A": ["127.0.0.1"]}
    with stalled("127.0.0.1") as port, stalled("::1", port):
        fields = {"name": "x", "type": "tcp", "host": "mail.test", "port": port, "timeout": "600ms"}
        engine.submit([])  # Waits until the engine has opened its own descriptors.
        before = len(os.listdir("/proc/self/fd"))
        outcomes = engine.submit([MONITOR_TYPES.parse(fields)] * 20).outcomes()
        assert {outcome.detail for outcome in outcomes} == {f"timed out connecting to mail.test:{port}"}
        wait_for(lambda: len(os.listdir("/proc/self/fd")) <= before, 5)
