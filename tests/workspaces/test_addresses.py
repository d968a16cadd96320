"""Whose address a request has, and that strangers cannot use up someone else's sign-ins."""

from ipaddress import ip_network

import httpx
import pytest

from farwatch.workspaces import passwords
from farwatch.workspaces.throttle import Rate, address_scope
from farwatch_cli.local.proxies import behind, client_address, trusted_proxies
from tests.support.api import PASSWORD, anonymous, client
from tests.support.nginx import nginx
from tests.support.processes import Serve, farwatch
from tests.support.servers import closed_port

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def sign_in(api, email, password, **options):
    return api.post("/api/v1/session", json={"email": email, "password": password}, **options).status_code


@pytest.mark.parametrize(
    ("peer", "forwarded", "expected"),
    [
        ("198.51.100.1", "192.0.2.7", "198.51.100.1"),
        ("10.0.0.1", "", "10.0.0.1"),
        ("10.0.0.1", "192.0.2.99, 192.0.2.7, 10.0.0.2", "192.0.2.7"),
        ("10.0.0.1", "10.0.0.3,10.0.0.2", "10.0.0.3"),
        ("10.0.0.1", "192.0.2.99, unknown", "10.0.0.1"),
        ("::ffff:10.0.0.1", "192.0.2.7:51000", "192.0.2.7"),
        ("10.0.0.1", "[2001:DB8::7]:51000", "2001:db8::7"),
    ],
)
def test_the_client_is_the_last_address_that_is_no_trusted_proxy(peer, forwarded, expected):
    assert client_address(peer, forwarded, [ip_network("10.0.0.0/8")]) == expected


def test_an_ipv6_line_is_one_client():
    assert (
        address_scope("2001:db8::1")
        == address_scope("2001:DB8::ffff:2%eth0")
        != address_scope("2001:db8:0:1::1")
    )
    assert (
        address_scope("::ffff:192.0.2.1") == address_scope("192.0.2.1") != address_scope("::ffff:192.0.2.2")
    )


@on_sqlite
def test_a_guesser_gains_nothing_by_moving_within_its_line(deployment, backend):
    email = client(backend).person.email
    guesses = [sign_in(anonymous(address=f"2001:db8::{n}"), email, "wrong") for n in range(11)]
    assert guesses == [401] * 10 + [429]
    assert sign_in(anonymous(address="2001:db8:0:1::1"), email, PASSWORD) == 200


@on_sqlite
def test_many_guessers_are_slowed_and_the_owner_still_gets_in(deployment, backend, monkeypatch):
    monkeypatch.setattr(passwords, "FOR_ACCOUNT", Rate("wrong passwords", 5, 3_600_000))
    email = client(backend).person.email
    guesses = [sign_in(anonymous(address=f"2001:db8:bad:{n}::1"), email, "wrong") for n in range(10)]
    assert guesses == [401] * (5 + 3) + [429] * 2
    owner = anonymous(address="198.51.100.7")
    assert [sign_in(owner, email, password) for password in ("a typo", PASSWORD)] == [401, 200]


def test_behind_nginx_one_guesser_locks_out_no_one_else(tmp_path):
    port = closed_port()
    with Serve("--data", tmp_path) as server:
        secret = server.wait_for(r"/setup/(\w+)")[1]
        proxy = f"""server {{ listen 127.0.0.1:{port}; location / {{
            proxy_pass {server.url};
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_set_header X-Forwarded-Proto https;
        }} }}"""

        def from_address(address):
            transport = httpx.HTTPTransport(local_address=address)
            return httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=transport, timeout=60)

        with nginx(proxy, {}, port), from_address("127.0.0.2") as guesser, from_address("127.0.0.3") as owner:
            email = "ada@example.com"
            made = owner.post("/api/v1/setup", json={"secret": secret, "email": email, "password": PASSWORD})
            assert "Secure" in made.headers["set-cookie"]
            made_up = ({"X-Forwarded-For": f"192.0.2.{n}"} for n in range(11))
            assert [sign_in(guesser, email, "wrong", headers=each) for each in made_up] == [401] * 10 + [429]
            assert sign_in(owner, email, PASSWORD) == 200


def test_a_trusted_proxy_must_be_a_network(tmp_path):
    refused = farwatch("serve", "--data", tmp_path, "--trusted-proxy", "nginx")
    assert (refused.returncode, "--trusted-proxy" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("host", "ranges", "believed"),
    [("127.0.0.1", [], True), ("localhost", [], True), ("0.0.0.0", [], False), ("::", ["127.0.0.1"], True)],
)
def test_loopback_is_trusted_unasked_only_while_nothing_else_can_connect(host, ranges, believed):
    seen = {}
    application = behind(lambda environ, _: seen.update(environ), trusted_proxies(ranges, host))
    application(
        {"REMOTE_ADDR": "127.0.0.1", "HTTP_X_FORWARDED_FOR": "192.0.2.7", "HTTP_X_FORWARDED_PROTO": "https"},
        None,
    )
    proxied = {"REMOTE_ADDR": "192.0.2.7", "HTTP_X_FORWARDED_PROTO": "https"}
    assert seen == (proxied if believed else {"REMOTE_ADDR": "127.0.0.1"})
