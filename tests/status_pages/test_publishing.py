"""When files are written, and what they show."""

from collections import Counter
from datetime import UTC, datetime
from xml.etree import ElementTree

import boto3
import pytest

from farwatch.backends.errors import BackendError
from farwatch.backends.queues import ALERTS, PAGES
from farwatch.events.outbox import Event
from farwatch.fields.times import HOUR_MS, MINUTE_MS
from farwatch.history.ledger import TimeSpent
from farwatch.status_pages import publish as publishing
from farwatch.status_pages.past import DayBar
from farwatch.status_pages.schedule import GATHER_MS, LEASE_MS, Publish, on_change
from farwatch.status_pages.wording import percent
from tests.support.backends import NAMES
from tests.support.status_pages import Acme, lived_in, refuse_puts

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
ATOM = "{http://www.w3.org/2005/Atom}"


def until(deployment, condition):
    for _ in range(200):
        if condition():
            return
        deployment.run(1)
    raise AssertionError("it never happened")


def feed_titles(acme):
    feed = ElementTree.fromstring(acme.get("feed.atom").content)
    return [entry.findtext(f"{ATOM}title") for entry in feed.iter(f"{ATOM}entry")]


def monitor_api(deployment, name="shop"):
    return f"/api/v1/monitors/{deployment.monitor(name).id}"


def test_an_outage_and_its_end_are_published_within_seconds(acme, shop, deployment):
    assert acme.states == {"Store": "up"}
    shop.fail()
    until(deployment, deployment.incidents)
    acme.settle()
    assert acme.states == {"Store": "down"}
    assert "All systems are down" in acme.get().text
    assert "down" in acme.get("badges/store.svg").text
    assert feed_titles(acme) == ["Store is down"]
    shop.recover()
    until(deployment, lambda: deployment.incidents()[0].closed_ms)
    acme.settle()
    assert acme.states == {"Store": "up"}
    assert acme.json["components"][0]["days"][-1]["status"] == "partial"
    assert feed_titles(acme) == ["Store was down"]


@pytest.mark.parametrize("backend", ["aws"], indirect=True)
def test_the_bucket_holds_each_file_with_the_headers_that_serve_sends(acme):
    for key in acme.files():
        stored, served = (
            boto3.client("s3").head_object(Bucket=NAMES.bucket, Key=key),
            acme.visitor.get(f"/{key}"),
        )
        assert stored["ContentType"] == served.headers["content-type"]
        assert stored["CacheControl"] == served.headers["cache-control"] == "public, max-age=5"
    assert len(acme.files()) == 9


@on_sqlite
def test_no_file_shows_what_the_owner_did_not_publish(shop, deployment):
    fields = {"name": "db-internal", "url": shop.site.url("/?key=hunter2"), "tags": ["hush"]}
    window = {"name": "replace leaking disk", "at": "04:00", "duration": "1h"}
    deployment.apply([{**fields, "headers": {"X-Key": "sesame"}}], maintenance=[window])
    acme = Acme(deployment, [{"monitor": "db-internal", "name": "Store"}])
    shop.fail()
    until(deployment, lambda: acme.states == {"Store": "down"})
    monitor, incident = deployment.monitor("db-internal"), deployment.incidents()[0]
    everything = repr(acme.files())
    assert len(acme.json["maintenance"]) == 1
    private = [
        "db-internal",
        "127.0.0.1",
        "hunter2",
        "hush",
        "sesame",
        "leaking",
        "eu-central",
        incident.detail,
    ]
    assert [text for text in [*private, monitor.id] if text in everything] == []
    acme.change(show_maintenance_names=True)
    acme.settle()
    assert "replace leaking disk" in acme.get().text


@on_sqlite
def test_a_storm_of_events_is_one_publication(acme, backend, deployment, puts):
    acme.write("Everything is slow")
    for number in range(500):
        on_change(backend, Event("default", str(number), 1, "monitors.observed", 0, {"summary": ""}))
    assert backend.queues.depth(PAGES).delayed == 1
    acme.settle()
    assert puts.count("index.html") == 1


@on_sqlite
def test_monitors_that_fail_together_share_their_publications(shop, deployment, puts):
    names = [f"site {number}" for number in range(30)]
    deployment.apply([{"name": name, "url": shop.site.url(), "failure_threshold": 1} for name in names])
    acme = Acme(deployment, [{"monitor": name, "name": name} for name in names])
    puts.clear()
    shop.fail()
    until(deployment, lambda: len(deployment.incidents()) == len(names))
    acme.settle()
    assert set(acme.states.values()) == {"down"}
    assert puts.count("index.html") <= 3
    assert feed_titles(acme) == ["site 0, site 1, site 2 and 27 more are down"]


