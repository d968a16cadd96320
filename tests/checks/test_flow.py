"""Flows, against a site that records what each step really sent."""

import json
import threading
import xml.etree.ElementTree as ET
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec
import pytest

from farwatch.checks.engine import Engine
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.errors import BadInput
from farwatch.results.fact_summaries import summarise
from tests.support.http import verdict
from tests.support.servers import Reply, Site, closed_port

TOKEN = "tok-4f9a1c77e2"
AWKWARD = "a \"b\" \\ 'c' </d> &e=f/../?g#h+é%41 {{token}}"


def flow(*steps, **fields):
    return MONITOR_TYPES.parse({"name": "x", "type": "flow", "steps": list(steps), **fields})


@pytest.fixture
def run(engine):
    """As a recheck, whose diagnosis keeps the most."""
    return lambda *steps, **fields: engine.submit([flow(*steps, **fields)], recheck=True).outcomes()[0]


@pytest.fixture
def login(site):
    """A step that extracts this value as `token`."""

    def step(value=TOKEN, status=200):
        site.routes["/login"] = Reply(status, json.dumps({"token": value}), {"Set-Cookie": "sid=7"})
        return {
            "name": "login",
            "url": site.url("/login"),
            "method": "POST",
            "body": {"password": "hunter2-pass"},
            "extract": {"token": {"json": "$.token"}},
        }

    return step


def all_of(outcome):
    body = outcome.diagnosis.body if outcome.diagnosis else b""
    return msgspec.json.encode(outcome).decode() + (body or b"").decode()


def test_steps_share_cookies_and_values_and_each_has_its_timings(run, site, login):
    site.routes["/me"] = Reply(body="probe", delay_s=0.2)
    outcome = run(login(), {"url": site.url("/me"), "auth": {"bearer": "{{token}}"}})
    sent = site.requests[1].headers
    assert (verdict(outcome), sent["Authorization"], sent["Cookie"]) == ("up", f"Bearer {TOKEN}", "sid=7")
    assert (site.requests[1].method, site.requests[1].body, sent["Content-Type"]) == ("GET", b"", None)
    first, second = outcome.facts.steps
    assert (first.name, second.name, second.status_code) == ("step 1 (login)", "step 2", 200)
    assert second.first_byte_us > 190_000
    assert outcome.timings.total == first.total_us + second.total_us
    assert outcome.detail.startswith("step 1 (login) ")
    assert summarise(outcome.facts, 0)[1].startswith("step 2: status 200 in ")
    assert TOKEN not in all_of(outcome)


@pytest.mark.parametrize(
    ("source", "reply", "value"),
    [
        ({"header": "x-token"}, Reply(headers={"X-Token": "abc"}), "abc"),
        (
            {"regex": 'name="csrf" value="([^"]+)"'},
            Reply(body='<i name="csrf" value="a&#43;b&amp;c">'),
            "a+b&c",
        ),
        ({"regex": r"id-\d+"}, Reply(body="x" * 400_000 + " id-42"), "id-42"),
        ({"json": "$.items[?@.kind=='b'].id"}, Reply(body='{"items":[{"id":1},{"kind":"b","id":0}]}'), "0"),
        ("json: $.ok", Reply(body='{"ok": false}'), "false"),
    ],
)
def test_a_value_comes_from_json_a_header_or_an_expression(run, site, source, reply, value):
    site.routes["/a"] = reply
    outcome = run(
        {"url": site.url("/a"), "extract": {"v": source}}, {"url": site.url(), "headers": {"V": "{{ v }}"}}
    )
    assert (verdict(outcome), site.requests[1].headers["V"]) == ("up", value)


