"""What is sent, and where: headers, bodies, credentials, redirects and addresses."""

import gzip
import socket
import time
from base64 import b64encode

import pytest

from farwatch.checks.engine import Engine
from farwatch.fields.base import Bare
from farwatch.fields.network import NetworkSettings
from tests.support.http import http, raw, verdict
from tests.support.servers import Reply, Site, closed_port

FOUND = b"HTTP/1.1 302 Found"
ODD = b"a line with no colon"


def redirect(location, status=302, **headers):
    return Reply(status, headers={"Location": location, **headers})


def test_the_user_agent_is_stable_unless_the_monitor_sets_its_own(check, site):
    check(url=site.url())
    check(url=site.url(), headers={"user-agent": "Mine/1", "Host": "shop.test", "X-Empty": ""})
    check(url=site.url())
    first, own, last = (request.headers for request in site.requests)
    assert first["User-Agent"].startswith("Farwatch/")
    assert (own.get_all("User-Agent"), own.get_all("Host"), own["X-Empty"]) == (["Mine/1"], ["shop.test"], "")
    assert last.items() == first.items()


def test_a_body_is_decompressed_when_the_monitor_sets_accept_encoding(check, site):
    site.default = Reply(body=gzip.compress(b"Welcome"), headers={"Content-Encoding": "gzip"})
    outcome = check(url=site.url(), headers={"Accept-Encoding": "gzip"}, expect={"contains": "welcome"})
    assert (verdict(outcome), site.requests[0].headers.get_all("Accept-Encoding")) == ("up", ["gzip"])


@pytest.mark.parametrize("reply", [Reply(), raw(ODD)])
@pytest.mark.parametrize(
    ("body", "given", "sent", "content_type"),
    [
        (
            {"n": Bare("1"), "s": "1", "t": [Bare("true")]},
            None,
            b'{"n":1,"s":"1","t":[true]}',
            "application/json",
        ),
        ('{"é": 1}', None, '{"é": 1}'.encode(), "application/json"),
        ("a=1&b=2", None, b"a=1&b=2", "application/x-www-form-urlencoded"),
        ("<ping/>", None, b"<ping/>", "application/xml"),
        ("hello there", None, b"hello there", "text/plain; charset=utf-8"),
        ("{}", "text/x-mine", b"{}", "text/x-mine"),
        ({"a": "b c"}, "application/x-www-form-urlencoded", b"a=b+c", "application/x-www-form-urlencoded"),
        (None, None, b"", None),
    ],
)
def test_a_body_goes_with_the_type_that_fits_it(check, site, body, given, sent, content_type, reply):
    site.default = reply
    assert (
        verdict(check(url=site.url(), method="post", body=body, headers=given and {"content-type": given}))
        == "up"
    )
    request = site.requests[-1]
    assert (request.method, request.body, request.headers["Content-Type"]) == ("POST", sent, content_type)


def test_basic_and_bearer_credentials_are_sent(check, site):
    check(url=site.url(), auth={"username": "ann", "password": "p@ss:é"})
    check(url=site.url().replace("://", "://ann:p%40ss:é@"))
    check(url=site.url(), auth={"bearer": "t0ken"})
    basic = "Basic " + b64encode("ann:p@ss:é".encode()).decode()
    assert [request.headers["Authorization"] for request in site.requests] == [basic, basic, "Bearer t0ken"]


@pytest.mark.parametrize("reply", [Reply(), raw(ODD)])
def test_credentials_and_headers_follow_a_redirect_to_the_same_origin_only(check, site, reply):
    with Site() as other:
        site.routes, other.default = {"/": redirect("/next"), "/next": redirect(other.url())}, reply
        headers = {"X-Key": "k", "Cookie": "a=1", "Host": "shop.test", "User-Agent": "Mine/1"}
        assert verdict(check(url=site.url(), auth={"bearer": "t"}, headers=headers)) == "up"
    names = ("Authorization", *headers)
    assert [site.requests[1].headers[name] for name in names] == ["Bearer t", *headers.values()]
    for request in other.requests:
        assert [request.headers[name] for name in names] == [
            None,
            None,
            None,
            f"127.0.0.1:{other.port}",
            "Mine/1",
        ]