@on_sqlite
def test_an_idle_page_that_is_not_green_rewrites_two_files_every_five_minutes(
    acme, backend, deployment, puts
):
    acme.write("Payments are slow", components=["Store"], impact="degraded")
    deployment.run(6 * 60)
    puts.clear()
    on_change(
        backend,
        Event("default", "a monitor that is not on the page", 1, "monitors.observed", 0, {"summary": ""}),
    )
    acme.settle()
    assert puts == []
    deployment.run(10 * 60)
    assert Counter(puts) == {"index.html": 2, "status.json": 2}


@on_sqlite
def test_a_second_run_waits_for_the_first_and_then_shows_what_is_newer(acme, backend, clock, monkeypatch):
    render = publishing.render

    def overtaken(*arguments):
        monkeypatch.setattr(publishing, "render", render)
        acme.change(name="Newer")
        clock.advance(1)
        with pytest.raises(BackendError, match="another run"):
            publishing.publish(backend, Publish("acme", clock.now_ms()))
        return render(*arguments)

    monkeypatch.setattr(publishing, "render", overtaken)
    acme.change(name="Older")
    acme.deployment.run(10)
    assert acme.json["name"] == "Newer"


@on_sqlite
def test_a_run_that_stalls_past_its_lease_writes_nothing(acme, backend, clock, monkeypatch):
    render = publishing.render

    def stalled(*arguments):
        monkeypatch.setattr(publishing, "render", render)
        clock.advance(LEASE_MS / 1000)
        acme.change(name="Newer")
        publishing.publish(backend, Publish("acme", clock.now_ms()))
        return render(*arguments)

    monkeypatch.setattr(publishing, "render", stalled)
    acme.change(name="Older")
    with pytest.raises(BackendError, match="outlasted"):
        publishing.publish(backend, Publish("acme", clock.now_ms()))
    assert acme.json["name"] == "Newer"


@on_sqlite
def test_files_left_by_a_failed_run_are_mended_even_if_the_change_is_undone(
    acme, backend, clock, monkeypatch
):
    with monkeypatch.context() as patch:
        refuse_puts(patch, backend, "*index.html")
        acme.change(name="Mistake")
        with pytest.raises(BackendError):
            publishing.publish(backend, Publish("acme", clock.now_ms()))
    assert "Mistake" in acme.get("badge.svg").text
    acme.change(name="Acme")
    acme.settle()
    assert "Mistake" not in repr(acme.files())


@on_sqlite
def test_a_page_that_keeps_failing_is_tried_no_more_often_as_time_passes(
    acme, backend, deployment, monkeypatch, caplog
):
    with monkeypatch.context() as patch:
        refuse_puts(patch, backend, "*index.html")
        acme.change(name="Renamed")
        failures = []
        for _ in range(6):
            caplog.clear()
            for _ in range(12):  # As under `serve`.
                deployment.tick()
                deployment.run(5)
            failures.append(caplog.text.count("will be retried"))
        assert 0 < max(failures) <= 40, failures  # About three for each sweep.
    deployment.run(70)
    assert acme.json["name"] == "Renamed"


@on_sqlite
def test_an_edit_whose_message_is_lost_is_published_by_the_sweeper(acme, backend, deployment):
    acme.change(name="Renamed")
    backend.queues.delete(ALERTS, [message.receipt for message in backend.queues.receive(ALERTS)])
    deployment.run(70)
    assert acme.json["name"] == "Renamed"


