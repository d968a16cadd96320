import contextlib
import ssl
import subprocess
from hashlib import sha256
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.ec import ECDSA
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding

from farwatch.checks.engine import Engine
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.network import NetworkSettings
from tests.support.pki import issue, root_of, server_context
from tests.support.programs import program
from tests.support.servers import Site
from tests.support.streams import Scripted, until_closed

HOST = "www.site.test"


@pytest.fixture(scope="module")
def root(authority):
    return root_of(authority)


@pytest.fixture(scope="module")
def middle(root):
    return issue(root, "Middle CA", ca=True, days=(-400, 400))


@pytest.fixture(autouse=True)
def _every_name_is_loopback(dns):
    dns.default = {"A": ["127.0.0.1"]}


@pytest.fixture
def look(check):
    def run(context, host=HOST, **fields):
        with Site(tls=context) as site:
            return check(type="tls", host=host, port=site.port, **fields)

    return run


def leaf(issuer, *names, **options):
    return issue(issuer, "leaf", names or [HOST], **options)


def cross_signed(root, middle):
    old_root = issue(None, "Old Root", ca=True, days=(-900, -10))
    return (
        leaf(middle),
        middle,
        issue(old_root, root.certificate.subject, ca=True, key=root.key, days=(-900, -10)),
    )


def renewed_middle(root, middle):
    return leaf(middle), issue(root, "Middle CA", ca=True, key=middle.key, days=(-900, -10)), middle


def under(authority, *above, **options):
    return leaf(authority, **options), authority, *above


def rsa_key(bits):
    return rsa.generate_private_key(65537, bits)


CHAINS = {
    "good": (lambda _, middle: under(middle), None, ""),
    "nearly expired": (lambda _, middle: under(middle, days=(-1, 0.01)), None, ""),
    "unneeded expired cross-certificate": (cross_signed, None, ""),
    "old and renewed intermediate": (renewed_middle, None, ""),
    "out of order, with a stray": (
        lambda root, middle: (leaf(middle), issue(None, "Stray", days=(-9, -1)), root, middle),
        None,
        "",
    ),
    "common name alone": (lambda root, _: [issue(root, HOST)], "tls_name_mismatch", "names"),
    "wildcard, in capitals": (lambda root, _: [leaf(root, "*.SITE.test")], None, ""),
    "expired": (lambda _, middle: under(middle, days=(-9, -1)), "tls_expired", "dates"),
    "not yet valid": (lambda _, middle: under(middle, days=(1, 9)), "tls_not_yet_valid", "dates"),
    "expired intermediate": (
        lambda root, _: under(issue(root, "Old", ca=True, days=(-9, -1))),
        "tls_expired",
        "dates",
    ),
    "no intermediate": (lambda _, middle: [leaf(middle)], "tls_incomplete_chain", "chain"),
    "self-signed": (lambda *_: [leaf(None)], "tls_untrusted", "chain"),
    "private root": (lambda *_: under(issue(None, "Private", ca=True)), "tls_untrusted", "chain"),
    "issued by a leaf": (lambda root, _: under(issue(root, "Not a CA")), "tls_invalid", "chain"),
    "forged signature": (
        lambda _, middle: (leaf(issue(None, "Middle CA", ca=True)), middle),
        "tls_invalid",
        "chain",
    ),
    "intermediate for clients only": (
        lambda root, _: under(issue(root, "Client CA", ca=True, usage=x509.OID_CLIENT_AUTH)),
        "tls_invalid",
        "chain",
    ),
    "for clients only": (lambda root, _: [leaf(root, usage=x509.OID_CLIENT_AUTH)], "tls_invalid", "chain"),
    "another name": (lambda root, _: [leaf(root, "other.test")], "tls_name_mismatch", "names"),
    "wildcard a level up": (lambda root, _: [leaf(root, "*.test")], "tls_name_mismatch", "names"),
    "wildcard a level down": (lambda root, _: [leaf(root, f"*.{HOST}")], "tls_name_mismatch", "names"),
    "partial wildcard": (lambda root, _: [leaf(root, "w*.site.test")], "tls_name_mismatch", "names"),
    "common name beside a SAN": (
        lambda root, _: [issue(root, HOST, ["other.test"])],
        "tls_name_mismatch",
        "names",
    ),
    "expired, another name": (
        lambda root, _: [leaf(root, "other.test", days=(-9, -1))],
        "tls_expired",
        "dates names",
    ),
    "everything wrong": (
        lambda *_: [leaf(None, "other.test", days=(-9, -1))],
        "tls_untrusted",
        "dates chain names",
    ),
}


LIBCURL_SAYS = {
    "expired, another name": "tls_name_mismatch",
    "everything wrong": "tls_name_mismatch",
}
"""It looks at the name first."""


