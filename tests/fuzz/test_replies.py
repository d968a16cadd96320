"""What other people's servers and programs say gives a value, or the error that its caller expects."""

import asyncio
import json
from contextlib import suppress
from unittest.mock import Mock

import msgspec
from hypothesis import strategies as st

from farwatch.checks.domain.documents import read_bootstrap, read_domain
from farwatch.checks.failure import Failure
from farwatch.checks.http.charsets import as_utf8, json_as_text
from farwatch.checks.tls.starttls import start_tls
from farwatch.fields.urls import parse_url
from farwatch.intake.plausible import outcome_flaw
from farwatch.jobs.hops import parse_hops
from farwatch.results.facts import Facts
from farwatch.results.job import Hops
from farwatch.results.outcome import Outcome
from tests.fuzz.mutants import fuzz, mutants

GREETINGS = {
    "smtp": b"220-a\r\n220 b\r\n250-c\r\n250 STARTTLS\r\n220 go\r\n",
    "imap": b"* OK hello\r\n* CAPABILITY IMAP4\r\nA1 OK go\r\n",
    "pop3": b"+OK hello\r\n+OK go\r\n",
}
TRACE = """traceroute to 192.0.2.9 (192.0.2.9), 30 hops max, 60 byte packets
 1  192.0.2.1  0.041 ms  0.012 ms 192.0.2.2  0.011 ms
 2  * * fe80::1%eth0  12.5 ms !H
10  192.0.2.9  1.2 ms !<10>  1.3 ms !F-1500 *"""
DOMAIN = {
    "ldhName": "a.test",
    "events": [{"eventAction": "expiration", "eventDate": "2030-01-02T03:04:05.6+07:00"}],
    "entities": [{"roles": ["registrar"], "vcardArray": ["vcard", [["fn", {}, "text", "Names Ltd"]]]}],
}
BOOTSTRAP = {"services": [[["test", "co.test"], ["http://a.test/", "https://a.test/rdap"]]]}


def converse(protocol, said, piece_bytes):
    pieces = (said[at : at + piece_bytes] for at in range(0, len(said), piece_bytes))

    async def receive():
        return next(pieces, b"")

    async def send(_):
        pass

    try:
        asyncio.run(start_tls(Mock(receive=receive, send=send, where="a.test:25"), protocol))
    except Failure as failure:
        return outcome_flaw(failure.outcome(1), 0) or failure.error
    return None


@fuzz(
    st.one_of(st.tuples(st.just(name), mutants(said)) for name, said in GREETINGS.items()), st.integers(1, 9)
)
def test_starttls_however_the_reply_is_split(exchange, piece_bytes):
    protocol, said = exchange
    error = converse(protocol, said, piece_bytes)
    assert error == converse(protocol, said, 16_384)
    assert error is None or (error == "starttls_failed" and said != GREETINGS[protocol])


@fuzz(mutants(TRACE, words=[" * ", " 99999.9 ms", "\n 3  " * 40]))
def test_any_output_of_traceroute_gives_hops_that_a_deployment_accepts(output):
    hops = parse_hops(output)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(hops), type=Hops) == hops


@fuzz(mutants(json.dumps(DOMAIN).encode(), words=[b"9999", b"0001", b"-23:59"]))
def test_any_rdap_domain_is_refused_or_gives_facts_that_a_deployment_accepts(body):
    try:
        facts = Facts(domain=read_domain("a.test", body))
    except ValueError:
        assert body != json.dumps(DOMAIN).encode()
    else:
        outcome = Outcome("up", facts=facts)
        assert outcome_flaw(outcome, len(msgspec.msgpack.encode(outcome))) is None


@fuzz(mutants(json.dumps(BOOTSTRAP).encode()))
def test_any_rdap_bootstrap_is_refused_or_gives_web_addresses(body):
    servers = {}
    with suppress(ValueError):
        servers = read_bootstrap(body)
    assert all(parse_url(url).display == url for url in servers.values())


@fuzz(
    mutants(
        b"<meta charset=shift_jis>\x82\xa0", "\ufeff{}".encode("utf-16-le"), b"<?xml encoding='euc-kr'?>"
    ),
    mutants("text/html", "text/html; charset=iso-2022-jp", "application/json; charset=utf-16"),
)
def test_any_body_in_any_charset_gives_text(body, content_type):
    assert isinstance(as_utf8(body, content_type), bytes)
    assert "\ud800" not in json_as_text(body, content_type)