@on_sqlite
def test_maintenance_shows_before_it_opens_and_opens_and_closes_on_time(acme, shop, deployment, clock):
    start = datetime.fromtimestamp(clock.now_ms() // 1000 + 100, UTC)
    window = {"name": "upgrade", "start": start.isoformat(), "duration": "2m"}
    acme.owner.post("/api/v1/maintenance", json=window).raise_for_status()
    acme.settle()
    assert [(work["active"], work["components"]) for work in acme.json["maintenance"]] == [(False, ["Store"])]
    assert acme.states == {"Store": "up"}
    deployment.run(97)
    shop.fail()
    assert acme.states == {"Store": "maintenance"}
    deployment.run(60)
    assert acme.states == {"Store": "maintenance"}
    shop.recover()
    deployment.run(60)
    assert acme.json["maintenance"] == []
    assert acme.states == {"Store": "up"}


@on_sqlite
def test_a_monitor_silenced_by_its_dependency_is_not_shown_as_operational(shop, deployment):
    url = shop.site.url()
    deployment.apply([{"name": "db", "url": url}, {"name": "shop", "url": url, "depends_on": ["db"]}])
    acme = Acme(deployment, [{"monitor": "shop", "name": "Store"}])
    shop.fail()
    deployment.run(75)
    assert acme.states == {"Store": "affected"}


@on_sqlite
def test_a_monitor_that_no_one_observes_is_not_shown_as_operational(acme, backend, deployment):
    deployment.dead_regions = set(backend.regions)
    deployment.run(16 * 60)
    assert acme.states == {"Store": "unknown"}
    assert "There is no recent data" in acme.get().text


@on_sqlite
def test_a_component_follows_its_monitor_through_a_pause_a_rename_and_a_deletion(acme, deployment):
    monitor = monitor_api(deployment)
    for action, state in (("pause", "paused"), ("resume", "up")):
        acme.owner.post(f"{monitor}/{action}").raise_for_status()
        acme.settle()
        assert acme.states == {"Store": state}
    acme.owner.patch(monitor, json={"name": "renamed"}).raise_for_status()
    assert acme.owner.get(acme.api).json()["components"][0]["monitor"] == "renamed"
    acme.owner.delete(monitor).raise_for_status()
    acme.settle()
    assert (acme.states, acme.json["status"]) == ({}, "unknown")
    assert acme.get("badges/store.svg").status_code == 404
    acme.owner.post(f"{monitor}/restore").raise_for_status()
    acme.settle()
    assert list(acme.states) == ["Store"]


@on_sqlite
def test_three_months_show_as_bars_and_incidents(deployment, site):
    shown = lived_in(deployment, site).json
    bars = {each["name"]: Counter(day["status"] for day in each["days"]) for each in shown["components"]}
    assert bars["Checkout"] == {"up": 89, "down": 1}
    assert bars["Search"] == {"up": 88, "partial": 1, "maintenance": 1}
    assert bars["Webhooks"] == {"up": 87, "unknown": 3}
    assert [incident["title"] for incident in shown["incidents"]] == [
        "Webhooks are delayed",
        "Website was down",
        "Search was down",
        "Card payments are failing",
        "Checkout and Public API were down",
    ]


@pytest.mark.parametrize(
    ("accounts", "state"),
    [
        (TimeSpent(), "unknown"),
        (TimeSpent(unobserved_ms=24 * HOUR_MS), "unknown"),
        (TimeSpent(up_ms=HOUR_MS, unobserved_ms=23 * HOUR_MS), "unknown"),
        (TimeSpent(up_ms=HOUR_MS, paused_ms=23 * HOUR_MS), "unknown"),
        (TimeSpent(down_ms=1, unobserved_ms=23 * HOUR_MS), "partial"),
        (TimeSpent(up_ms=23 * HOUR_MS, down_ms=30 * MINUTE_MS), "down"),
        (TimeSpent(up_ms=23 * HOUR_MS, maintenance_ms=HOUR_MS), "maintenance"),
        (TimeSpent(up_ms=23 * HOUR_MS, maintenance_ms=10 * MINUTE_MS), "up"),
    ],
)
def test_a_day_is_green_only_if_it_was_mostly_watched_and_never_down(accounts, state):
    assert DayBar(0, accounts).state == state


def test_uptime_is_never_rounded_up():
    assert list(map(percent, (100.0, 99.9999, 99.29, 0.0, None))) == [
        "100%",
        "99.99%",
        "99.29%",
        "0.00%",
        "no data",
    ]


@on_sqlite
def test_a_page_keeps_up_after_the_clock_is_set_back(acme, shop, deployment):
    deployment.step_clock(-3600)
    shop.fail()
    until(deployment, deployment.incidents)
    acme.settle()
    assert acme.states == {"Store": "down"}


@on_sqlite
@pytest.mark.parametrize("into_period_ms", range(0, GATHER_MS, 500))
def test_a_request_is_not_dropped_by_a_publisher_whose_clock_is_two_seconds_ahead(
    acme, backend, clock, monkeypatch, into_period_ms
):
    clock.advance(10 + (into_period_ms - clock.now_ms() % GATHER_MS) / 1000)
    with monkeypatch.context() as patch:
        ahead_ms = clock.now_ms() + 2000
        patch.setattr(clock, "now_ms", lambda: ahead_ms)
        publishing.publish(backend, Publish("acme", ahead_ms))
    acme.change(name="Newer")
    acme.settle()
    assert acme.json["name"] == "Newer"
