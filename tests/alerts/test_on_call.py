from unittest.mock import Mock

import pytest

from farwatch.alerts import follow_ups
from farwatch.alerts.upkeep import purge_monitor, purge_workspace
from farwatch.events.outbox import BUCKETS
from farwatch.fields.times import format_time
from farwatch.monitors.dispatch import check_now
from farwatch.store.ownership import delete_owned
from farwatch.workspaces.people import MEMBERS
from tests.support.alerts import numbered
from tests.support.api import client

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def start_outage(alerting, shop):
    alerting.deployment.apply(
        [{"name": "shop", "url": shop.site.url(), "interval": "5m", "failure_threshold": 1}]
    )
    shop.fail()
    alerting.run(10)
    return f"/api/v1/incidents/{alerting.deployment.incidents()[0].id}"


def test_an_outage_is_repeated_and_escalated_until_it_is_acknowledged(alerting, shop):
    alerting.channel("ops", remind_every="1m")
    alerting.channel("pager", "pagerduty", escalate_after="90s")
    alerting.channel("boss", escalate_after="3m")
    incident, api = start_outage(alerting, shop), client(alerting.backend, "member")
    alerting.run(70)
    assert (alerting.heard("ops"), alerting.bodies("pager")) == (["monitor.down", "incident.reminder"], [])
    alerting.run(20)
    assert api.post(f"{incident}/acknowledge").json()["acknowledged_by"] == api.actor.name
    assert (
        client(alerting.backend).post(f"{incident}/acknowledge").json()["acknowledged_by"] == api.actor.name
    )
    alerting.run(100)
    shop.recover()
    check_now(alerting.backend, alerting.deployment.monitor("shop"))
    alerting.run(10)
    assert alerting.heard("ops")[2:] == ["incident.acknowledged", "monitor.recovered"]
    pages = alerting.bodies("pager")
    assert [page["event_action"] for page in pages] == ["trigger", "acknowledge", "resolve"]
    assert len({page["dedup_key"] for page in pages}) == 1
    assert alerting.heard("boss") == []


@on_sqlite
def test_an_escalation_hours_away_goes_on_time_and_a_short_outage_has_none(alerting):
    alerting.channel("boss", escalate_after="1h")
    alerting.down("long", "short")
    alerting.run(100)
    alerting.recover("short")
    alerting.run(3499)
    assert alerting.heard("boss") == []
    alerting.run(1)
    [body] = alerting.bodies("boss")
    assert (numbered(body["id"]), body["data"]["escalated"]) == ("evt_long_1", True)


@on_sqlite
def test_the_sweeper_rings_a_timer_whose_message_was_lost(alerting, deployment):
    alerting.channel("ops", remind_every="1m")

    def lose_timers(queue, messages):
        lost = [one for one in messages if "follow-up" in one.body]
        deployment.backend.queues.delete(queue, [one.receipt for one in lost])
        return [[one] for one in messages if one not in lost]

    deployment.meddle = lose_timers
    alerting.down()
    alerting.run(90)
    assert alerting.heard("ops") == ["monitor.down"]
    deployment.meddle = lambda queue, messages: [messages]
    alerting.run(60)
    assert alerting.heard("ops") == ["monitor.down", "incident.reminder"]


@on_sqlite
def test_maintenance_holds_an_escalation_until_it_ends(alerting, shop, clock):
    alerting.channel("boss", escalate_after="1m")
    start_outage(alerting, shop)
    window = {"name": "repair", "start": format_time(clock.now_ms()), "duration": "3m"}
    assert client(alerting.backend).post("/api/v1/maintenance", json=window).status_code == 201
    alerting.run(170)
    assert alerting.heard("boss") == []
    alerting.run(15)
    assert alerting.heard("boss") == ["monitor.down"]


@on_sqlite
def test_a_closed_incident_takes_notes_but_no_acknowledgement(alerting, shop):
    incident, api = start_outage(alerting, shop), client(alerting.backend)
    shop.recover()
    alerting.run(620)
    assert api.post(f"{incident}/acknowledge").status_code == 409
    assert api.get(f"{incident}/acknowledgement").json()["acknowledged_by"] is None
    assert api.post(f"{incident}/notes", json={"text": "a full disk"}).status_code == 201


@on_sqlite
def test_notes_keep_their_order_and_outlive_their_author(alerting, shop, backend):
    incident = start_outage(alerting, shop)
    author, colleague, owner = client(backend, "member"), client(backend, "member"), client(backend)
    first, _ = (author.post(f"{incident}/notes", json={"text": text}).json() for text in ("looking", "fixed"))
    backend.table.write(MEMBERS.delete("default", author.person.id))
    notes = colleague.get(f"{incident}/notes").json()["items"]
    assert [(note["text"], note["author"]) for note in notes] == [
        ("looking", author.actor.name),
        ("fixed", author.actor.name),
    ]
    assert [api.delete(f"{incident}/notes/{first['id']}").status_code for api in (colleague, owner)] == [
        403,
        204,
    ]


@on_sqlite
def test_purges_leave_nothing(alerting, shop, backend, deployment):
    alerting.channel("chat", "slack", remind_every="1h", group_wait="10m")
    api = client(backend)
    api.post(f"{start_outage(alerting, shop)}/notes", json={"text": "looking"})
    api.post("/api/v1/channels/chat/test")

    def left():
        partitions = [f"{kind}#default" for kind in ("threads", "on-call", "channels", "outlets", "attempts")]
        partitions += [f"{kind}#{bucket}" for kind in ("inbox", "timers") for bucket in range(BUCKETS)]
        return {
            partition.partition("#")[0] for partition in partitions if list(backend.table.query(partition))
        }

    assert len(left()) == 7
    monitor = deployment.monitor("shop")
    assert purge_monitor(backend, monitor)
    assert delete_owned(
        backend, "monitor", {"workspace": "default", "shard": monitor.shard, "monitor": monitor.id}
    )
    assert left() == {"channels", "outlets", "attempts", "inbox"}
    assert purge_workspace(backend, "default")
    assert delete_owned(backend, "workspace", {"workspace": "default"})
    assert left() == set()


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_a_flapping_monitor_is_not_repeated_or_escalated_while_it_is_well(alerting, shop, deployment):
    deployment.apply([{"name": "shop", "url": shop.site.url(), "interval": "30s"}], [])
    alerting.channel("ops", remind_every="2m")
    alerting.channel("head", escalate_after="3m")
    alerting.run(120)
    for _ in range(3):
        shop.fail()
        alerting.run(45)
        shop.recover()
        alerting.run(45)
    alerting.run(300)
    flaps = ["monitor.down", "monitor.recovered"] * 2 + ["monitor.down"]
    assert (alerting.heard("ops"), alerting.heard("head")) == (flaps, [])
    shop.fail()
    alerting.run(105)
    assert (alerting.heard("ops")[5:], alerting.heard("head")) == (["incident.reminder"], ["monitor.down"])


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_timers_that_ring_together_read_the_maintenance_windows_once(alerting, deployment, shop, monkeypatch):
    names = [f"site {number}" for number in range(5)]
    deployment.apply([{"name": name, "url": shop.site.url()} for name in names], [])
    alerting.channel("ops", remind_every="1m")
    alerting.down(*(deployment.monitor(name).id for name in names))
    monkeypatch.setattr(follow_ups, "WINDOWS", windows := Mock(wraps=follow_ups.WINDOWS))
    alerting.run(70)
    assert (alerting.heard("ops").count("incident.reminder"), windows.values.call_count) == (5, 1)
