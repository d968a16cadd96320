import asyncio
import errno
import gc
import resource

import pytest

from farwatch.checks.engine import Engine
from farwatch.checks.pacer import Pacer
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.network import NetworkSettings
from tests.support.dns import SERVFAIL
from tests.support.http import http, verdict
from tests.support.servers import Reply, closed_port, wait_for


def test_a_name_is_resolved_and_its_addresses_are_pinned(check, site, dns):
    dns.zone["shop.test"] = {"A": ["127.0.0.9", "127.0.0.1"]}
    outcome = check(url=site.url(host="shop.test"))
    assert (outcome.status, outcome.status_code) == ("up", 200)
    assert site.requests[0].headers["Host"] == f"shop.test:{site.port}"
    assert dns.questions.count(("shop.test", "A")) == 1


def test_a_private_address_is_refused_and_nothing_is_fetched(site, dns):
    with Engine(NetworkSettings(resolver=dns.endpoint)) as engine:
        [outcome] = engine.submit([http(site.url())]).outcomes()
    assert (outcome.status, outcome.error) == ("down", "blocked_target")
    assert "--allow-net 127.0.0.1/32" in outcome.detail
    assert site.requests == []


def test_a_missing_name_and_dead_name_servers_are_down(check, dns):
    dns.zone["lame.test"] = SERVFAIL
    missing, lame = check(url="http://missing.test"), check(url="http://lame.test")
    assert (missing.status, missing.error) == ("down", "dns_not_found")
    assert (lame.status, lame.error) == ("down", "dns_failure")


def test_a_node_whose_resolver_is_dead_reports_unknown_and_keeps_the_error(check, dns):
    dns.default = SERVFAIL
    outcome = check(url="http://shop.test")
    assert (outcome.status, outcome.error, outcome.blind) == ("unknown", "dns_failure", True)


def test_a_node_that_cannot_reach_its_reference_reports_unknown(dns):
    settings = NetworkSettings(resolver=dns.endpoint, reference=f"127.0.0.1:{closed_port()}")
    with Engine(settings) as engine:
        [outcome] = engine.submit([http("http://missing.test")]).outcomes()
    assert outcome.status == "unknown"
    assert "reference" in outcome.detail


def test_a_slow_pass_is_degraded_and_a_slow_failure_is_down(check, site):
    site.routes = {"/ok": Reply(delay_s=0.05), "/bad": Reply(522, delay_s=0.05)}
    assert check(url=site.url("/ok"), degraded_after="10ms").status == "degraded"
    assert check(url=site.url("/bad"), degraded_after="10ms").status == "down"


def test_an_exception_in_the_probe_is_unknown(check, site, monkeypatch):
    monkeypatch.setattr("farwatch.checks.session.CheckSession.locate", lambda *_: 1 / 0)
    outcome = check(url=site.url())
    assert (outcome.status, outcome.error, outcome.blind) == ("unknown", "probe_error", False)


def test_a_check_that_cannot_start_in_time_is_unknown(engine, site):
    [outcome] = engine.submit([http(site.url())], start_within_s=-1).outcomes()
    assert (outcome.status, outcome.error, site.requests) == ("unknown", "overloaded", [])


def test_a_check_that_ignores_its_deadline_is_stopped_and_unknown(check, site, monkeypatch):
    monkeypatch.setattr("farwatch.checks.session.CheckSession.locate", lambda *_: asyncio.sleep(60))
    monkeypatch.setattr("farwatch.checks.engine._OVERRUN_S", 0)
    monkeypatch.setattr("farwatch.checks.engine._WATCH_EVERY_S", 0.01)
    assert verdict(check(url=site.url(), timeout=0.1)) == "unknown probe_error"


def test_exhausted_descriptors_are_unknown(check, site, dns):
    dns.zone["shop.test"] = {"A": ["127.0.0.1"]}
    urls = (site.url(), site.url(host="shop.test"))
    assert [check(url=url).status for url in urls] == ["up", "up"]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        statuses = [check(url=url).status for url in urls]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert statuses == ["unknown", "unknown"]
    assert check(url=site.url()).status == "up"


def test_closing_the_engine_ends_every_waiting_check_as_unknown(network, site):
    site.default = Reply(delay_s=2)
    with Engine(network, cpu_share=0.01) as engine:
        run = engine.submit([http(site.url())] * 200)
        wait_for(lambda: site.requests)
    assert [outcome.status for outcome in run.outcomes()] == ["unknown"] * 200


def test_a_recheck_starts_ahead_of_waiting_work(network, site):
    with Engine(network, cpu_share=0.01) as engine:
        waiting = engine.submit([http(site.url())] * 500)
        [outcome] = engine.submit([http(site.url())], recheck=True).outcomes()
        assert (outcome.status, waiting.unfinished > 0) == ("up", True)


@pytest.mark.parametrize(("cpu_share", "real_cost_s"), [(1, 0.001), (1, 0.003), (0.25, 0.001)])
def test_the_pace_follows_what_checks_cost_and_the_cpu_available(monkeypatch, cpu_share, real_cost_s):
    cpu_s = now = 0
    monkeypatch.setattr("farwatch.checks.pacer.time.thread_time", lambda: cpu_s)
    pacer = Pacer(cpu_share)
    for _ in range(5000):
        now += pacer.admit(0.001, now)
        cpu_s += real_cost_s
        pacer.finished(0.001)
    assert 0.5 < cpu_s / now / cpu_share < 0.8


def test_full_garbage_collections_wait_until_the_checks_are_over(check, site, monkeypatch):
    monkeypatch.setattr("farwatch.checks.engine._WATCH_EVERY_S", 0.05)
    usual, during = gc.get_threshold(), []
    site.default = lambda _: during.append(gc.get_threshold()) or Reply()
    check(url=site.url())
    assert during[0][2] > usual[2]
    wait_for(lambda: gc.get_threshold() == usual)


def test_checks_run_without_a_writable_temporary_folder(network, site, monkeypatch):
    def read_only(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("farwatch.checks.curl.tempfile.TemporaryDirectory", read_only)
    with Engine(network) as engine:
        monitor = MONITOR_TYPES.parse({"name": "x", "url": site.url()})
        assert engine.submit([monitor]).outcomes()[0].status == "up"
