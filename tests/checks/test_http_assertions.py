"""Assertions on headers, JSON and patterns, and the diagnosis of a failure."""

import html
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import msgspec
import pytest

from farwatch.checks.http import worker
from farwatch.checks.types import MONITOR_TYPES
from farwatch.config.load import load_config
from farwatch.fields.problems import InvalidFields
from farwatch.results.diagnosis import Assertion
from tests.support.http import http, raw, verdict
from tests.support.servers import Reply


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr("farwatch.checks.http.worker._CPU_BUDGET_S", 0.15)


DOCUMENT = {
    "db": "ok", "code": 200, "text": "200", "on": True, "one": 1, "none": None, "zip": "007", "word": "no",
    "lag": 2.5, "nodes": [{"name": "a", "up": True}, {"name": "b", "up": False}], "pair": {"a": [1, True]},
}  # fmt: skip


@pytest.mark.parametrize(
    ("assertion", "passes"),
    [
        ("path: $.db, equals: ok", True),
        ("path: $.db, equals: OK", False),
        ("path: $.code, equals: 200", True),
        ("path: $.code, equals: 200.0", True),
        ("path: $.code, equals: '200'", False),
        ("path: $.text, equals: '200'", True),
        ("path: $.text, equals: 200", False),
        ("path: $.on, equals: true", True),
        ("path: $.on, equals: 1", False),
        ("path: $.one, equals: true", False),
        ("path: $.none, equals: null", True),
        ("path: $.db, equals: null", False),
        ("path: $.missing, equals: null", False),
        ("path: $.none, not_equals: null", False),
        ("path: $.zip, equals: 007", True),
        ("path: $.word, equals: no", True),
        ("path: $.pair, equals: {a: [1, true]}", True),
        ("path: $.pair, equals: {a: [1, 1]}", False),
        ("path: $.lag, greater_than: 0, at_most: 2.5", True),
        ("path: $.lag, less_than: 2.5", False),
        ("path: $.text, at_least: 200", True),
        ("path: $.on, at_least: 0", False),
        ("path: $.db, matches: ^o.$", True),
        ("path: $.nodes, length: 2", True),
        ("path: $.nodes, length: 0", False),
        ("path: $.pair, min_length: 1, max_length: 1", True),
        ("path: $.nodes, min_length: 3", False),
        ("path: $.db, max_length: 1", False),
        ("path: $.code, min_length: 0", False),
        ("path: '$.nodes[*].name', length: 1", True),
        ("path: $.none", True),
        ("path: $.missing, exists: true", False),
        ("path: $.missing, exists: false", True),
        ("path: $.db, exists: false", False),
        ("path: $..up, equals: true", False),
        ("path: \"$.nodes[?@.name=='a'].up\", equals: true", True),
        ("path: \"$.nodes[?match(@.name, '[b-z]')].up\", equals: false", True),
        ("path: \"$.nodes[?search(@.name, 'z')]\"", False),
    ],
)
def test_a_json_assertion_means_what_its_yaml_says_even_after_sealing(
    engine, site, tmp_path, assertion, passes
):
    site.default = Reply(body="\ufeff" + json.dumps(DOCUMENT))
    file = tmp_path / "farwatch.yaml"
    file.write_text(f"monitors: [{{name: x, url: '{site.url()}', expect: {{json: [{{{assertion}}}]}}}}]")
    [monitor] = load_config([str(file)], {}).monitors
    assert MONITOR_TYPES.decode(MONITOR_TYPES.encode(monitor)) == monitor
    assert MONITOR_TYPES.parse(monitor.model_dump(mode="json")) == monitor
    assert verdict(engine.submit([monitor]).outcomes()[0]) == ("up" if passes else "down json_mismatch")


@pytest.mark.parametrize(
    ("body", "path", "expected"),
    [
        ("<html>", "$.a", "down json_mismatch"),
        ("[" * 100_000, "$.a", "down json_mismatch"),
        ('{"a": "\\ud800"}', "$.a", "down json_mismatch"),
        (json.dumps(["a" * 5000 + "!"]), "$[?match(@, '(a+)+b|(a|aa)+')]", "down json_mismatch"),
        ("[" * 90 + "]" * 90, "$..*..*..*..*..*..*..x", "degraded assertion_too_costly"),
        (json.dumps([0] * 3000), "$[?$[?$[?@ == 1]]]", "degraded assertion_too_costly"),
        ("[" * 200 + "]" * 200, "$..x", "degraded assertion_too_costly"),
        (json.dumps({"a": "x" * 3_000_000}), "$.a", "degraded body_too_large"),
    ],
    ids=range(8),
)
def test_a_hostile_document_or_path_ends_in_an_outcome(check, site, body, path, expected):
    site.default = Reply(body=body)
    outcome = check(url=site.url(), expect={"json": {"path": path, "equals": 1}})
    assert verdict(msgspec.json.decode(msgspec.json.encode(outcome), type=type(outcome))) == expected