@pytest.mark.parametrize("case", CHAINS)
def test_dates_chain_and_names_are_judged_apart_and_as_libcurl_judges_them(check, root, middle, case):
    build, error, invalid = CHAINS[case]
    with Site(tls=server_context(*build(root, middle))) as site:
        outcome = check(type="tls", host=HOST, port=site.port)
        lenient = check(type="tls", host=HOST, port=site.port, verify_tls=False)
        by_libcurl = check(url=site.url(host=HOST))
    assert (outcome.status, outcome.error) == ("down" if error else "up", error)
    assert by_libcurl.error == LIBCURL_SAYS.get(case, error)
    parts = {part: getattr(outcome.facts.certificate, part) for part in ("dates", "chain", "names")}
    assert parts == {part: "invalid" if part in invalid else "valid" for part in parts}
    assert (lenient.status, lenient.error, lenient.facts) == ("up", None, outcome.facts)
    assert outcome.timings.tls > 0


def test_the_facts_describe_the_leaf_and_ignore_a_cross_certificate(look, root, middle):
    chain = cross_signed(root, middle)
    facts = look(server_context(*chain)).facts.certificate
    assert (facts.expires, facts.not_after, facts.expires_with) == (
        chain[0].not_after,
        chain[0].not_after,
        None,
    )
    assert facts.not_before == chain[0].certificate.not_valid_before_utc.timestamp()
    assert (facts.issuer, facts.subject_names, facts.address) == ("Middle CA", (HOST,), "127.0.0.1")
    assert facts.fingerprint == sha256(ssl.PEM_cert_to_DER_cert(chain[0].pem.decode())).hexdigest()


def test_an_intermediate_that_ends_first_sets_the_expiry(look, root):
    served, brief = under(issue(root, "Brief CA", ca=True, days=(-1, 5)))
    outcome = look(server_context(served, brief))
    facts = outcome.facts.certificate
    assert (outcome.status, facts.not_after) == ("up", served.not_after)
    assert (facts.expires, facts.expires_with) == (brief.not_after, "Brief CA")


def test_the_next_check_sees_a_renewal(check, root):
    old, new = leaf(root, days=(-80, 5)), leaf(root)
    with Site(tls=server_context(old)) as site:
        before = check(type="tls", host=HOST, port=site.port)
        site.tls = server_context(new)
        after = check(type="tls", host=HOST, port=site.port)
    assert (before.facts.certificate.expires, after.facts.certificate.expires) == (
        old.not_after,
        new.not_after,
    )


@pytest.mark.parametrize(
    ("name", "host", "status"),
    [
        ("*.site.test", "a.b.site.test", "down"),
        ("*.site.test", "site.test", "down"),
        ("*.site.test", "a_b.site.test.", "up"),
        ("*.test", "site.test", "down"),
        ("xn--bcher-kva.test", "bücher.test", "up"),
        ("127.0.0.1", "127.0.0.1", "up"),
        ("*.0.0.1", "127.0.0.1", "down"),
    ],
)
def test_names_match_as_in_a_browser(look, root, name, host, status):
    assert look(server_context(leaf(root, name)), host).status == status


def test_the_server_name_is_asked_for_and_judged(look, root):
    context, asked = server_context(leaf(root)), []
    context.sni_callback = lambda _socket, name, _context: asked.append(name)
    assert look(context, "127.0.0.1", server_name=HOST).status == "up"
    assert look(context, "127.0.0.1").error == "tls_name_mismatch"
    assert asked == [HOST, None]