@pytest.mark.parametrize(
    ("status", "method"), [(301, "GET"), (302, "GET"), (303, "GET"), (307, "POST"), (308, "POST")]
)
def test_a_post_stays_a_post_only_through_307_and_308(check, site, status, method):
    site.routes = {"/": redirect("/next", status)}
    check(url=site.url(), method="POST", body="{}", headers={"Content-Type": "application/json"})
    last = site.requests[1]
    kept = (b"{}", "application/json") if method == "POST" else (b"", None)
    assert (last.method, last.body, last.headers["Content-Type"]) == (method, *kept)


@pytest.mark.parametrize("reply", [Reply(), Reply(400), raw(ODD)])
@pytest.mark.parametrize(("method", "status"), [("POST", 307), ("POST", 308), ("PUT", 302)])
def test_a_body_is_withheld_from_another_origin_and_the_result_says_so(check, site, method, status, reply):
    with Site() as other:
        site.default, other.default = redirect(other.url(), status), reply
        outcome = check(url=site.url(), method=method, body={"password": "hunter2"})
    assert {(request.method, request.body) for request in other.requests} == {(method, b"")}
    assert f"the body was not sent on to http://127.0.0.1:{other.port}" in outcome.detail


@pytest.mark.parametrize("odd", [[], [ODD]])
def test_a_cookie_from_one_hop_joins_the_monitors_own_and_reaches_no_other_check(check, site, odd):
    site.routes = {
        "/": raw(*odd, b"Set-Cookie: b=new; HttpOnly", b"Location: /next", status=FOUND),
        "/next": raw(*odd),
    }
    check(url=site.url(), headers={"Cookie": "a=1; b=old"})
    [cookies] = site.requests[-1].headers.get_all("Cookie")
    assert sorted(cookies.split("; ")) == ["a=1", "b=new"]
    check(url=site.url())
    assert site.requests[-1].headers["Cookie"] == "b=new"
    check(url=site.url("/next"))
    assert site.requests[-1].headers["Cookie"] is None


@pytest.mark.parametrize(
    ("location", "path"),
    [
        (b"/a b?c d#e", "/a%20b?c%20d"),
        (b"/caf\xe9", "/caf%E9"),
        ("/café".encode(), "/caf%C3%A9"),
        (b"../up", "/up"),
        (b"?" + b"q" * 12_000, "/dir/start?" + "q" * 12_000),
    ],
    ids=range(5),
)
def test_a_location_is_read_as_a_browser_reads_it(check, site, location, path):
    site.default = lambda request: (
        raw(b"Location: " + location, status=FOUND) if request.path == "/dir/start" else raw()
    )
    assert (verdict(check(url=site.url("/dir/start"))), site.requests[1].path) == ("up", path)


def test_the_body_of_a_redirect_is_not_awaited(check, site):
    def stall(_):
        yield raw(b"Location: /next", b"Content-Length: 9", body=b"", status=FOUND, length=False)
        time.sleep(3)

    site.routes = {"/": stall}
    assert verdict(check(url=site.url(), timeout=2)) == "up"


def test_redirects_can_be_left_unfollowed(check, site):
    site.default = redirect("/next")
    expect = {"status": 302, "headers": {"Location": "/next"}, "contains": "ok"}
    assert verdict(check(url=site.url(), follow_redirects=False, expect=expect)) == "up"
    assert len(site.requests) == 1


@pytest.mark.parametrize(
    ("location", "error"),
    [("/", "redirect_loop"), ("file:///nonexistent", "unsupported_scheme"), ("http://[::", "bad_redirect")],
)
def test_a_redirect_that_leads_nowhere_has_its_own_code(check, site, location, error):
    site.default = redirect(location)
    assert verdict(check(url=site.url())) == f"down {error}"


