"""The certificate check looks at every address, at each host of a redirect, and at the issuer's CRL."""

import contextlib
import dataclasses
import itertools
import time
from ipaddress import ip_network

import pytest

from farwatch.checks.engine import Engine
from farwatch.checks.types import MONITOR_TYPES
from farwatch.probe.observe import spec_for
from farwatch.results.fact_summaries import summarise
from farwatch.results.work import Task
from tests.support.http import http, verdict
from tests.support.pki import issue, revocation_list, root_of, server_context
from tests.support.servers import Reply, Site, closed_port
from tests.support.streams import stalled

ADDRESSES = ["127.0.0.1", "127.0.0.2", "127.0.0.3"]


@pytest.fixture(scope="module")
def issuer(authority):
    return issue(root_of(authority), "Issuing CA", ca=True, days=(-400, 400))


@pytest.fixture
def serve(issuer, dns):
    """Starts an HTTPS site for a name, with a certificate of its own."""
    dns.default = {"A": ["127.0.0.1"]}
    with contextlib.ExitStack() as stack:

        def start(name, *, address="127.0.0.1", port=0, **options):
            leaf = issue(issuer, "leaf", [name], **options)
            site = stack.enter_context(Site(tls=server_context(leaf, issuer), address=address, port=port))
            site.leaf, site.home = leaf, site.url(host=name)
            return site

        yield start


@pytest.fixture
def sub_check(engine):
    def run(url, **fields):
        task = Task("m", "w", 0, 1, b"", sub_check="certificate")
        return engine.submit([spec_for(task, http(url, **fields))]).outcomes()[0]

    return run


def redirect(source, target):
    source.default = Reply(301, headers={"Location": target.home})


@pytest.mark.parametrize("bad", ADDRESSES)
def test_an_expired_certificate_at_one_of_three_addresses_is_named(serve, sub_check, dns, bad):
    dns.zone["a.test"], port = {"A": ADDRESSES}, closed_port()
    for address in ADDRESSES:
        serve("a.test", address=address, port=port, days=(-9, -1 if address == bad else 90))
    outcome = sub_check(f"https://a.test:{port}")
    assert (verdict(outcome), outcome.facts.certificate.address) == ("down tls_expired", bad)
    assert outcome.detail.startswith(f"at {bad}, the certificate expired")


@pytest.mark.parametrize("hangs", [False, True])
def test_a_dead_address_is_named_and_is_no_outage(serve, sub_check, dns, hangs):
    dns.zone["a.test"], port = {"A": ADDRESSES}, closed_port()
    for address in ADDRESSES[:2]:
        serve("a.test", address=address, port=port)
    with stalled(ADDRESSES[2], port) if hangs else contextlib.nullcontext():
        outcome = sub_check(f"https://a.test:{port}")
    assert (outcome.status, outcome.facts.certificate.unreachable) == ("up", (ADDRESSES[2],))
    assert ADDRESSES[2] in outcome.detail
    assert f"no certificate from {ADDRESSES[2]}" in summarise(outcome.facts, time.time())[0]


@pytest.mark.parametrize(("a_days", "b_days", "host"), [(5, 90, None), (90, 5, "b.test")])
def test_of_a_redirects_hosts_the_first_to_expire_leads(serve, sub_check, a_days, b_days, host):
    a, b = serve("a.test", days=(-1, a_days)), serve("b.test", days=(-1, b_days))
    redirect(a, b)
    facts = sub_check(a.home).facts.certificate
    assert facts.host == host
    assert [each.expires for each in (facts, *facts.others)] == sorted([a.leaf.not_after, b.leaf.not_after])


def test_an_invalid_certificate_in_the_middle_of_a_chain_is_named(serve, sub_check):
    a, b, c = serve("a.test"), serve("b.test", days=(-9, -1)), serve("c.test")
    redirect(a, b)
    redirect(b, c)
    outcome = sub_check(a.home)
    assert (verdict(outcome), outcome.detail[:20]) == ("down tls_expired", "b.test at 127.0.0.1,")


