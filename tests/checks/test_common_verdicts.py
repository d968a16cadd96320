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
