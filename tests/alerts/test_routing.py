import pytest

from farwatch.backends.table import Delete
from farwatch.channels.model import CHANNEL_TYPES
from farwatch.events.outbox import Event
from farwatch.fields.problems import InvalidFields

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def test_events_are_routed_by_monitor_tag_and_type(alerting):
    alerting.channel("all")
    alerting.channel("db", tags=["db"])
    alerting.channel("expiry", events=["*.expiring"])
    alerting.down("web")
    alerting.down("postgres", tags=["db", "prod"])
    alerting.down("named", channels=["db"])
    alerting.emit(alerting.event("domain.expiring", "dom", summary="dom expires in 7 days"))
    alerting.emit(Event("default", "location-x", 1, "node.silent", 1, {"summary": "Location x is silent"}))
    alerting.run(1)
    heard = {
        name: sorted(body["data"]["summary"] for body in alerting.bodies(name))
        for name in ("all", "db", "expiry")
    }
    assert heard == {
        "all": ["Location x is silent", "dom expires in 7 days", "postgres is down", "web is down"],
        "db": ["named is down", "postgres is down"],
        "expiry": ["dom expires in 7 days"],
    }


def test_a_misspelt_type_of_event_is_refused(backend):
    with pytest.raises(InvalidFields, match=r"did you mean 'monitor\.down'"):
        CHANNEL_TYPES.parse({"name": "ops", "url": "https://hooks.test", "events": "monitor.dwon"})


def test_whoever_heard_down_hears_recovered_and_no_one_else(alerting, backend):
    alerting.channel("ops")
    alerting.channel("removed")
    alerting.down()
    alerting.run(1)
    alerting.channel("ops", tags=["other"], events=["dns.changed"])
    alerting.channel("new")
    alerting.channel("good-news", events=["monitor.recovered"])
    backend.table.write(Delete(alerting.stored("removed").key))
    alerting.recover(channels=["new", "good-news"])
    alerting.run(1)
    assert [alerting.heard(name) for name in ("ops", "new", "removed", "good-news")] == [
        ["monitor.down", "monitor.recovered"],
        [],
        ["monitor.down"],
        ["monitor.recovered"],
    ]


def pages(alerting, name):
    return [(body["event_action"], body["dedup_key"]) for body in alerting.bodies(name)]


def test_pagerduty_pages_only_for_outages_and_resolves_each_under_its_key(alerting):
    alerting.channel("pager", "pagerduty")
    for kind in ("monitor.degraded", "monitor.up", "certificate.expiring", "domain.expiring"):
        alerting.emit(alerting.event(kind, summary="soon"))
    for end in ("monitor.recovered", "incident.closed"):
        alerting.down()
        alerting.emit(alerting.event(end))
    alerting.run(1)
    assert pages(alerting, "pager") == [
        (action, f"farwatch-{incident}") for incident in ("i1", "i2") for action in ("trigger", "resolve")
    ]
    assert alerting.bodies("pager")[0]["payload"]["severity"] == "critical"


def test_a_recovery_also_resolves_the_page_for_the_slowness_before_it(alerting):
    alerting.channel("pager", "pagerduty", events=["monitor.down", "monitor.degraded"])
    alerting.emit(alerting.event("monitor.degraded"))
    alerting.down()
    alerting.recover()
    alerting.run(1)
    triggered, resolved = (
        {key for done, key in pages(alerting, "pager") if done == action} for action in ("trigger", "resolve")
    )
    assert (len(triggered), resolved) == (2, triggered)
