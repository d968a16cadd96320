"""Checks and alerts through a real proxy."""

import contextlib
import dataclasses
import os
import signal
import socket
import subprocess
import sys

import pytest

from farwatch.alerts.channels.post import post
from farwatch.alerts.failure import Undelivered
from farwatch.checks.engine import Engine
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.errors import BadInput
from farwatch.fields.network import NetworkSettings
from farwatch_cli.agent.link import new_client
from farwatch_infra.settings import Network
from tests.support.http import raw, serving, verdict
from tests.support.proxy import PASSWORD, Tinyproxy
from tests.support.rdap import StubRegistry
from tests.support.servers import Reply, Site, closed_port


class BehindFirewall(Site):
    """Only the proxy can reach it."""

    def verify_request(self, request, client_address):
        return client_address[0] == "127.0.0.9"


@pytest.fixture
def proxy(tmp_path):
    with Tinyproxy(tmp_path) as started:
        yield started


@pytest.fixture
def shop(authority, dns):
    dns.zone["shop.test"] = dns.zone["other.test"] = {"A": ["127.0.0.1"]}
    with BehindFirewall(tls=serving(authority.issue_cert("shop.test"))) as started:
        started.home = f"https://shop.test:{started.port}/"
        yield started


@pytest.fixture
def through(ca_file, dns):
    def settings(url, reference=None, no_proxy=()):
        return NetworkSettings.parse(["127.0.0.0/30"], ca_file, dns.endpoint, reference, None, url, no_proxy)

    return settings


def run(settings, **fields):
    with Engine(settings) as engine:
        return engine.submit([MONITOR_TYPES.parse({"name": "x", **fields})]).outcomes()[0]


def test_web_checks_go_through_the_proxy_to_the_vetted_address(proxy, shop, through):
    settings = through(proxy.url)
    assert run(through(None), url=shop.home).status == "down"
    outcome = run(settings, url=shop.home)
    assert (verdict(outcome), outcome.address) == ("up", "127.0.0.1")
    assert verdict(run(settings, type="tls", host="shop.test", port=shop.port)) == "up"
    with BehindFirewall() as plain:
        plain.default = raw(b"Content-Length: nonsense", length=False)  # It must be read leniently.
        steps = [{"url": shop.home}, {"url": plain.url(), "expect": {"contains": "Welcome"}}]
        assert verdict(run(settings, type="flow", steps=steps)) == "up"
    assert set(proxy.tunnels()) == {f"127.0.0.1:{shop.port}", f"127.0.0.1:{plain.port}"}
    assert not any(request.headers["Proxy-Authorization"] for request in shop.requests + plain.requests)
    assert verdict(run(settings, url=shop.home.replace("shop", "other"))) == "down tls_name_mismatch"


def test_a_registry_is_asked_through_the_proxy(proxy, through):
    with StubRegistry() as registry:
        run(
            dataclasses.replace(through(proxy.url), rdap_bootstrap=registry.bootstrap),
            type="domain",
            host="a.test",
        )
    assert len(proxy.tunnels()) == len(registry.requests) > 0


def test_other_types_and_excepted_ranges_go_directly(proxy, site, through):
    assert verdict(run(through(proxy.url), type="tcp", host="127.0.0.1", port=site.port)) == "up"
    with BehindFirewall(address="127.0.0.2") as outside:
        outside.default = Reply(302, headers={"Location": site.url()})
        assert verdict(run(through(proxy.url, no_proxy=["127.0.0.1"]), url=outside.url())) == "up"
    assert proxy.tunnels() == [f"127.0.0.2:{outside.port}"]


def test_the_guard_still_judges_the_target(proxy, shop, through):
    with Site(address="127.0.0.5") as forbidden:
        shop.default = Reply(302, headers={"Location": forbidden.url()})
        assert verdict(run(through(proxy.url), url=shop.home)) == "down blocked_target"
        with pytest.raises(Undelivered):
            post(forbidden.url(), b"", {}, through(proxy.url))
    assert (proxy.tunnels(), forbidden.requests) == ([f"127.0.0.1:{shop.port}"], [])


def test_a_target_that_fails_behind_a_working_proxy_is_down(proxy, through):
    assert verdict(run(through(proxy.url), url=f"http://127.0.0.1:{closed_port()}")) == "down unreachable"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert verdict(run(through(proxy.url), url=url, timeout="1s")) == "down timeout"


def test_one_dead_address_of_two_is_no_failure(proxy, shop, through, dns):
    for addresses in (["127.0.0.2", "127.0.0.1"], ["127.0.0.1", "127.0.0.2"]):
        dns.zone["shop.test"] = {"A": addresses}
        assert verdict(run(through(proxy.url), url=shop.home)) == "up"
        post(shop.home, b"", {}, through(proxy.url))


