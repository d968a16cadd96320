"""A lookup that our own resolver lost is never the target's outage."""

import random
import time
from collections import Counter

import pytest

from farwatch.checks.engine import Engine
from farwatch.fields.network import NetworkSettings
from tests.support.dns import SERVFAIL, SILENT, StubDns
from tests.support.http import http, verdict
from tests.support.servers import Reply

LOOPBACK = {"A": ["127.0.0.1"]}


class LossyDns(StubDns):
    """Drops each query for which `drops(name)` is true."""

    def __init__(self, drops):
        super().__init__()
        self.default, self._drops, self.dropped = LOOPBACK, drops, 0

    def answer(self, query):
        if self._drops(query.question[0].name.to_text(omit_final_dot=True)):
            self.dropped += 1
            return None
        return super().answer(query)


def over_the_limit(per_second):
    seen = Counter()

    def drops(_name):
        seen[second := int(time.monotonic())] += 1
        return seen[second] > per_second

    return drops


def engine_on(dns):
    return Engine(NetworkSettings.parse(["127.0.0.1"], None, dns.endpoint, None))


def sites(site, count, **fields):
    return [http(site.url(host=f"site{number}.test"), ip_version=4, **fields) for number in range(count)]


def test_healthy_sites_behind_a_rate_limited_resolver_are_never_down_or_slow(site):
    with LossyDns(over_the_limit(50)) as dns, engine_on(dns) as engine:
        verdicts = Counter(map(verdict, engine.submit(sites(site, 300, degraded_after="900ms")).outcomes()))
    assert {text.split()[0] for text in verdicts} <= {"up", "unknown"}
    assert verdicts["up"] >= 290


def test_a_resolver_that_answers_only_now_and_then_blames_no_site(site):
    chance = random.Random(1)
    with LossyDns(lambda _: chance.random() < 0.8) as dns, engine_on(dns) as engine:
        outcomes = engine.submit(sites(site, 30, timeout="2s"), start_within_s=3).outcomes()
    assert "down" not in {outcome.status for outcome in outcomes}
    assert "lookup_lost" in {outcome.error for outcome in outcomes}


def test_a_lost_lookup_is_retried_and_its_time_is_not_the_sites(site):
    asked = Counter()
    with LossyDns(lambda name: asked.update([name]) or asked[name] == 1) as dns, engine_on(dns) as engine:
        [outcome] = engine.submit(sites(site, 1, degraded_after="900ms")).outcomes()
    assert (outcome.status, asked["site0.test"]) == ("up", 2)
    assert 0 < outcome.timings.dns < 900_000


def test_a_lookup_lost_on_a_redirect_does_not_make_the_site_slow(site):
    asked = Counter()
    site.routes["/old"] = Reply(302, headers={"Location": site.url(host="new.test")})
    with LossyDns(lambda name: asked.update([name]) or asked[name] == 1) as dns, engine_on(dns) as engine:
        dns.ttl_s = 60
        [outcome] = engine.submit([http(site.url("/old"), degraded_after="900ms")]).outcomes()
    assert outcome.status == "up"


@pytest.mark.parametrize("entry", [SILENT, SERVFAIL])
def test_a_domain_whose_own_name_servers_are_dead_is_down(check, dns, entry):
    dns.zone["lame.test"] = entry
    outcome = check(url="http://lame.test", timeout="1s")
    assert (verdict(outcome), outcome.blind) == ("down dns_failure", False)


def test_a_silent_resolver_makes_the_node_blind(check, dns):
    dns.default = SILENT
    outcome = check(url="http://shop.test", timeout="1s")
    assert (verdict(outcome), outcome.blind) == ("unknown dns_failure", True)


def test_an_answer_is_kept_for_its_ttl_across_batches_but_not_for_a_recheck(engine, site, dns):
    dns.default, dns.ttl_s = LOOPBACK, 3600
    for recheck, asked in ((False, 1), (False, 1), (True, 2), (False, 2)):
        assert engine.submit(sites(site, 1), recheck=recheck).outcomes()[0].status == "up"
        assert dns.questions.count(("site0.test", "A")) == asked


def test_an_answer_is_not_kept_past_its_ttl(engine, site, dns):
    dns.default, dns.ttl_s = LOOPBACK, 1
    assert engine.submit(sites(site, 1)).outcomes()[0].status == "up"
    dns.default = None
    time.sleep(1.05)
    assert verdict(engine.submit(sites(site, 1)).outcomes()[0]) == "down dns_not_found"


def test_checks_of_one_name_share_a_lookup(engine, site, dns):
    dns.default = LOOPBACK
    outcomes = engine.submit(sites(site, 1) * 10).outcomes()
    assert ([outcome.status for outcome in outcomes], len(dns.questions)) == (["up"] * 10, 1)
