"""HTTPS and HTTP/2, as they bear on an HTTP monitor's verdict."""

import ssl
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from farwatch.checks.engine import Engine
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.network import NetworkSettings
from farwatch.fields.problems import InvalidFields
from tests.support.http import http, raw, serving, verdict
from tests.support.nginx import nginx
from tests.support.pki import issue, root_of, server_context
from tests.support.servers import Reply, Site, closed_port

NOW = datetime.now(UTC)
DAY = timedelta(days=1)
ODD = b"a line with no colon"


@pytest.fixture(autouse=True)
def every_name_is_loopback(dns):
    dns.default = {"A": ["127.0.0.1"]}


@pytest.fixture
def secure(authority):
    with Site(tls=serving(authority.issue_cert("site.test"))) as started:
        yield started


def without_chain(certificate):
    return trustme.LeafCert(certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes(), [])


def pem_fields(certificate):
    return {
        "certificate": certificate.cert_chain_pems[0].bytes().decode(),
        "key": certificate.private_key_pem.bytes().decode(),
    }


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda ca: ca.issue_cert("a.b.site.test", not_after=NOW - DAY), "tls_expired"),
        (lambda ca: ca.issue_cert("a.b.site.test", not_before=NOW + DAY), "tls_not_yet_valid"),
        (lambda ca: ca.issue_cert("*.site.test"), "tls_name_mismatch"),
        (lambda ca: without_chain(ca.create_child_ca().issue_cert("a.b.site.test")), "tls_incomplete_chain"),
    ],
)
def test_a_bad_certificate_is_down_unless_verification_is_off(check, authority, make, error):
    with Site(tls=serving(make(authority))) as site:
        url = site.url(host="a.b.site.test")
        assert verdict(check(url=url, verify_tls=False)) == "up"
        assert verdict(check(url=url)) == f"down {error}"


def test_an_expired_cross_certificate_that_no_client_needs_does_no_harm(check, authority):
    root, old = x509.load_pem_x509_certificate(authority.cert_pem.bytes()), trustme.CA()
    cross = (
        x509.CertificateBuilder(
            x509.load_pem_x509_certificate(old.cert_pem.bytes()).subject,
            root.subject,
            root.public_key(),
            1,
            NOW - 9 * DAY,
            NOW - DAY,
        )
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(serialization.load_pem_private_key(old.private_key_pem.bytes(), None), hashes.SHA256())
    )
    leaf = authority.issue_cert("site.test")
    chain = [cross.public_bytes(serialization.Encoding.PEM)]
    sent = trustme.LeafCert(leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes(), chain)
    with Site(tls=serving(sent)) as site:
        assert verdict(check(url=site.url(host="site.test"))) == "up"


def test_a_renewed_intermediate_behind_its_expired_self_is_found_and_the_key_is_pinned(check, authority):
    root = root_of(authority)
    middle = issue(root, "Middle CA", ca=True)
    old = issue(root, "Middle CA", ca=True, key=middle.key, days=(-900, -10))
    with Site(tls=server_context(issue(middle, "leaf", ["site.test"]), old, middle)) as site:
        url = site.url(host="site.test")
        assert verdict(check(url=url)) == "up"
        assert verdict(check(url=site.url(host="wrong.test"))) == "down tls_name_mismatch"
        handshakes, impostor = [], server_context(issue(None, "leaf", ["site.test"]))

        def swap_after_the_second_opinion(connection, *_):
            handshakes.append(connection)
            if len(handshakes) == 3:
                connection.context = impostor

        site.tls.sni_callback = swap_after_the_second_opinion
        assert verdict(check(url=url)) == "down tls_invalid"
    assert len(site.requests) == 1


def test_a_redirect_to_another_host_is_verified_against_that_host(check, authority, secure):
    with Site(tls=serving(authority.issue_cert("other.test"))) as other:
        secure.routes = {
            f"/{name}": Reply(302, headers={"Location": other.url(host=f"{name}.test")})
            for name in ("other", "wrong")
        }
        assert verdict(check(url=secure.url("/other", "site.test"))) == "up"
        assert verdict(check(url=secure.url("/wrong", "site.test"))) == "down tls_name_mismatch"


def test_every_check_is_a_new_connection_with_a_full_handshake(check, authority, secure):
    handshakes = []
    secure.tls.sni_callback = lambda _, name, __: handshakes.append(name)
    url = secure.url(host="site.test")
    secure.default = lambda _: raw(b"Connection: keep-alive")
    assert [verdict(check(url=url)) for _ in range(3)] == ["up"] * 3
    assert (handshakes, secure.tls.session_stats()["hits"]) == (["site.test"] * 3, 0)
    secure.tls = serving(authority.issue_cert("site.test", not_after=NOW - DAY))
    assert verdict(check(url=url)) == "down tls_expired"


def test_a_host_header_names_the_site_when_the_url_is_an_address(check, secure):
    assert verdict(check(url=secure.url(), headers={"Host": "site.test"})) == "up"
    assert verdict(check(url=secure.url(), headers={"Host": "wrong.test"})) == "down tls_name_mismatch"


@pytest.mark.parametrize("odd", [[], [ODD]])
def test_a_missing_close_notify_matters_only_if_the_body_is_short(check, secure, odd):
    secure.routes = {
        "/": raw(*odd, length=False),
        "/short": raw(*odd, b"Content-Length: 99", length=False),
        "/none": b"",
    }
    outcomes = [
        check(url=secure.url(path, "site.test"), expect={"contains": "welcome"}) for path in secure.routes
    ]
    assert list(map(verdict, outcomes)) == ["up", "down incomplete_response", "down empty_response"]