@pytest.mark.parametrize("fault", ["dead", "password", "port"])
def test_a_proxy_that_fails_us_is_never_the_targets_outage(tmp_path, shop, through, fault):
    with Tinyproxy(tmp_path, *["ConnectPort 443"] * (fault == "port")) as proxy:
        if fault == "dead":
            proxy.__exit__()
        settings = through(proxy.url.replace("probe:", "nobody:") if fault == "password" else proxy.url)
        for fields in (
            {"url": shop.home},
            {"url": shop.home, "invert": True},
            {"type": "tls", "host": "shop.test", "port": shop.port},
        ):
            outcome = run(settings, **fields)
            assert verdict(outcome) == "unknown proxy_failed"
            assert PASSWORD not in repr((outcome, settings))
        with pytest.raises(Undelivered, match="proxy") as refusal:
            post(shop.home, b"", {}, settings)
    assert not refusal.value.permanent
    assert PASSWORD not in str(refusal.value)


def test_nor_is_a_proxy_that_hangs_or_dies_in_the_middle(proxy, shop, through):
    proxy.process.send_signal(signal.SIGSTOP)
    assert verdict(run(through(proxy.url), url=shop.home, timeout="1s")) == "unknown proxy_failed"
    proxy.process.send_signal(signal.SIGCONT)
    shop.default = lambda _: proxy.__exit__() or Reply()
    assert verdict(run(through(proxy.url), url=shop.home)) == "unknown proxy_failed"


def test_nor_is_a_proxy_that_cannot_reach_the_reference(proxy, shop, through):
    url = f"http://127.0.0.1:{closed_port()}"
    assert verdict(run(through(proxy.url, f"127.0.0.1:{shop.port}"), url=url)) == "down unreachable"
    assert verdict(run(through(proxy.url, f"127.0.0.1:{closed_port()}"), url=url)) == "unknown proxy_failed"


def test_a_chat_service_that_only_the_proxy_can_reach_gets_its_alert(proxy, shop, through):
    with pytest.raises(Undelivered):
        post(shop.home + "hook", b"down", {}, through(None))
    post(shop.home + "hook", b"down", {}, through(proxy.url.replace("127.0.0.1", "localhost")))
    [request] = shop.requests
    assert (request.path, request.body, request.headers["Host"]) == (
        "/hook",
        b"down",
        f"shop.test:{shop.port}",
    )
    assert not request.headers["Proxy-Authorization"]
    with pytest.raises(Undelivered, match="certificate"):
        post(shop.home.replace("shop", "other"), b"", {}, through(proxy.url))


def test_an_agent_reaches_its_deployment_through_the_proxy(proxy, authority, through):
    with BehindFirewall(tls=serving(authority.issue_cert("127.0.0.1"))) as outside, Site() as inside:
        with contextlib.closing(new_client(through(proxy.url), outside.url())) as client:
            assert client.get(outside.url()).status_code == 200
        with contextlib.closing(
            new_client(through(proxy.url, no_proxy=["127.0.0.1"]), inside.url())
        ) as client:
            assert client.get(inside.url()).status_code == 200
    assert proxy.tunnels() == [f"127.0.0.1:{outside.port}"]


def test_the_command_takes_the_proxy_from_its_option_or_its_variable(proxy):
    with BehindFirewall() as site:
        command = [sys.executable, "-m", "farwatch_cli", "check", site.url(), "--allow-net", "127.0.0.1"]
        for option, variables in ((["--proxy", proxy.url], {}), ([], {"FARWATCH_PROXY": proxy.url})):
            done = subprocess.run(
                [*command, *option], env=os.environ | variables, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "text", ["socks5://u:hunter2@p:1", "https://u:hunter2@p", "http://hunter2:1/x@p:3128", "hunter2 x"]
)
def test_a_mistyped_proxy_is_refused_and_not_repeated(through, text):
    with pytest.raises(BadInput, match="--proxy") as refusal:
        through(text)
    assert "hunter2" not in str(refusal.value)


def test_the_proxy_survives_the_environment(through):
    settings = through("http://a%40b:c%2F:d@[::1]:3128", no_proxy=["10.0.0.0/8"])
    assert NetworkSettings.from_environment(settings.to_environment()) == settings
    assert settings.proxy.authorization == "Basic YUBiOmMvOmQ="


def test_a_deployments_settings_carry_the_proxy_and_do_not_show_its_password():
    network = Network(proxy=f"http://probe:{PASSWORD}@proxy.test:3128", no_proxy="10.0.0.0/8")
    in_function = NetworkSettings.from_environment(network.parsed().to_environment())
    assert (in_function.proxy_for("192.0.2.1").host, in_function.proxy_for("10.0.0.1")) == (
        "proxy.test",
        None,
    )
    assert PASSWORD not in repr(network) + network.model_dump_json()
