"""`down_after` and `invert`, which apply to the outcome of any type of check."""

import json

import pytest

from farwatch.checks.inversion import inverted
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.problems import InvalidFields
from farwatch.monitors.record import split_fields
from farwatch.results.outcome import Outcome
from tests.support.http import http, serving, verdict
from tests.support.servers import Reply, Site, closed_port


def test_slower_than_down_after_is_down(check, site):
    site.default = Reply(delay_s=0.5)
    assert verdict(check(url=site.url(), degraded_after="1ms", down_after="2ms")) == "down slow"
    assert verdict(check(url=site.url(), degraded_after="1ms", down_after="9s")) == "degraded slow"
    assert verdict(check(url=site.url(), down_after="9s")) == "up"


def test_an_inverted_monitor_is_up_while_its_target_is_closed(check, site):
    port = {"type": "tcp", "host": "127.0.0.1", "invert": True}
    assert verdict(check(**port, port=closed_port())) == "up"
    assert verdict(check(**port, port=site.port)) == "down unexpected_success"
    site.routes = {"/admin": Reply(403)}
    closed = check(url=site.url("/admin"), invert=True)
    assert (verdict(closed), closed.diagnosis) == ("up", None)
    assert "got status 403" in closed.detail
    assert verdict(check(url=site.url(), invert=True, down_after="1ms")) == "down unexpected_success"


def test_not_looking_is_no_proof_that_a_target_is_closed(check, authority):
    with Site(tls=serving(authority.issue_cert("other.test"))) as wide_open:
        assert verdict(check(url=wide_open.url(), invert=True)) == "down tls_name_mismatch"
    for outcome in (Outcome("unknown", error="timeout"), Outcome("down", error="blocked_target")):
        assert inverted(outcome) is outcome


def test_both_reach_the_probe_and_an_inverted_monitor_has_no_sub_checks():
    monitor = http("https://site.test", invert=True, down_after="2s")
    probes = MONITOR_TYPES.parse({"name": "x", **json.loads(split_fields(monitor)[1])})
    assert (probes.invert, probes.down_after, monitor.sub_check_intervals_s()) == (True, 2, {})


@pytest.mark.parametrize("field", [{"invert": True}, {"down_after": "1s"}])
@pytest.mark.parametrize(
    "fields", [{"type": "heartbeat", "period": "1h"}, {"type": "domain", "host": "a.test"}]
)
def test_they_are_refused_where_they_mean_nothing(fields, field):
    with pytest.raises(InvalidFields, match="does not apply"):
        MONITOR_TYPES.parse({"name": "x", **fields, **field})


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "tcp", "host": "127.0.0.1", "send": "x\r\n\r\n", "expect": {"contains": "absent"}},
        {"type": "tls", "host": "127.0.0.1"},
    ],
)
def test_an_open_port_is_not_closed_because_a_later_step_fails(check, site, fields):
    outcome = check(**fields, port=site.port, invert=True, timeout="2s")
    assert (verdict(outcome), outcome.detail[:16]) == ("down unexpected_success", "the port is open")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"url": "a.test"}, {"invert": True}),
        ({"url": "a.test"}, {"method": "PROPFIND"}),
        ({"url": "a.test"}, {"auth": {"token_url": "a.test", "client_id": "a", "client_secret": "b"}}),
        ({"url": "a.test"}, {"expect": {"json": {"path": "$", "min_length": 1}}}),
        ({"type": "dns", "host": "a.test"}, {"record": "PTR", "host": "192.0.2.1"}),
        ({"type": "tls", "host": "a.test"}, {"starttls": "postgres", "port": 5432}),
        *(({"type": kind, "host": "a.test"}, {"down_after": "1s"}) for kind in ("tls", "dns", "ping")),
        ({"type": "tcp", "host": "a.test", "port": 1}, {"invert": True}),
    ],
)
def test_what_a_released_agent_cannot_read_is_kept_from_it(old, new):
    before, after = (MONITOR_TYPES.parse({"name": "x", **fields}) for fields in (old, old | new))
    assert after.needs - before.needs == {"checks-v2"}