@pytest.mark.parametrize("fields", [{"method": "POST"}, {"follow_redirects": False}])
def test_no_request_is_made_that_the_monitor_would_not_repeat_or_follow(serve, sub_check, fields):
    a, b = serve("a.test"), serve("b.test", days=(-9, -1))
    redirect(a, b)
    assert (sub_check(a.home, **fields).status, a.requests) == ("up", [])


def test_without_its_intermediate_an_unverified_site_is_up_and_its_date_is_known(sub_check, issuer, dns):
    dns.default = {"A": ["127.0.0.1"]}
    leaf = issue(issuer, "leaf", ["a.test"], days=(-80, 3))
    with Site(tls=server_context(leaf)) as site:
        strict, lenient = (sub_check(site.url(host="a.test"), verify_tls=each) for each in (True, False))
    assert (verdict(strict), verdict(lenient)) == ("down tls_incomplete_chain", "up")
    assert lenient.facts.certificate.expires == leaf.not_after


def test_a_revoked_certificate_is_down_and_the_list_is_fetched_once(serve, check, issuer, site):
    revoked, good = (serve("a.test", crl=site.url("/ca.crl", "crl.test")) for _ in range(2))
    site.default = Reply(body=revocation_list(issuer, revoked.leaf))
    bad, fine = (check(type="tls", host="a.test", port=each.port) for each in (revoked, good))
    assert (verdict(bad), bad.facts.certificate.invalid, verdict(fine)) == ("down tls_revoked", True, "up")
    assert bad.detail == "the certificate has been revoked by Issuing CA"
    assert len(site.requests) == 1


def test_a_new_revocation_is_seen_once_the_kept_list_is_an_hour_old(serve, check, issuer, site, monkeypatch):
    served, real = serve("a.test", crl=site.url()), time.time
    site.default = Reply(body=revocation_list(issuer))
    assert check(type="tls", host="a.test", port=served.port).status == "up"
    site.default = Reply(body=revocation_list(issuer, served.leaf))
    monkeypatch.setattr(time, "time", lambda: real() + 3601)
    assert check(type="tls", host="a.test", port=served.port).error == "tls_revoked"


UNUSABLE = {
    "missing": lambda *_: Reply(404),
    "garbage": lambda *_: Reply(body=b"\x30\x82junk"),
    "slow": lambda issuer, leaf: Reply(body=revocation_list(issuer, leaf), delay_s=5),
    "forged": lambda _, leaf: Reply(body=revocation_list(issue(None, "Issuing CA", ca=True), leaf)),
    "out of date": lambda issuer, leaf: Reply(body=revocation_list(issuer, leaf, days=(-9, -1))),
    "endless": lambda *_: (
        lambda _: itertools.chain([b"HTTP/1.1 200 OK\r\n\r\n"], itertools.repeat(b"0" * 65536))
    ),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_a_list_that_cannot_be_had_or_believed_changes_nothing(serve, check, issuer, site, case):
    served = serve("a.test", crl=site.url())
    site.default = UNUSABLE[case](issuer, served.leaf)
    outcome = check(type="tls", host="a.test", port=served.port, timeout="3s", degraded_after="1s")
    assert (verdict(outcome), len(site.requests)) == ("up", 1)


def test_a_list_is_fetched_only_through_the_guard(serve, network):
    settings = dataclasses.replace(network, allow_net=(ip_network("127.0.0.1"),))
    with Site(address="127.0.0.2") as inside, Engine(settings) as engine:
        port = serve("a.test", crl=inside.url()).port
        monitor = MONITOR_TYPES.parse({"name": "x", "type": "tls", "host": "a.test", "port": port})
        assert (engine.submit([monitor]).outcomes()[0].status, inside.requests) == ("up", [])