@pytest.mark.parametrize(
    ("path", "fields", "received"),
    [
        ("/a/{{token}}/b", {}, lambda it: unquote(it.path.split("/")[2])),
        ("/a?q={{ token }}", {}, lambda it: parse_qs(urlsplit(it.path).query)["q"][0]),
        ("/", {"body": {"a": ["{{token}}"]}}, lambda it: it.json()["a"][0]),
        ("/", {"body": '{"b": "\\"", "a": {{token}}}'}, lambda it: it.json()["a"]),
        ("/", {"body": "a={{token}}&b=1"}, lambda it: parse_qs(it.body.decode())["a"][0]),
        (
            "/",
            {"body": {"a": "{{ token }}"}, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
            lambda it: parse_qs(it.body.decode())["a"][0],
        ),
        ("/", {"body": "<a b='{{token}}'/>"}, lambda it: ET.fromstring(it.body).get("b")),
        ("/", {"body": "{{token}}"}, lambda it: it.body.decode()),
    ],
)
def test_a_value_arrives_whole_wherever_it_is_put(run, site, login, path, fields, received):
    assert verdict(run(login(AWKWARD), {"url": site.url(path), "method": "POST", **fields})) == "up"
    assert received(site.requests[1]) == AWKWARD


@pytest.mark.parametrize("value", [17, "17"])
def test_a_value_keeps_its_json_type_and_can_be_expected(run, site, login, value):
    site.default = lambda request: Reply(body=request.body)
    expect = {"contains": "{{token}}", "json": {"path": "$.id", "equals": "{{token}}"}}
    outcome = run(
        login(value), {"url": site.url(), "method": "PUT", "body": '{"id": {{token}}}', "expect": expect}
    )
    assert (verdict(outcome), site.requests[1].json()) == ("up", {"id": value})


@pytest.mark.parametrize(
    ("value", "path", "fields"),
    [
        ("abc\r\nX-Admin: 1", "/", {"headers": {"X-Token": "{{token}}"}}),
        ("abc\r\nX-Admin: 1", "/", {"auth": {"bearer": "{{token}}"}}),
        ("abc; admin=1", "/", {"headers": {"Cookie": "t={{token}}"}}),
        ("..", "/items/{{token}}", {"method": "DELETE"}),
        ("é" * 5000, "/{{token}}", {}),
    ],
    ids=["header", "bearer", "cookie", "dots", "long"],
)
def test_a_value_that_cannot_be_escaped_is_not_sent(run, site, login, value, path, fields):
    outcome = run(login(value), {"url": site.url(path), **fields})
    assert (verdict(outcome), len(site.requests)) == ("down unusable_value", 1)
    assert outcome.detail.startswith("step 2: ")


@pytest.mark.parametrize("value", [None, "", {"access": TOKEN}, "x" * 9000], ids=range(4))
def test_a_missing_value_ends_the_flow_and_keeps_no_body(run, site, login, value):
    outcome = run(login(value), {"url": site.url("/{{token}}")})
    assert (verdict(outcome), len(site.requests)) == ("down extract_failed", 1)
    assert outcome.detail.startswith("step 1 (login): cannot extract token: $.token is ")
    assert not outcome.diagnosis.body


@pytest.mark.parametrize("value", [TOKEN, 'it\'s \\ "s3cr3t"/s3cr3t'])
def test_a_failure_names_its_step_and_shows_no_secret_of_any_step(run, site, login, value):
    site.routes["/to"] = lambda request: Reply(302, headers={"Location": "/at/" + request.path[6:]})
    site.default = lambda request: Reply(
        500, json.dumps({"seen": [value, request.path, "hunter2-pass"]}), {"X-Seen": value}
    )
    expect = {"not_contains": "{{token}}", "json": {"path": "$.seen", "equals": "{{token}}"}}
    outcome = run(login(value), {"url": site.url("/to?t={{token}}"), "expect": expect}, {"url": site.url()})
    assert (verdict(outcome), outcome.detail) == (
        "down unexpected_status",
        "step 2: got status 500, expected 200-299",
    )
    assert [step.passed for step in outcome.facts.steps] == [True, False]
    assert b"seen" in outcome.diagnosis.body
    assert not [secret for secret in (TOKEN, "s3cr3t", "hunter2") if secret in all_of(outcome)]


def test_a_step_that_fails_does_not_show_what_it_would_have_extracted(run, login):
    outcome = run({**login(), "expect": {"json": {"path": "$", "length": 5}}})
    assert verdict(outcome) == "down json_mismatch"
    assert TOKEN not in all_of(outcome)


def test_a_redirect_takes_a_value_only_to_an_origin_that_a_step_names(run, site, login):
    with Site() as other:
        site.default = lambda request: Reply(307, headers={"Location": other.url(request.path)})
        headers = {"X-Token": "{{token}}"}
        assert (
            verdict(
                run(login(), {"url": site.url(), "method": "PUT", "body": "{{token}}", "headers": headers})
            )
            == "up"
        )
        assert (other.requests[0].headers["X-Token"], other.requests[0].body) == (None, b"")
        carried = {"url": site.url("/?t={{token}}")}
        assert (verdict(run(login(), carried)), len(other.requests)) == ("down bad_redirect", 1)
        assert verdict(run(login(), carried, {"url": other.url()})) == "up"


@pytest.fixture
def cleanup(site):
    return {"url": site.url("/items/{{token}}"), "method": "DELETE"}


@pytest.fixture
def hanging(site):
    """A step that gets no answer, and an event that says when it has arrived."""
    arrived, over = threading.Event(), threading.Event()
    site.routes["/hang"] = lambda _: (arrived.set(), over.wait(30), Reply())[-1]
    yield {"url": site.url("/hang")}, arrived
    over.set()


def cleaned(site):
    last = site.requests[-1]
    return (last.method, last.path, last.headers["Cookie"]) == ("DELETE", f"/items/{TOKEN}", "sid=7")


def test_the_clean_up_runs_after_a_pass_a_failure_and_a_timeout(run, site, login, cleanup, hanging):
    outcome = run(login(), cleanup=cleanup)
    assert (verdict(outcome), cleaned(site)) == ("up", True)
    assert outcome.timings.total == outcome.facts.steps[0].total_us
    assert (verdict(run(login(status=500), cleanup=cleanup)), cleaned(site)) == (
        "down unexpected_status",
        True,
    )
    outcome = run(login(), hanging[0], cleanup=cleanup, timeout="2s")
    assert (verdict(outcome), cleaned(site)) == ("down timeout", True)
    assert outcome.detail.startswith("step 2: timed out")


def test_the_clean_up_runs_when_the_engine_is_stopped(network, site, login, cleanup, hanging):
    with Engine(network) as engine:
        submitted = engine.submit([flow(login(), hanging[0], cleanup=cleanup)])
        assert hanging[1].wait(20)
    assert (submitted.outcomes()[0].status, cleaned(site)) == ("unknown", True)


def test_a_failed_clean_up_degrades_a_pass_and_is_added_to_a_failure(run, site, login, cleanup):
    site.default = Reply(500)
    outcome = run(login(), cleanup=cleanup)
    assert (verdict(outcome), outcome.detail[:24]) == ("degraded cleanup_failed", "clean-up: got status 500")
    outcome = run({**login(), "url": f"http://127.0.0.1:{closed_port()}"}, cleanup=cleanup)
    assert verdict(outcome) == "down connection_refused"
    assert outcome.detail.endswith("; clean-up was not sent, as token has no value")


def test_a_slow_flow_names_its_slowest_step(run, site):
    site.routes["/slow"] = Reply(delay_s=1.5)
    outcome = run({"url": site.url()}, {"url": site.url("/slow")}, degraded_after="10ms")
    assert "; step 2 took" in outcome.detail


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"url": "https://a.test/{{tokn}}"}, "step 2 uses {{tokn}}, which no earlier step extracts"),
        ({"url": "https://{{token}}.test/"}, "write out the URL's host"),
        ({"url": "https://a.test:{{token}}"}, "write out the URL's host"),
        ({"url": "{{token}}"}, "write out the URL's host"),
        ({"headers": {"User-Agent": "{{token}}"}}, "could reach another origin"),
        ({"headers": {"Host": "{{token}}"}}, "could reach another origin"),
        ({"extract": {"a b": {"json": "$"}}}, "is not a name"),
        ({"extract": {"a": {"json": "$", "header": "b"}}}, "give one of"),
        ({"extract": {"a": {"regex": "(a)(b)"}}}, "one group"),
        ({"extract": {"a": {"regex": "a"}}, "method": "HEAD"}, "no body to extract"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(step, message):
    with pytest.raises(BadInput) as refusal:
        flow({"url": "a.test", "extract": {"token": {"header": "a"}}}, {"url": "a.test", **step})
    assert message in str(refusal.value)


def test_a_flow_is_bounded_and_survives_encoding(login, cleanup):
    monitor = flow(login(), cleanup=cleanup)
    assert MONITOR_TYPES.decode(MONITOR_TYPES.encode(monitor)) == monitor
    assert "hunter2" not in monitor.model_dump_json() + repr(monitor)
    for steps in ([], [login()] * 11, [{**login(), "body": "x" * 30_000}] * 4):
        with pytest.raises(BadInput):
            flow(*steps)


def test_a_deployment_alerts_with_the_step_and_without_the_value(
    deployment, site, receiver, login, cleanup, caplog
):
    caplog.set_level("INFO")
    steps = [login(), {"name": "profile", "url": site.url("/me/{{token}}")}]
    monitor = {"name": "shop", "type": "flow", "steps": steps, "cleanup": cleanup, "locations": ["us-east-1"]}
    deployment.apply([monitor], [{"name": "ops", "url": receiver.url()}])
    deployment.run(70)
    assert (cleaned(site), receiver.requests) == (True, [])
    site.routes[f"/me/{TOKEN}"] = Reply(500, f"no {TOKEN}", {"X-Seen": TOKEN})
    deployment.run(80)
    [alert] = receiver.requests
    assert b"step 2 (profile): got status 500" in alert.body
    assert TOKEN not in alert.body.decode() + repr(deployment.incidents()) + caplog.text