def test_a_costly_path_does_not_hold_up_its_batch_or_hide_a_failure(engine, site):
    site.routes = {"/": Reply(body="[" * 90 + "]" * 90), "/late": Reply(delay_s=0.05)}
    costly = http(site.url(), expect={"status": 404, "json": {"path": "$..*..*..*..*..*..*..x"}})
    run = engine.submit([costly, http(site.url("/late"))])
    assert list(map(verdict, run.outcomes())) == ["down unexpected_status", "up"]
    assert [index for index, _ in run.finished] == [1, 0]


@pytest.mark.parametrize("padding", [0, 200_000])
def test_regular_expressions_match_in_linear_time(check, site, padding):
    site.default = Reply(body="a" * padding + "! Büild 42")
    assert verdict(check(url=site.url(), expect={"matches": r"B.ild \d+$", "not_matches": "(a+)+$"})) == "up"
    assert verdict(check(url=site.url(), expect={"matches": "büild"})) == "down regex_mismatch"
    assert verdict(check(url=site.url(), expect={"not_matches": "(?i)BÜILD"})) == "down regex_mismatch"


def test_expressions_are_judged_where_a_thread_may_not_lower_its_priority(check, site, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr("os.setpriority", refuse)
    with ThreadPoolExecutor(1, initializer=worker._give_way) as fresh:
        monkeypatch.setattr(worker, "_SEARCHES", fresh)
        site.default = Reply(body="a" * 200_000 + "Build 42")
        assert verdict(check(url=site.url(), expect={"matches": r"Build \d+"})) == "up"


def test_each_assertion_reports_its_own_outcome_and_the_first_failure_gives_the_error(check, site):
    site.routes = {"/": Reply(302, headers={"Location": "/next"})}
    site.default = raw(b"Content-Type: Application/JSON", b"Vary: a", b"Vary: b", body=b'{"db": "slow"}')
    expect = {
        "headers": {"content-type": "json", "Vary": "B", "etag": ""},
        "contains": "db",
        "json": [{"path": "$.db", "equals": "ok"}],
    }
    outcome = check(url=site.url(), expect=expect)
    assert (outcome.error, outcome.detail) == (
        "header_mismatch",
        "header etag: got no such header, expected it to be present",
    )
    diagnosis = outcome.diagnosis
    assert diagnosis.assertions[1] == Assertion("json $.db", '"ok"', '"slow"', passed=False)
    assert [assertion.passed for assertion in diagnosis.assertions] == [False, False, True, True, True, True]
    assert (diagnosis.address, diagnosis.redirects, diagnosis.body) == (
        "127.0.0.1",
        [site.url("/next")],
        None,
    )
    assert ("content-type", "Application/JSON") in diagnosis.headers


@pytest.mark.parametrize(
    "secret_fields",
    [
        {"auth": {"bearer": "hunter2/<&>"}},
        {"auth": {"username": "ann", "password": "hunter2/<&>"}},
        {"headers": {"Authorization": "Token hunter2/<&>"}},
        {"headers": {"X-Mine": "hunter2/<&>"}},
        {"method": "POST", "body": {"user": {"password": "hunter2/<&>"}}},
        {"method": "POST", "body": "a=1&password=hunter2%2F%3C%26%3E"},
        {"query": "?key=hunter2%2F%3C%26%3E"},
    ],
)
def test_a_secret_that_the_target_echoes_is_hidden_everywhere(engine, site, secret_fields):
    secret = "hunter2/<&>"

    def echo(request):
        seen = [secret, html.escape(secret), quote(secret), request.headers["Authorization"], request.path]
        body = json.dumps({"seen": seen, "edge": "x" * 152 + secret, "sent": request.body.decode()})
        return Reply(body=body, headers={"X-Seen": secret})

    site.default = echo
    fields = dict(secret_fields)
    expect = {
        "json": [{"path": "$.seen", "equals": 1}, {"path": "$.edge", "equals": 1}],
        "headers": {"x-seen": ""},
    }
    monitor = http(site.url("/" + fields.pop("query", "")), expect=expect, **fields)
    [outcome] = engine.submit([monitor], recheck=True).outcomes()
    assert b"********" in outcome.diagnosis.body
    assert "hunt" not in repr(outcome)
    assert "YW5uOm" not in repr(outcome)


def test_the_targets_own_secrets_are_left_out_of_headers_and_redirects(check, site):
    site.routes = {"/": Reply(302, headers={"Location": "/next?ticket=hunter2"})}
    headers = {
        "Set-Cookie": "sid=hunter2; Secure",
        "X-Auth-Token": "hunter2",
        "Location": "//u:hunter2@a/b?c=hunter2",
    }
    site.default = Reply(500, headers=headers)
    outcome = check(url=site.url(), expect={"headers": dict.fromkeys(headers, "")})
    assert "hunter2" not in repr(outcome)
    assert {("set-cookie", "sid=********; Secure"), ("location", "//a/b")} <= set(outcome.diagnosis.headers)


def test_a_diagnosis_stays_within_4_kb(check, site):
    wide = "😀" * 400

    def route(request):
        if len(site.requests) < 20:
            return Reply(302, headers={"Location": "/" + "p" * 3000})
        return raw(
            *[f"X-{n}: {wide}".encode() + b"\xff" for n in range(80)], body=json.dumps([wide]).encode()
        )

    site.default = route
    expect = {
        "headers": {f"x-{n}": wide for n in range(20)},
        "json": [{"path": "$[0]", "equals": wide + "!"}] * 20,
    }
    outcome = check(url=site.url(), expect=expect)
    assert len(msgspec.json.encode(outcome.diagnosis)) <= 4096
    assert outcome.diagnosis.assertions[0].subject == "json $[0]"


def test_a_recheck_keeps_2_mb_of_body_and_a_batch_keeps_16(engine, site):
    site.default = Reply(500, b"x" * 3_000_000)
    outcomes = engine.submit([http(site.url())] * 100, recheck=True).outcomes()
    sizes = [len(outcome.diagnosis.body) for outcome in outcomes]
    assert min(sizes) > 80_000
    assert sum(sizes) <= 16 * 2**20
    [alone] = engine.submit([http(site.url())], recheck=True).outcomes()
    assert len(alone.diagnosis.body) == 2 * 2**20


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"method": "HEAD", "expect": {"matches": "a"}}, "HEAD neither"),
        ({"method": "HEAD", "expect": {"json": {"path": "$"}}}, "HEAD neither"),
        ({"expect": {"matches": "(?=a)"}}, "not a valid regular expression"),
        ({"expect": {"matches": r"\pL{900}"}}, "too large"),
        ({"expect": {"json": {"path": "db"}}}, "not a valid JSON path"),
        ({"expect": {"json": {"path": "$.a", "equal": 1}}}, "did you mean 'equals'"),
        ({"expect": {"json": {"path": "$.a", "equals": 1, "exists": False}}}, "cannot be combined"),
        ({"auth": {"password": "hunter2"}}, "either username"),
        ({"auth": {"bearer": "hunter2\r\nX: y"}}, "one line"),
        ({"auth": {"bearer": "hunter2"}, "headers": {"authorization": "x"}}, "not both"),
        ({"auth": {"bearer": "x"}, "url": "https://ann:hunter2@site.test"}, "not both"),
        ({"body": {"a": "hunter2"}, "headers": {"Content-Type": "text/xml"}}, "must be text"),
        ({"body": {"a": "hunter2" * 9000}}, "at most"),
        ({"ip_version": 6, "url": "http://127.0.0.1"}, "not such an address"),
        ({"method": "GET /x"}, "expected an HTTP method"),
        ({"invert": True, "auth": {"token_url": "a.test", "client_id": "a", "client_secret": "b"}}, "OAuth"),
        ({"method": "connect"}, "opens a tunnel"),
        ({"auth": {"client_id": "a", "client_secret": "hunter2"}}, "needs token_url"),
        ({"auth": {"bearer": "hunter2", "scope": "a"}}, "either username"),
        ({"auth": {"token_url": "https://a:hunter2@b.test"}}, "not in the URL"),
        ({"expect": {"json": {"path": "$", "min_length": 2, "max_length": 1}}}, "less than min_length"),
        ({"ip_version": 5}, "4 or 6"),
    ],
)
def test_a_monitor_that_cannot_work_is_refused_without_repeating_a_secret(fields, cause):
    with pytest.raises(InvalidFields, match=cause) as refusal:
        http(**{"url": "https://site.test", **fields})
    assert "hunter2" not in str(refusal.value)


def test_credentials_in_the_url_become_secrets():
    monitor = http("https://ann:hunter2@site.test/", ip_version=6)
    assert "hunter2" not in repr(monitor) + monitor.model_dump_json()
    assert MONITOR_TYPES.decode(MONITOR_TYPES.encode(monitor)) == monitor
    assert (monitor.url, monitor.needs) == ("https://site.test/", {"ipv6"})
