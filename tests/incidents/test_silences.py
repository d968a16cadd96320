"""Maintenance, dependencies and flapping, through the whole pipeline."""

from datetime import UTC, datetime

import pytest

from farwatch.fields.problems import InvalidFields, validate
from farwatch.maintenance.model import MaintenanceWindow
from farwatch.maintenance.resource import WINDOW_RESOURCE
from farwatch.maintenance.windows import WINDOWS, load_windows, spans_of
from farwatch.workspaces.access import Actor
from tests.support.servers import Reply

sqlite_only = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def instant(text):
    return round(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 1000)


def plan(deployment, **fields):
    backend = deployment.backend
    before = next((window.id for window in WINDOWS.values(backend, "default")), None)
    WINDOW_RESOURCE.save(backend, Actor.system("default"), {"name": "works", **fields}, before)


def test_a_failure_that_outlasts_its_window_opens_an_incident_when_it_closes(deployment, shop):
    shop.watch(interval="24h")
    plan(deployment, start="2027-01-15 09:00", end="2027-01-15 09:03", timezone="Europe/Rome")
    shop.fail()
    deployment.run(175)
    assert shop.checks
    assert shop.heard == []
    deployment.run(10)
    assert shop.heard == ["monitor.down"]
    assert deployment.incidents()[0].opened_ms >= instant("2027-01-15 08:03")


@sqlite_only
def test_a_failure_inside_a_window_tells_no_one(deployment, shop):
    shop.watch(tags=["web"])
    plan(deployment, at="8:00", duration="150s", tags=["web"])
    shop.fail()
    deployment.run(140)
    shop.recover()  # After the window's last check.
    deployment.run(200)
    assert shop.heard == []


@sqlite_only
@pytest.mark.parametrize("opens", ["2027-01-20 03:00", "2027-07-20 02:00"])
def test_a_daily_window_holds_back_alerts_at_its_local_time_in_winter_and_summer(deployment, shop, opens):
    shop.watch()
    plan(deployment, at="04:00", duration="30m", timezone="Europe/Rome")
    deployment.run(130)
    deployment.restart_at(instant(opens) + 24 * 60_000)
    shop.fail()
    deployment.run(350)
    assert "monitor.down" not in shop.heard
    deployment.run(75)
    assert [incident.opened_ms for incident in deployment.incidents()] == [instant(opens) + 30 * 60_000]


@sqlite_only
def test_a_window_covers_only_its_own_monitors(deployment, shop):
    shop.watch()
    plan(deployment, at="08:00", duration="1h", tags=["db"])
    shop.fail()
    deployment.run(30)
    assert shop.heard == ["monitor.down"]


@sqlite_only
def test_a_recovery_inside_a_window_is_announced_once(deployment, shop):
    shop.watch()
    shop.fail()
    deployment.run(30)
    plan(deployment, at="08:01", duration="3m", monitors=["shop"])
    deployment.run(60)
    shop.recover()
    deployment.run(300)
    assert shop.heard == ["monitor.down", "monitor.recovered"]


@sqlite_only
def test_a_daily_window_keeps_its_local_time_and_an_edit_leaves_the_past_alone(deployment, shop):
    def spans(day):
        start_ms = instant(day)
        windows = load_windows(deployment.backend, "default")
        found = spans_of(windows, deployment.monitor("shop"), start_ms, start_ms + 86_400_000)
        return [((opens - start_ms) / 3_600_000, (closes - start_ms) / 3_600_000) for opens, closes in found]

    shop.watch()
    plan(deployment, at="04:00", duration="30m", timezone="europe/rome")
    assert [spans(day) for day in ("2027-01-10", "2027-01-20", "2027-07-20")] == [[], [(3, 3.5)], [(2, 2.5)]]
    deployment.clock.ms = instant("2027-02-01")
    plan(deployment, at="06:00", duration="1h", days=["Tuesday"])
    assert [spans(day) for day in ("2027-01-20", "2027-07-20", "2027-07-21")] == [[(3, 3.5)], [(6, 7)], []]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"at": "04:00"}, "give a duration"),
        ({"at": "25:00", "duration": "1h"}, "time of day"),
        ({"start": "2027-03-02", "end": "2027-03-01"}, "after start"),
        ({"start": "03/04/2027", "duration": "1h"}, "ambiguous"),
        ({"cron": "0 4 31 2 *", "duration": "1h"}, "cron"),
        ({"at": "04:00", "duration": "1h", "timezone": "Rome"}, "not a time zone"),
    ],
)
def test_a_window_that_does_not_say_when_is_refused(fields, cause):
    with pytest.raises(InvalidFields, match=cause):
        validate(MaintenanceWindow, {"name": "works", **fields})


def test_a_dependant_is_silent_while_its_dependency_is_down_and_alerts_if_it_stays_down(
    deployment, site, receiver
):
    monitors = [
        {"name": "app", "url": site.url("/app"), "depends_on": ["db"]},
        {"name": "db", "url": site.url("/db"), "interval": "2m"},
    ]
    deployment.apply(monitors, [{"name": "ops", "url": receiver.url()}])
    deployment.run(30)
    site.default = Reply(500)
    deployment.run(60)  # Only the dependant is due.
    site.routes["/db"] = Reply(200)
    deployment.run(150)
    heard = [
        (request.json()["type"], request.json()["data"]["monitor"]["name"]) for request in receiver.requests
    ]
    assert heard == [("monitor.down", "db"), ("monitor.recovered", "db"), ("monitor.down", "app")]


@sqlite_only
def test_a_flapping_monitor_stays_in_one_incident_until_it_has_calmed_down(deployment, shop):
    shop.watch()
    deployment.run(30)
    for _ in range(10):
        shop.fail()
        deployment.run(60)
        shop.recover()
        deployment.run(60)
    well_since_ms = deployment.clock.now_ms() - 50_000
    assert shop.heard == ["monitor.down", "monitor.recovered"] * 2 + ["monitor.down"]
    deployment.run(660)
    assert shop.heard == ["monitor.down", "monitor.recovered"] * 3
    flapping = deployment.incidents()[0]
    assert flapping.flapping
    assert abs(flapping.closed_ms - well_since_ms) < 5000
