import base64
import socket

import dns.message as dns_message
import pytest

from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.problems import InvalidFields
from tests.support.protocol_servers import Datagrams


@pytest.fixture
def talk(check):
    def run(answer, **fields):
        with Datagrams(answer) as server:
            fields = {"host": "127.0.0.1", "send": "s3cret", "timeout": "1500ms", **fields}
            return check(type="udp", port=server.port, **fields), server.received

    return run


def test_raw_bytes_get_an_answer_from_a_name_server(check, dns):
    dns.zone["a.test"] = {"A": ["192.0.2.7"]}
    question = base64.b64encode(dns_message.make_query("a.test", "A").to_wire()).decode()
    port, expect = dns.endpoint.rpartition(":")[2], {"contains_base64": "wAACBw=="}
    outcome = check(type="udp", host="127.0.0.1", port=port, send_base64=question, expect=expect)
    assert (outcome.status, outcome.address) == ("up", "127.0.0.1")


def test_silence_is_down_after_three_datagrams(talk):
    outcome, received = talk(lambda _: [])
    assert (outcome.status, outcome.error, received[:3]) == ("down", "timeout", [b"s3cret"] * 3)


def test_a_lost_datagram_is_not_a_failure(talk):
    answers = iter([[], [b""], [b""]])
    assert talk(lambda _: next(answers))[0].status == "up"


def test_any_datagram_may_have_the_text_and_a_wrong_one_is_not_quoted(talk):
    assert talk(lambda _: [b"wait", b"PONG"], expect={"contains": "pong"})[0].status == "up"
    outcome, _ = talk(lambda sent: [b"po", b"ng", sent] * 10, expect={"contains": "pong"})
    assert (outcome.error, "s3cret" in outcome.detail) == ("keyword_mismatch", False)


def test_a_closed_port_is_down_and_one_address_that_answers_is_enough(check, talk, dns):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        port = taken.getsockname()[1]
    assert check(type="udp", host="127.0.0.1", port=port, send="a").error == "connection_refused"
    dns.zone["two.test"] = {"A": ["127.0.0.2", "127.0.0.1"]}
    assert talk(lambda _: [b"ok"], host="two.test")[0].address == "127.0.0.1"


def test_there_must_be_something_to_send():
    with pytest.raises(InvalidFields, match="give send or send_base64"):
        MONITOR_TYPES.parse({"name": "x", "type": "udp", "host": "a.test", "port": 1})