@pytest.mark.parametrize("host", ["127.0.0.2", "0x7f.2", "[::ffff:127.0.0.2]", "inside.test"])
def test_a_redirect_to_a_blocked_address_fetches_nothing(site, dns, host):
    dns.zone["inside.test"] = {"A": ["127.0.0.2"]}
    settings = NetworkSettings.parse(["127.0.0.1"], None, dns.endpoint, None)
    with Site(address="127.0.0.2") as inside, Engine(settings) as engine:
        site.default = redirect(inside.url(host=host))
        [outcome] = engine.submit([http(site.url())]).outcomes()
    assert (verdict(outcome), inside.requests) == ("down blocked_target", [])


def test_proxy_variables_are_ignored(network, site, monkeypatch):
    with Site() as proxy:
        for name in ("http_proxy", "https_proxy", "all_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url())
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with Engine(network) as engine:
            [outcome] = engine.submit([http(site.url())]).outcomes()
    assert (verdict(outcome), len(site.requests), proxy.requests) == ("up", 1, [])


@pytest.mark.parametrize(
    ("host", "name"), [("bücher.test", "xn--bcher-kva.test"), ("s1._domainkey.site.test",) * 2]
)
def test_unusual_names_are_up(check, site, dns, host, name):
    dns.zone[name] = {"A": ["127.0.0.1"]}
    assert verdict(check(url=site.url(host=host))) == "up"
    assert site.requests[0].headers["Host"] == f"{name}:{site.port}"


def test_ipv4_answers_when_ipv6_stalls(check, site, dns):
    dns.zone["both.test"] = {"A": ["127.0.0.1"], "AAAA": ["::1"]}
    with (
        socket.create_server(("::1", site.port), family=socket.AF_INET6, backlog=0),
        socket.create_connection(("::1", site.port)),  # Fills the backlog, so the next one gets no answer.
    ):
        assert verdict(check(url=site.url(host="both.test"))) == "up"
        assert verdict(check(url=site.url(host="both.test"), ip_version=6, timeout=0.3)) == "down timeout"


def test_one_ip_version_can_be_forced(check, site, dns):
    dns.zone["both.test"] = {"A": ["127.0.0.1"], "AAAA": ["::1"]}
    with Site(address="::1", port=site.port) as six:
        check(url=site.url("/6", "both.test"), ip_version="IPv6")
        check(url=site.url("/4", "both.test"), ip_version=4)
        site.default = redirect(six.url())
        assert verdict(check(url=site.url("/4"), ip_version=4)) == "down bad_redirect"
    assert [request.path for request in (*six.requests, *site.requests)] == ["/6", "/4", "/4"]


def test_an_ipv6_only_site_is_unknown_from_a_location_without_ipv6(check, dns, monkeypatch):
    monkeypatch.setattr("farwatch.checks.self_test.has_ipv6", lambda: False)
    monkeypatch.setattr("farwatch.checks.session.is_public", lambda address: True)
    dns.zone["six.test"] = {"AAAA": ["::1"]}
    with Site(address="::1") as six:
        assert (verdict(check(url=six.url(host="six.test"))), six.requests) == ("unknown no_ipv6", [])


def test_a_location_that_can_dial_no_ipv6_asks_for_it_only_when_there_is_no_ipv4(site, dns, monkeypatch):
    monkeypatch.setattr("farwatch.checks.self_test.has_ipv6", lambda: False)
    monkeypatch.setattr("farwatch.checks.session.is_public", lambda address: True)
    monkeypatch.setattr("farwatch.checks.guard.is_public", lambda address: True)
    dns.zone |= {"both.test": {"A": ["127.0.0.1"], "AAAA": ["::1"]}, "six.test": {"AAAA": ["::1"]}}
    monitors = [http(url=site.url("/", host)) for host in ("both.test", "six.test", "none.test")]
    with Engine(NetworkSettings.parse([], None, dns.endpoint, None)) as engine:
        verdicts = list(map(verdict, engine.submit(monitors).outcomes()))
    assert verdicts == ["up", "unknown no_ipv6", "down dns_not_found"]
    assert [kind for name, kind in dns.questions if name == "both.test"] == ["A"]


def test_a_closed_port_is_down(check):
    assert verdict(check(url=f"http://127.0.0.1:{closed_port()}")) == "down connection_refused"


def test_credentials_in_a_location_reach_that_hop_only(check, site):
    with Site() as other:
        site.routes = {"/": redirect(site.url("/in").replace("://", "://u:p@")), "/in": redirect(other.url())}
        check(url=site.url())
        check(url=site.url("/later"))
    sent = [request.headers["Authorization"] for request in (*site.requests, *other.requests)]
    assert sent == [None, "Basic dTpw", None, None]


@pytest.mark.parametrize("method", ["POST", "PATCH"])
@pytest.mark.parametrize(
    ("reply", "expect", "expected"),
    [
        (raw(ODD), {}, "up"),
        (raw(b"Content-Encoding: UTF-8"), {"contains": "welcome"}, "up"),
        (raw(ODD), {"contains": "welcome"}, "unknown unreadable_response"),
        (raw(ODD, b"Location: /", status=FOUND), {}, "unknown unreadable_response"),
        (raw(ODD, status=b"HTTP/1.1 500 Oops"), {"contains": "welcome"}, "down unexpected_status"),
        (b"SSH-2.0-OpenSSH\r\n", {}, "down protocol_error"),
    ],
)
def test_a_request_with_side_effects_is_sent_once(check, site, method, reply, expect, expected):
    site.default = reply
    assert verdict(check(url=site.url(), method=method, body="a=1", expect=expect)) == expected
    assert len(site.requests) == 1


@pytest.fixture(autouse=True)
def _no_memory_of_other_tests(monkeypatch):
    monkeypatch.setattr("farwatch.checks.http.transfer._irregular", {})


def test_an_irregular_answer_to_a_post_is_unknown_only_once(check, site):
    site.default = raw(ODD)
    verdicts = [
        verdict(check(url=site.url(), method="POST", expect={"contains": "welcome"})) for _ in range(3)
    ]
    assert (verdicts, len(site.requests)) == (["unknown unreadable_response", "up", "up"], 3)


@pytest.mark.parametrize("method", ["propfind", "PURGE", "M-SEARCH"])
def test_any_method_can_be_sent(check, site, monkeypatch, method):
    handler = site.RequestHandlerClass
    monkeypatch.setattr(handler, f"do_{method.upper()}", handler.respond, raising=False)
    assert verdict(check(url=site.url(), method=method, body="<a/>")) == "up"
    assert [(request.method, request.body) for request in site.requests] == [(method.upper(), b"<a/>")]


@pytest.mark.parametrize("location", ["http://shop.test/in", "http://shop.test:{port}/in"])
def test_a_replica_that_redirects_to_its_own_name_is_still_the_one_asked(check, site, dns, location):
    dns.zone["shop.test"] = {"A": ["127.0.0.2"]}
    site.routes = {"/": redirect(location.format(port=site.port)), "/in": Reply(500)}
    with Site(address="127.0.0.2", port=site.port) as twin:
        outcome = check(url=site.url(), headers={"Host": "shop.test"}, auth={"bearer": "t"})
    assert (verdict(outcome), outcome.diagnosis.address, twin.requests) == (
        "down unexpected_status",
        "127.0.0.1",
        [],
    )
    assert [site.requests[1].headers[name] for name in ("Host", "Authorization")] == ["shop.test", "Bearer t"]


def test_a_post_with_an_idempotency_key_may_be_repeated(check, site):
    site.default = raw(ODD)
    fields = {"method": "POST", "headers": {"Idempotency-Key": "k"}, "expect": {"contains": "welcome"}}
    assert (verdict(check(url=site.url(), **fields)), len(site.requests)) == ("up", 2)


@pytest.mark.parametrize(
    ("written", "sent"), [("gzip, zstd, br;q=0.5, dcb", "gzip, zstd, br;q=0.5"), ("dcb", "identity")]
)
def test_only_codings_that_can_be_undone_are_offered(check, site, written, sent):
    check(url=site.url(), headers={"Accept-Encoding": written})
    assert site.requests[0].headers["Accept-Encoding"] == sent