@pytest.mark.parametrize("newest", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize("client", [ssl.CERT_NONE, ssl.CERT_REQUIRED])
def test_either_version_is_judged_whether_or_not_it_wants_a_client_certificate(look, root, newest, client):
    for days, error in (((-1, 9), None), ((-9, -1), "tls_expired")):
        context = server_context(served := leaf(root, days=days))
        context.maximum_version, context.verify_mode = newest, client
        outcome = look(context)
        assert (outcome.error, outcome.facts.certificate.expires) == (error, served.not_after)
        assert look(context, verify_tls=False).status == "up"


@pytest.mark.parametrize("newest", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_server_with_only_a_larger_curve_is_up(look, root, newest):
    context = server_context(leaf(root))
    context.maximum_version = newest
    context.set_ecdh_curve("secp384r1")
    assert look(context).status == "up"


def test_a_server_with_only_rsa_key_exchange_is_up(look, root):
    context = server_context(leaf(root, key=rsa_key(2048)))
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("AES128-GCM-SHA256")
    assert look(context).status == "up"


def test_a_server_that_prefers_a_weak_key_exchange_that_browsers_never_offer_is_up(look, root, tmp_path):
    parameters = tmp_path / "dh.pem"
    subprocess.run([program("openssl"), "dhparam", "-dsaparam", "-out", parameters, "1024"], check=True)
    context = server_context(leaf(root, key=rsa_key(2048)))
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("DHE+AESGCM:ECDHE+AESGCM:@SECLEVEL=1")
    context.load_dh_params(parameters)
    assert look(context).status == "up"
    assert look(context, "other.test").error == "tls_name_mismatch"


def test_a_certificate_that_only_openssl_can_read_is_unknown_and_its_date_is_kept(look, root):
    served = leaf(root, "a-b.test", HOST)
    der = served.certificate.public_bytes(Encoding.DER)
    signed = served.certificate.tbs_certificate_bytes
    # A name must be ASCII.
    malformed = signed.replace(b"a-b.test", b"a\xffb.test")
    while len(signature := root.key.sign(malformed, ECDSA(SHA256()))) != len(served.certificate.signature):
        pass
    der = der.replace(signed, malformed).replace(served.certificate.signature, signature)
    odd = SimpleNamespace(pem=ssl.DER_cert_to_PEM_cert(der).encode(), key_pem=served.key_pem)
    outcome = look(server_context(odd))
    facts = outcome.facts.certificate
    assert (outcome.status, outcome.error) == ("unknown", "tls_unreadable")
    assert (facts.chain, facts.names, facts.expires) == ("valid", "unknown", served.not_after)


def test_with_no_trust_store_the_chain_is_unknown_and_the_rest_is_judged(root, dns, tmp_path, monkeypatch):
    monkeypatch.setattr("farwatch.checks.tls.handshake.trust_store", lambda _: str(tmp_path / "missing.pem"))
    settings = NetworkSettings.parse(["127.0.0.1"], None, dns.endpoint, None)
    with Site(tls=server_context(leaf(root))) as site, Engine(settings) as engine:
        fields = {"name": "x", "type": "tls", "port": site.port}
        monitors = [MONITOR_TYPES.parse({**fields, "host": host}) for host in (HOST, "other.test")]
        good, misnamed = engine.submit(monitors).outcomes()
    facts = good.facts.certificate
    assert (good.status, good.error) == ("unknown", "no_trust_store")
    assert (facts.dates, facts.chain, facts.names) == ("valid", "unknown", "valid")
    assert (misnamed.error, misnamed.facts.certificate.chain) == ("tls_name_mismatch", "unknown")


@pytest.mark.parametrize(
    ("script", "error", "detail"),
    [
        (lambda peer: (peer.send(b"220 mail ready\r\n"), until_closed(peer)), "tls_handshake", "starttls"),
        (lambda peer: peer.recv(1), "tls_handshake", "closed"),
        (until_closed, "timeout", "in the TLS handshake"),
    ],
)
def test_a_server_that_shows_no_certificate_is_down_with_no_facts(check, script, error, detail):
    with Scripted(script) as server:
        outcome = check(type="tls", host=HOST, port=server.port, timeout="400ms")
    assert (outcome.status, outcome.error, outcome.facts) == ("down", error, None)
    assert detail in outcome.detail


def starttls_server(context, replies, heard):
    def script(peer):
        peer.sendall(replies[0])
        for reply in replies[1:]:
            heard.append(peer.recv(100))
            peer.sendall(reply)
        with contextlib.closing(context.wrap_socket(peer, server_side=True)) as secured:
            until_closed(secured)

    return Scripted(script)


@pytest.mark.parametrize(
    ("protocol", "replies", "last_command"),
    [
        ("smtp", [b"220-hi\r\n220 there\r\n", b"250-x\r\n250 STARTTLS\r\n", b"220 go\r\n"], b"STARTTLS\r\n"),
        ("imap", [b"* OK ready\r\n", b"* CAPABILITY IMAP4rev1\r\nA1 ok go\r\n"], b"A1 STARTTLS\r\n"),
        ("pop3", [b"+OK ready\n", b"+OK go\n"], b"STLS\r\n"),
        ("postgres", [b"", b"S"], bytes.fromhex("0000000804d2162f")),
    ],
)
def test_starttls_reaches_the_servers_certificate(check, root, protocol, replies, last_command):
    served, heard = leaf(root), []
    with starttls_server(server_context(served), replies, heard) as server:
        outcome = check(type="tls", host=HOST, port=server.port, starttls=protocol)
    assert (outcome.status, outcome.facts.certificate.expires, heard[-1]) == (
        "up",
        served.not_after,
        last_command,
    )


@pytest.mark.parametrize(
    ("protocol", "replies", "detail"),
    [
        ("smtp", [b"220 hi\r\n", b"250 x\r\n", b"454 TLS not available\r\n"], "454 TLS not available"),
        ("smtp", [b"220-and on\r\n" * 9000], "over 32 KB"),
        ("imap", [b"* OK\r\n", b"A1 BAD what\r\n"], "A1 BAD what"),
        ("pop3", [b"SSH-2.0-OpenSSH\r\n"], "POP3 greeting"),
        ("postgres", [b"", b"N"], "has TLS switched off"),
        ("postgres", [b"", b"HTTP/1.1 400 Bad Request"], "400 Bad Request"),
    ],
)
def test_a_server_that_will_not_start_tls_is_down(check, root, protocol, replies, detail):
    with starttls_server(server_context(leaf(root)), replies, []) as server:
        outcome = check(type="tls", host=HOST, port=server.port, starttls=protocol)
    assert (outcome.status, outcome.error) == ("down", "starttls_failed")
    assert detail in outcome.detail
