"""One file, so that each server starts once."""

import contextlib
import socket
import struct
import time

import certifi
import pg8000.native
import pymysql
import pytest

from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.errors import BadInput
from farwatch.fields.problems import InvalidFields
from farwatch.fields.secrecy import fields_of, public_fields
from farwatch.monitors.resource import MONITOR_RESOURCE
from tests.support import protocol_servers
from tests.support.api import client
from tests.support.history import read_tail
from tests.support.nodes import Fleet
from tests.support.protocol_servers import NAME, PASSWORD
from tests.support.servers import wait_for
from tests.support.streams import Scripted, until_closed

SQL = ["postgres", "mysql"]
ALL = [*SQL, "redis"]


@pytest.fixture(scope="session")
def postgres(authority):
    with protocol_servers.postgres(authority) as server:
        yield server


@pytest.fixture(scope="session")
def mysql(authority):
    with protocol_servers.mariadb(authority) as server:
        yield server


@pytest.fixture(scope="session")
def redis(authority):
    with protocol_servers.redis(authority) as server:
        yield server


@pytest.fixture(autouse=True)
def names(dns):
    dns.zone[NAME] = dns.zone["other.test"] = {"A": ["127.0.0.1"]}


@pytest.fixture
def server(kind, request):
    return request.getfixturevalue(kind)


@pytest.fixture
def ask(check, kind, server):
    """`login` changes parts of the URL."""

    def run(login=(), **fields):
        url = server.url(**{"path": "/1" if kind == "redis" else "/shop", **dict(login)})
        outcome = check(type=kind, url=url, **fields)
        assert not any(secret in repr(outcome) for secret in ("s3cret", "wrong-one", "'probe'", '"probe"'))
        return outcome

    return run


def verdict(outcome):
    return outcome.status, outcome.error


def parse(kind, url=None, **fields):
    return MONITOR_TYPES.parse(
        {"name": "x", "type": kind, "url": url or f"{kind}://u:s3cret@a.test", **fields}
    )


@pytest.mark.parametrize("kind", ALL)
def test_a_login_and_a_query_are_up_and_a_wrong_password_is_down(ask):
    passed = ask()
    assert (passed.status, passed.detail, passed.address) == ("up", None, "127.0.0.1")
    assert verdict(ask({"password": "wrong-one"})) == ("down", "login_failed")
    assert verdict(ask({"path": "/99"})) == ("down", "login_failed")


@pytest.mark.parametrize("kind", ["postgres"])
@pytest.mark.parametrize("user", ["md5", "plain"])
def test_postgres_older_logins(ask, user):
    assert verdict(ask({"user": user})) == ("up", None)


@pytest.mark.parametrize("kind", ["redis"])
def test_redis_with_a_password_alone_and_with_none(ask):
    assert verdict(ask({"user": ""})) == ("up", None)
    assert verdict(ask({"user": "", "password": "", "path": ""})) == ("down", "login_failed")


