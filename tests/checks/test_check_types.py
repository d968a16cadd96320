"""What the types other than HTTP have in common: their models, the guard, and the command line."""

import json
import re
import subprocess
import sys

import pytest

from farwatch.checks.engine import Engine
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.errors import BadInput
from farwatch.fields.network import NetworkSettings
from farwatch.fields.problems import InvalidFields
from farwatch.monitors.record import split_fields
from tests.support.dns import StubDns
from tests.support.pki import issue, root_of, server_context
from tests.support.programs import network_namespaces
from tests.support.rdap import StubRegistry, domain_reply
from tests.support.servers import Site
from tests.support.streams import Scripted, until_closed


def parse(kind, **fields):
    return MONITOR_TYPES.parse({"name": "x", "type": kind, "host": "site.test", **fields})


def python(*arguments, stdin=""):
    return subprocess.run([sys.executable, *arguments], input=stdin, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("kind", "fields", "interval_s", "spread", "needs"),
    [
        ("tcp", {"port": 587, "send": "AUTH x"}, 60, "all", set()),
        ("tcp", {"port": 25}, 60, "all", {"smtp"}),
        ("tls", {}, 6 * 3600, "rotate", set()),
        ("tls", {"port": 25, "starttls": "SMTP", "interval": 60, "spread": "all"}, 60, "all", {"smtp"}),
        ("dns", {"record": "txt", "name_server": "::1", "expect": {"values": '"\\"a\\""'}}, 60, "all", set()),
        ("ping", {}, 60, "all", {"icmp"}),
        ("domain", {}, 24 * 3600, "rotate", set()),
    ],
)
def test_each_type_has_its_defaults_and_survives_encoding(kind, fields, interval_s, spread, needs):
    monitor = parse(kind, **fields)
    assert (monitor.interval, monitor.spread, monitor.needs) == (interval_s, spread, needs)
    assert MONITOR_TYPES.decode(MONITOR_TYPES.encode(monitor)) == monitor
    assert "AUTH" not in monitor.model_dump_json()


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        ("tcp", {}, "port: is required"),
        ("tcp", {"port": 70000}, "port: must be less than"),
        ("tcp", {"port": 1, "host": "site.test:25"}, "with no scheme or port"),
        ("tls", {"starttls": "imap"}, "starttls needs a port"),
        ("tls", {"interval": "2d"}, "must be from 10s to 24h"),
        ("dns", {"host": "192.0.2.1"}, "expected a name"),
        ("dns", {"name_server": "ns.test:dns"}, "optional port"),
        ("dns", {"expect": {"values": "mail.test"}}, "not a valid A record"),
        ("dns", {"expect": {"exact": True}}, "exact needs the values"),
        ("domain", {"host": "localhost"}, "such as example.com"),
        ("ping", {"count": 100}, "count: must be less than"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(kind, fields, message):
    with pytest.raises(BadInput, match=message):
        parse(kind, **fields)


def test_the_rdap_bootstrap_is_checked_and_survives_the_environment():
    settings = NetworkSettings.parse([], None, None, None, "https://rdap.test/dns.json")
    assert NetworkSettings.from_environment(settings.to_environment()) == settings != NetworkSettings()
    with pytest.raises(BadInput, match="--rdap-bootstrap"):
        NetworkSettings.parse([], None, None, None, "dns.json")


def test_no_type_reaches_an_address_that_the_operator_did_not_allow(dns):
    dns.zone["site.test"] = {"A": ["127.0.0.1"]}
    with Scripted(until_closed) as server, StubDns() as name_server, StubRegistry() as registry:
        monitors = [
            parse("tcp", port=server.port),
            parse("tls", port=server.port),
            parse("dns", name_server=f"site.test:{name_server.port}"),
            parse("ping"),
            parse("domain"),
        ]
        with Engine(NetworkSettings(resolver=dns.endpoint, rdap_bootstrap=registry.bootstrap)) as engine:
            outcomes = engine.submit(monitors).outcomes()
    assert [outcome.error for outcome in outcomes] == ["blocked_target"] * 4 + ["rdap_unavailable"]
    assert (server.connections, name_server.questions, registry.requests) == (0, [], [])


OUT_OF_DESCRIPTORS = """
import json, resource, sys
from farwatch.checks.engine import Engine
from farwatch.checks.types import check_for
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.network import NetworkSettings

monitors = [MONITOR_TYPES.decode(line) for line in sys.stdin]
engine = Engine(NetworkSettings.parse(["127.0.0.1"], None, sys.argv[1], None, sys.argv[2]))
for monitor in monitors:
    check_for(monitor.type)
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
print(json.dumps([outcome.status for outcome in engine.submit(monitors).outcomes()]))
"""


def test_a_node_that_is_out_of_descriptors_blames_no_target(dns, site):
    monitors = [
        parse("tcp", host="127.0.0.1", port=site.port),
        parse("tls", host="127.0.0.1", port=site.port),
        parse("dns"),
        parse("dns", name_server=dns.endpoint),
        parse("ping", host="127.0.0.1"),
        parse("domain"),
    ]
    lines = b"\n".join(map(MONITOR_TYPES.encode, monitors)).decode()
    ran = python("-c", OUT_OF_DESCRIPTORS, dns.endpoint, site.url(), stdin=lines)
    assert json.loads(ran.stdout) == ["unknown"] * 6


def test_the_models_import_no_checks_library():
    ran = python(
        "-c",
        "import sys; from farwatch.checks.types import MONITOR_TYPES as types\n"
        "for kind in 'tcp tls dns ping domain'.split(): types.model(kind)\n"
        "print({'cryptography', 'httpx', 'publicsuffixlist', 'pycares'} & set(sys.modules))",
    )
    assert ran.stdout == "set()\n"


def test_the_check_table_shows_what_each_type_learnt(dns, authority, ca_file):
    network_namespaces()  # Root, which may ping.
    dns.zone["site.test"] = {"A": ["127.0.0.1"], "TXT": ['"v=spf1 -all"']}
    issuer = issue(root_of(authority), "Test CA", ca=True)
    context = server_context(issue(issuer, "site", ["site.test"], days=(-1, 5.5)), issuer)
    with Site(tls=context) as site, StubRegistry() as registry:
        registry.register("site.test", domain_reply(200.5))
        document = f"""
        monitors:
          - {{name: mail, type: tcp, host: site.test, port: {site.port}}}
          - {{name: cert, type: tls, host: site.test, port: {site.port}}}
          - {{name: spf, type: dns, host: site.test, record: TXT, expect: {{contains: v=spf1}}}}
          - {{name: box, type: ping, host: site.test, count: 1}}
          - {{name: name, type: domain, host: www.site.test}}
        """
        options = ["--allow-net", "127.0.0.1", "--ca-file", ca_file, "--resolver", dns.endpoint]
        options += ["--rdap-bootstrap", registry.bootstrap]
        ran = python("-m", "farwatch_cli", "check", "-f", "-", *options, stdin=document)
    assert (ran.returncode, ran.stderr) == (0, "")
    for summary in (
        r"certificate expires .* UTC \(in 5 days\), issued by Test CA",
        r"1 record: v=spf1 -all",
        r"127\.0\.0\.1 answered 1 of 1 \(0% loss\), min/mean/max [\d./]+ ms",
        r"site\.test expires .* UTC \(in 200 days\), registered with Example Registrar",
    ):
        assert re.search(f"^    {summary}$", ran.stdout, re.MULTILINE), ran.stdout


@pytest.mark.parametrize("fields", [{"type": "tcp", "port": 22}, {"type": "dns"}, {"type": "ping"}])
def test_warn_days_is_refused_where_nothing_expires(fields):
    with pytest.raises(InvalidFields, match=f"warn_days does not apply to a {fields['type']} monitor"):
        MONITOR_TYPES.parse({"name": "a", "host": "site.test", "warn_days": [7], **fields})
    for kind in ("tls", "domain"):
        assert parse(kind, host="site.test", warn_days=[7]).warn_days == (7,)


def test_a_field_reaches_probes_unless_it_is_declared_a_setting():
    class Newer(MONITOR_TYPES.model("tcp")):
        added: int = 0

    spec = Newer(name="a", host="site.test", port=22, tags=["db"], interval=30, invert=True, added=1)
    settings, check = split_fields(spec)
    assert set(settings) == {"name", "tags", "interval"}
    assert set(json.loads(check)) == {"type", "host", "port", "invert", "added"}
