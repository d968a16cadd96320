"""A channel with tags hears only of its own monitors. A new type of event is tested by being in the list."""

import pytest

from farwatch.alerts.audience import unheard_notices_warning
from farwatch.events.outbox import Event
from farwatch.events.payloads import CauseData, IdAndName
from farwatch.events.types import ACKNOWLEDGED, DOWN, EVENT_TYPES, REMINDER, TYPES, WITHDRAWN
from tests.support.servers import Reply

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
OPERATIONAL = ("monitors.", "node.", "location.", "channel.")


def notice(kind, number=1, **data):
    return Event("default", "notices", number, kind, number, {"summary": "rival is in trouble", **data})


def raise_event(alerting, kind):
    """About a monitor, node or channel named `rival`, after the trouble that it follows."""
    earlier = TYPES[kind].ends or {
        WITHDRAWN: ["monitor.degraded"],
        REMINDER: [DOWN],
        ACKNOWLEDGED: [DOWN],
    }.get(kind)
    for number, each in enumerate([*(earlier or ())[:1], kind]):
        if each.startswith(OPERATIONAL):
            alerting.emit(notice(each, number))
        else:
            more = {"summary": "rival is in trouble", "reason": "paused", "acknowledged_by": "Ada"}
            alerting.emit(alerting.event(each, "rival", tags=["rival"], **more))


@pytest.mark.parametrize("kind", [*EVENT_TYPES, WITHDRAWN])
def test_no_type_of_event_reaches_a_channel_with_other_tags(alerting, kind):
    alerting.channel("ops")
    narrow = {
        "hook": {},
        "digest": {"group_wait": "5s"},
        "chat": {"type": "slack", "remind_every": "1m"},
        "pager": {"type": "pagerduty", "events": ["*"]},
        "head": {"escalate_after": "1m"},
    }
    for name, fields in narrow.items():
        alerting.channel(name, tags=["acme"], **fields)
    alerting.down("own", tags=["acme"])
    raise_event(alerting, kind)
    alerting.run(70)
    assert kind in alerting.heard("ops")
    for name in narrow:
        heard = repr(alerting.bodies(name))
        assert ("own is down" in heard, "rival" in heard) == (True, False), name


def test_a_failing_channel_is_reported_only_to_a_channel_without_tags(alerting, receiver):
    receiver.routes["/broken"] = Reply(410)
    alerting.channel("acme", tags=["acme"])
    alerting.channel("broken", tags=["rival"])
    alerting.channel("ops", events=["dns.changed"])
    alerting.down(tags=["rival"])
    alerting.run(5)
    assert (alerting.heard("acme"), alerting.heard("ops")) == ([], ["channel.failing"])


def test_a_channel_that_is_given_tags_hears_no_more_of_a_node_but_its_page_is_resolved(alerting):
    for tags, event in (([], notice("node.silent")), (["acme"], notice("node.back", 2))):
        alerting.channel("hook", tags=tags)
        alerting.channel("pager", "pagerduty", events=["*"], tags=tags)
        alerting.emit(event)
        alerting.run(1)
    assert alerting.heard("hook") == ["node.silent"]
    assert [body["event_action"] for body in alerting.bodies("pager")] == ["trigger", "resolve"]


def test_a_monitor_that_moves_to_another_client_ends_its_outage_under_its_old_name(alerting):
    alerting.channel("acme", tags=["acme"])
    alerting.down(tags=["acme"])
    closed = alerting.event("incident.closed", tags=["rival"], host="rival.test", detail="rival says no")
    closed.monitor.name = "rival"
    alerting.emit(closed)
    alerting.run(1)
    assert alerting.heard("acme") == [DOWN, "incident.closed"]
    assert alerting.bodies("acme")[1]["data"]["summary"].startswith("shop was")
    assert "rival" not in repr(alerting.bodies("acme"))


def test_reminders_stop_when_the_monitor_loses_the_channels_tag(alerting, deployment, shop):
    channel = {"name": "acme", "url": alerting.receiver.url("/acme"), "tags": "acme", "remind_every": "3m"}
    monitor = {"name": "shop", "url": shop.site.url()}
    shop.fail()
    deployment.apply([monitor | {"tags": "acme"}], [channel])
    alerting.run(90)
    deployment.apply([monitor | {"tags": "rival"}], [channel])
    alerting.run(240)
    assert alerting.heard("acme") == [DOWN]


@pytest.mark.parametrize("waits", [{}, {"escalate_after": "10m"}])
def test_unobserved_monitors_page_until_the_last_is_observed_again(alerting, waits):
    alerting.channel("pager", "pagerduty", **waits)
    alerting.channel("boss", "pagerduty", escalate_after="1h")
    alerting.emit(notice("monitors.unobserved"), notice("monitors.observed", 2, remaining=1))
    alerting.run(1)
    assert [body["event_action"] for body in alerting.bodies("pager")] == ["trigger"]
    alerting.emit(notice("monitors.observed", 3, remaining=0))
    alerting.run(1)
    triggered, resolved = alerting.bodies("pager")
    assert (resolved["event_action"], resolved["dedup_key"]) == ("resolve", triggered["dedup_key"])
    assert alerting.bodies("boss") == []


@pytest.mark.parametrize(
    ("fields", "heard"),
    [
        ({}, True),
        ({"type": "pagerduty"}, True),
        ({"tags": ["acme"]}, False),
        ({"events": [DOWN]}, False),
        ({"escalate_after": "5m"}, False),
    ],
)
def test_the_warning_is_given_exactly_when_no_channel_hears_that_monitoring_stopped(alerting, fields, heard):
    alerting.channel("ops", **fields)
    alerting.emit(notice("monitors.unobserved"))
    alerting.run(1)
    warning = unheard_notices_warning([alerting.stored("ops").value.route])
    assert (bool(alerting.bodies("ops")), warning is None) == (heard, heard)


def test_an_alert_does_not_name_the_other_monitors_of_its_incident(alerting):
    alerting.channel("acme", tags=["acme"])
    alerting.channel("ops")
    down = alerting.event(DOWN, tags=["acme"])
    down.incident.caused_by = CauseData(IdAndName("m2", "rival"), "i0")
    alerting.emit(down)
    alerting.run(1)
    assert (alerting.heard("acme"), "rival" in repr(alerting.bodies("acme"))) == ([DOWN], False)
    cause = {"monitor": {"id": "m2", "name": "rival"}, "incident": "i0"}
    assert alerting.bodies("ops")[0]["data"]["incident"]["caused_by"] == cause