def test_the_lenient_second_request_verifies_the_certificate_too(check, authority, secure):
    def swap(_):
        secure.tls = serving(authority.issue_cert("wrong.test"))
        return raw(ODD)

    secure.default = swap
    assert verdict(check(url=secure.url(host="site.test"))) == "down tls_name_mismatch"


@pytest.mark.parametrize("content", [None, "", "not PEM"])
def test_a_node_without_a_trust_store_reports_unknown(secure, dns, tmp_path, monkeypatch, content):

    store, own = tmp_path / "roots.pem", tmp_path / "own.pem"
    trustme.CA().cert_pem.write_to_path(own)
    if content is not None:
        store.write_text(content)
    monkeypatch.setenv("SSL_CERT_FILE", str(store))
    url = secure.url(host="site.test")
    with Engine(NetworkSettings.parse(["127.0.0.1"], str(own), dns.endpoint, None)) as engine:
        outcomes = engine.submit([http(url), http(url, verify_tls=False)]).outcomes()
    assert list(map(verdict, outcomes)) == ["unknown no_trust_store", "up"]


def test_a_client_certificate_goes_to_the_monitors_own_origin_only(check, authority, secure):
    client = pem_fields(authority.issue_cert("client.test"))
    with Site(tls=serving(authority.issue_cert("site.test"))) as other:
        for site in (secure, other):
            site.tls.verify_mode, site.tls.maximum_version = ssl.CERT_REQUIRED, ssl.TLSVersion.TLSv1_2
            authority.configure_trust(site.tls)
        secure.routes = {
            "/away": Reply(302, headers={"Location": other.url(host="site.test")}),
            "/odd": raw(ODD),
        }
        url = secure.url(host="site.test")
        assert verdict(check(url=url, client_certificate=client)) == "up"
        assert verdict(check(url=url + "odd", client_certificate=client)) == "up"
        assert verdict(check(url=url)) == "down tls_handshake"
        assert verdict(check(url=url + "away", client_certificate=client)) == "down tls_handshake"
        stranger = pem_fields(trustme.CA().issue_cert("client.test"))
        assert verdict(check(url=url, client_certificate=stranger)) == "down tls_client_refused"
    assert other.requests == []


def test_a_client_certificate_is_validated_hidden_and_survives_sealing(authority):
    client, other = (pem_fields(authority.issue_cert("client.test")) for _ in range(2))
    monitor = http("https://site.test", client_certificate=client)
    assert "BEGIN" not in repr(monitor) + monitor.model_dump_json()
    assert MONITOR_TYPES.decode(MONITOR_TYPES.encode(monitor)) == monitor
    for change, cause in (({"key": other["key"]}, "does not belong"), ({"certificate": "c.pem"}, "PEM text")):
        with pytest.raises(InvalidFields, match=cause):
            http("https://site.test", client_certificate={**client, **change})


@pytest.fixture
def h2(authority, site):
    """The URL of an HTTP/2 server, which passes `/site/` on to `site`."""
    port = closed_port()
    server = f"""server {{
        listen 127.0.0.1:{port} ssl http2; ssl_certificate site.pem; ssl_certificate_key site.pem;
        location / {{ return 200 "$server_protocol $connection_requests $ssl_session_reused"; }}
        location /upgrade {{ add_header Upgrade h2c; add_header Keep-Alive 5; return 200 Welcome; }}
        location /site/ {{ proxy_pass {site.url()}; proxy_buffering off; }}
    }}"""
    with nginx(
        server, {"site.pem": authority.issue_cert("site.test").private_key_and_cert_chain_pem.bytes()}, port
    ):
        yield f"https://site.test:{port}"


def test_http2_is_used_and_no_connection_or_session_is_shared(engine, h2):
    monitor = http(h2, expect={"matches": r"^HTTP/2\.0 1 \.$"})
    for _ in range(2):
        assert set(map(verdict, engine.submit([monitor] * 10).outcomes())) == {"up"}


def test_odd_responses_over_http2(check, site, h2):
    site.routes = {
        "/away": Reply(302, headers={"Location": "/site/charset"}),
        "/charset": raw(b"Content-Encoding: UTF-8"),
        "/huge": raw(body=b"Welcome" + bytes(3_000_000)),
        "/cut": raw(b"Content-Length: 99", length=False),
        "/gone": Reply(410),
    }
    outcomes = {
        path: check(url=h2 + path, expect={"contains": "welcome"})
        for path in ("/upgrade", *(f"/site{path}" for path in site.routes))
    }
    assert list(map(verdict, outcomes.values())) == [
        *["up"] * 4,
        "down incomplete_response",
        "down unexpected_status",
    ]
    assert outcomes["/site/gone"].diagnosis.http_version == "2"


def test_a_long_page_is_searched_to_its_end_over_http2_and_with_no_length(check, site, secure, h2):
    site.default = secure.default = raw(body=b"x" * 5_000_000 + b"Welcome", length=False)
    for url in (f"{h2}/site/", secure.url(host="site.test")):
        assert verdict(check(url=url, expect={"matches": "xWelcome$", "not_contains": "sorry"})) == "up"