@pytest.mark.parametrize("kind", ALL)
def test_the_nodes_own_passwords_are_never_used(ask, monkeypatch, tmp_path):
    (tmp_path / ".pgpass").write_text(f"*:*:*:*:{PASSWORD}\n")
    (tmp_path / ".pgpass").chmod(0o600)
    (tmp_path / ".my.cnf").write_text(f"[client]\npassword={PASSWORD}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("PGPASSWORD", "MYSQL_PWD", "REDISCLI_AUTH"):
        monkeypatch.setenv(name, PASSWORD)
    assert verdict(ask({"password": ""})) == ("down", "login_failed")


@pytest.mark.parametrize("kind", ALL)
def test_the_certificate_must_be_for_the_name(ask, kind, server):
    secure = {"scheme": "rediss", "port": server.tls_port} if kind == "redis" else {}
    assert ask(secure).timings.tls > 0
    assert verdict(ask({**secure, "host": "other.test"})) == ("down", "tls_name_mismatch")
    assert verdict(ask({**secure, "host": "other.test"}, verify_tls=False)) == ("up", None)


@pytest.mark.parametrize("kind", SQL)
def test_the_url_can_turn_tls_off_or_require_it(ask):
    plain, secure = ask({"path": "/shop?sslmode=disable"}), ask({"path": "/shop?ssl-mode=REQUIRED"})
    assert (plain.status, plain.timings.tls, secure.status) == ("up", None, "up")
    assert secure.timings.tls > 0


@pytest.mark.parametrize("kind", SQL)
def test_the_result_is_judged_and_never_quoted(ask):
    query = "SELECT 40 + 2, NULL, CONCAT('Grü', 'ße 100%'), ':a'"
    assert verdict(ask(query=query, expect={"equals": 42, "contains": "GRÜSSE"})) == ("up", None)
    for expect in ({"equals": 4}, {"contains": "absent"}):
        outcome = ask(query=query, expect=expect)
        assert verdict(outcome) == ("down", "result_mismatch")
        assert "42" not in outcome.detail
    assert "is empty" in ask(query="SELECT id FROM orders WHERE id = 2", expect={"equals": 2}).detail
    missing = ask(query="SELECT * FROM absent")
    assert (missing.error, "absent" in missing.detail) == ("query_failed", True)


@pytest.mark.parametrize(
    ("kind", "query", "code"),
    [
        ("postgres", "SELECT ('row' || id + 6)::int FROM orders", "22P02"),
        ("mysql", "SELECT EXTRACTVALUE('<a/>', CONCAT('~row', 3 + 4))", "1105"),
    ],
)
def test_an_error_that_may_quote_a_value_gives_only_its_code(ask, query, code):
    outcome = ask(query=query)
    assert (outcome.error, code in outcome.detail, "row7" in repr(outcome)) == ("query_failed", True, False)


@pytest.mark.parametrize(
    ("kind", "query"), [("postgres", "SELECT 2"), ("mysql", "SELECT 2"), ("redis", "GET a")]
)
@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_a_stored_login_runs_only_the_query_that_it_was_given_with(deployment, kind, query):
    api, url = client(deployment.backend), f"{kind}://probe:s3cret@db.test"
    made = api.post("/api/v1/monitors", json={"name": "db", "type": kind, "url": url}).json()
    path = f"/api/v1/monitors/{made['id']}"
    for refused in (api.patch(path, json={"query": query}), api.put(path, json=made | {"query": query})):
        assert refused.json().get("errors") == [
            {"field": "url", "detail": "the query changed, so give this secret again"}
        ]
    assert api.patch(path, json={"query": query, "url": url}).json()["query"] == query
    assert api.patch(path, json={"interval": "5m"}).json()["interval"] == "5m"


@pytest.mark.parametrize("kind", ["redis"])
def test_redis_replies_of_each_shape(ask):
    assert verdict(ask(query="role", expect={"equals": "master"})) == ("up", None)
    assert verdict(ask(query="INFO replication", expect={"contains": "role:master"})) == ("up", None)
    assert verdict(ask(query="LLEN 'a queue'", expect={"equals": 0})) == ("up", None)
    assert verdict(ask(query="GET absent", expect={"equals": ""})) == ("down", "result_mismatch")
    assert verdict(ask(query="GET")) == ("down", "query_failed")


@pytest.mark.parametrize(
    ("kind", "query"),
    [
        *((kind, "SELECT wipe()") for kind in SQL),
        *((kind, "SELECT 1; COMMIT; DELETE FROM orders") for kind in SQL),
        ("postgres", "WITH gone AS (DELETE FROM orders RETURNING 1) SELECT * FROM gone"),
        ("postgres", "SELECT set_config('transaction_read_only', 'off', true), wipe()"),
        ("postgres", "SELECT nextval('numbers')"),
        ("postgres", "SELECT 1 INTO copy"),
    ],
)
def test_a_query_cannot_write_even_as_a_superuser(ask, query):
    assert verdict(ask(query=query)) == ("down", "query_failed")
    assert verdict(ask(query="SELECT count(*) FROM orders", expect={"equals": 1})) == ("up", None)


@pytest.mark.parametrize(
    ("kind", "query"),
    [
        ("postgres", "COPY orders TO '/tmp/orders'"),
        ("postgres", "DO $$ BEGIN END $$"),
        ("mysql", "SET GLOBAL read_only = 1"),
        ("mysql", "LOAD DATA LOCAL INFILE 'a' INTO TABLE orders"),
        ("mysql", "SELECT 1 INTO/**/OutFile '/tmp/a'"),
        ("redis", "FLUSHALL"),
        ("redis", "GETDEL a"),
        ("redis", "CLUSTER RESET"),
        ("redis", "GET 'a"),
        ("redis", ""),
    ],
)
def test_a_query_that_does_not_just_read_is_refused_when_it_is_saved(kind, query):
    with pytest.raises(InvalidFields, match="query"):
        parse(kind, query=query)


@pytest.mark.parametrize("kind", SQL)
def test_a_server_with_every_connection_taken_is_down(ask, kind, server):
    assert verdict(ask({"user": "full"})) == ("down", "too_many_connections")
    login = {"user": "probe", "host": "127.0.0.1", "port": server.port, "database": "shop"}
    with contextlib.ExitStack() as held:
        with contextlib.suppress(pg8000.native.DatabaseError, pymysql.OperationalError):
            for _ in range(30):
                held.enter_context(
                    pg8000.native.Connection(**login, password=PASSWORD, ssl_context=False)
                    if kind == "postgres"
                    else pymysql.connect(**login, password=PASSWORD.encode(), ssl_disabled=True)
                )
        assert verdict(ask()) == ("down", "too_many_connections")
    wait_for(lambda: ask().status == "up")


def test_redis_with_every_connection_taken_is_down(check, authority):
    def admitted(client):
        client.sendall(b"PING\r\n")
        return client.recv(100).startswith(b"-NOAUTH")

    with protocol_servers.redis(authority, "--maxclients", "1") as server, contextlib.ExitStack() as held:
        wait_for(lambda: admitted(held.enter_context(socket.create_connection(("127.0.0.1", server.port)))))
        assert verdict(check(type="redis", url=server.url(path=""))) == ("down", "too_many_connections")


@pytest.mark.parametrize(
    ("kind", "slow", "running"),
    [
        (
            "postgres",
            "SELECT pg_sleep(100)",
            "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
        ),
        (
            "mysql",
            "SELECT SLEEP(100)",
            "SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep'",
        ),
    ],
)
def test_a_slow_query_times_out_and_is_stopped_on_the_server(ask, slow, running):
    assert ask(query=slow, timeout="1s").error in ("timeout", "stalled")
    wait_for(lambda: time.sleep(0.2) or ask(query=running, expect={"equals": 0}).status == "up")


@pytest.mark.parametrize("kind", SQL)
def test_a_huge_result_is_not_read_and_is_not_an_outage(ask):
    assert verdict(ask(query="SELECT repeat('x', 5000000)")) == ("degraded", "reply_too_large")


def against(check, kind, script, options="", **fields):
    with Scripted(script) as server:
        return check(type=kind, url=f"{kind}://u:s3cret@127.0.0.1:{server.port}{options}", **fields)


def saying(*parts):
    def script(peer):
        for part in parts:
            peer.sendall(part)
        until_closed(peer)

    return script


@pytest.mark.parametrize("kind", ALL)
def test_another_kind_of_server_is_down(check, kind):
    assert verdict(against(check, kind, saying(b"HTTP/1.1 400 Bad\r\n\r\n"))) == ("down", "protocol_error")
    assert against(check, kind, lambda peer: None).error in ("empty_response", "connection_reset")


def packet(number, payload):
    return len(payload).to_bytes(3, "little") + bytes([number]) + payload


GREETING = packet(
    0, b"\x0a8.0.0\0\1\0\0\0saltsalt\0\xff\xf7\x21\2\0\x08\0\x15" + bytes(10) + b"saltsaltsalt\0\0"
)
OK = b"\0\0\0\2\0\0\0"


@pytest.mark.parametrize(("kind", "offer"), [("postgres", b"N"), ("mysql", GREETING)])
def test_no_login_is_sent_when_required_tls_is_not_offered(check, kind, offer):
    outcome = against(check, kind, saying(offer), "?sslmode=require")
    assert verdict(outcome) == ("down", "starttls_failed")


@pytest.fixture
def on_the_internet(monkeypatch):
    """Loopback stands in for a public address."""
    monkeypatch.setattr("farwatch.checks.databases.encryption.is_public", lambda address: True)


@pytest.mark.parametrize(("kind", "offer"), [("postgres", b"N"), ("mysql", GREETING), ("redis", b"")])
@pytest.mark.usefixtures("on_the_internet")
def test_no_password_goes_to_a_public_address_without_tls(check, kind, offer):
    heard = []

    def script(peer):
        peer.sendall(offer)
        heard.append(b"".join(iter(lambda: peer.recv(4096), b"")))

    with Scripted(script) as server:
        outcome = check(type=kind, url=f"{kind}://u:s3cret@127.0.0.1:{server.port}", timeout="1s")
        wait_for(lambda: heard)  # The check can be over before the server has accepted its connection.
    assert (outcome.error, "?sslmode=disable" in outcome.detail) == ("starttls_failed", True)
    assert len(heard[0]) == (8 if kind == "postgres" else 0)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.usefixtures("on_the_internet")
def test_at_a_public_address_tls_passes_and_so_does_a_url_that_turns_it_off(ask, kind, server):
    secure = {"scheme": "rediss", "port": server.tls_port} if kind == "redis" else {}
    assert verdict(ask(secure)) == ("up", None)
    assert verdict(ask({"path": f"/{1 if kind == 'redis' else 'shop'}?sslmode=disable"})) == ("up", None)


@pytest.mark.parametrize("kind", ALL)
def test_a_providers_own_authority_is_refused_with_what_to_write(ask, kind, server, monkeypatch):
    monkeypatch.setattr("farwatch.checks.contexts.trust_store", lambda ca_file: certifi.where())
    outcome = ask({"scheme": "rediss", "port": server.tls_port} if kind == "redis" else {})
    assert (outcome.status, "--ca-file" in outcome.detail) == ("down", True)


def test_a_mysql_server_that_asks_for_a_local_file_gets_none(check, tmp_path):
    (tmp_path / "local").write_text("private words")
    heard = []

    def script(peer):
        peer.sendall(
            GREETING + packet(2, OK) + packet(1, OK) + packet(1, b"\xfb" + bytes(tmp_path / "local"))
        )
        heard.append(peer.makefile("rb").read())

    assert verdict(against(check, "mysql", script)) == ("down", "protocol_error")
    wait_for(lambda: heard)
    assert b"private" not in heard[0]


@pytest.mark.parametrize("plugin", [b"client_ed25519", b"auth_gssapi_client"])
def test_a_mysql_login_that_we_lack_is_not_an_outage(check, plugin):
    outcome = against(check, "mysql", saying(GREETING, packet(2, b"\xfe" + plugin + b"\0" + bytes(32))))
    assert verdict(outcome) == ("unknown", "login_unsupported")


def login_step(number, content=b""):
    return b"R" + struct.pack("!ii", len(content) + 8, number) + content


@pytest.mark.parametrize(
    "steps",
    [[login_step(7)], [login_step(10, b"SCRAM-SHA-256\0\0"), login_step(11, b"r=a,s=YQ==,i=9000000")]],
)
def test_a_postgres_login_that_we_lack_is_not_an_outage(check, steps):
    assert verdict(against(check, "postgres", saying(b"N", *steps))) == ("unknown", "login_unsupported")


def test_plain_text_after_the_offer_of_tls_is_not_believed(check):
    assert verdict(against(check, "postgres", saying(b"S" + login_step(0)))) == ("down", "tls_handshake")


def test_a_server_that_repeats_the_password_does_not_leak_it(check):
    outcome = against(check, "redis", saying(b"-ERR who is u with s3cret?\r\n"))
    assert outcome.detail.endswith("ERR who is ******** with ********?")


@pytest.mark.parametrize(
    "rest",
    [
        "u:s3cret@/shop?host=/var/run/postgresql",
        "u:s3cret@%2Ftmp/shop",
        "u:s3cret@a.test?sslrootcert=/etc/ca.pem",
        "u:s3cret@a.test?unix_socket=/tmp/socket",
        "u:s3cret@a.test?local_infile=1",
        "u:s3cret@a.test?sslmode=s3cret",
        "u:s3cret@a.test,b.test",
        "u:s3cret@a.test:0",
        "u:s3cret/more@a.test",
        "s3cret:123/more@a.test",
        "u:s3cret%00@a.test",
        "u:s3cret",
    ],
)
@pytest.mark.parametrize("kind", ALL)
def test_a_url_names_one_server_and_nothing_local_and_an_error_does_not_repeat_it(kind, rest):
    with pytest.raises(InvalidFields, match="url") as refused:
        parse(kind, f"{kind}://{rest}")
    assert "s3cret" not in str(refused.value)


@pytest.mark.parametrize("kind", ALL)
def test_the_url_is_hidden_and_survives_an_edit_of_other_fields(kind):
    monitor = parse(kind)
    assert monitor.target == f"a.test:{monitor.PORT}"
    assert "s3cret" not in f"{monitor!r} {public_fields(monitor)} {monitor.server}"
    assert MONITOR_RESOURCE.parse(fields_of(monitor) | {"timeout": "3s"}, monitor).url == monitor.url
    for change in ({"type": "http"}, {"type": "websocket"}, {"verify_tls": False}):
        with pytest.raises(InvalidFields, match=r"^url: ") as refused:
            MONITOR_RESOURCE.parse(fields_of(monitor) | change, monitor)
        assert "s3cret" not in str(refused.value)


@pytest.fixture
def fleet(deployment, network):
    started = Fleet(deployment, network)
    yield started
    started.engine.close()


def test_every_protocol_is_checked_by_regions_and_agents_but_not_by_a_released_agent(
    fleet, postgres, mysql, redis, authority, monkeypatch
):
    with (
        protocol_servers.grpc_server(authority) as (_, grpc_port, _),
        protocol_servers.websocket_server(lambda peer: peer.send("hello")) as websocket_port,
        protocol_servers.Datagrams(lambda datagram: [datagram]) as udp,
    ):
        monitors = {
            "postgres": {"url": postgres.url()},
            "mysql": {"url": mysql.url()},
            "redis": {"url": redis.url(path="")},
            "grpc": {"host": NAME, "port": grpc_port, "tls": True},
            "websocket": {"url": f"ws://{NAME}:{websocket_port}", "expect": {"contains": "hello"}},
            "udp": {"host": NAME, "port": udp.port, "send_base64": "AP8B"},
            "tcp": {"host": NAME, "port": redis.tls_port, "tls": True},
        }
        plan = [
            {"name": kind, "type": kind, "locations": ["office", "us-east-1"], **fields}
            for kind, fields in monitors.items()
        ]
        with monkeypatch.context() as released:
            released.setattr("farwatch_cli.agent.agent.machine_abilities", lambda: {"smtp"})
            office = fleet.add("office")
            fleet.deployment.apply(plan)
            fleet.run(70, step_s=10)
            assert fleet.results(office) == []
            with pytest.raises(BadInput, match="its agent is too old"):
                fleet.deployment.apply([*plan, {**plan[0], "name": "another"}])
        fleet.run(130, step_s=10)
    seen = {(each.monitor, place, each.outcome.status) for place, each in read_tail(fleet.backend, 0)}
    ids = [fleet.deployment.monitor(kind).id for kind in monitors]
    assert seen == {(id_, place, "up") for id_ in ids for place in (office.location, "us-east-1")}
