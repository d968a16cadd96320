"""A monitor is up only on a recent pass of its own, and everything that shows its status agrees."""

import pytest

from farwatch.backends.queues import RECHECKS, WORK
from farwatch.intake.accept import accept
from farwatch.locations.directory import load_directory
from farwatch.locations.enrolment import set_active
from farwatch.locations.health import NodeReport, note_batch
from farwatch.monitors.dispatch import dispatch
from farwatch.monitors.recorded import load_recorded
from farwatch.monitors.watch import WATCHED
from farwatch.results.batch import Batch, Result
from farwatch.results.outcome import Outcome
from farwatch.workspaces.access import Actor
from tests.support.dns import SERVFAIL
from tests.support.monitors import MONITORS, command_line, sqlite_only
from tests.support.nodes import OPERATOR
from tests.support.released_monitors import as_released
from tests.support.servers import Reply
from tests.support.status_pages import Acme

VIRGINIA, FRANKFURT = "us-east-1", "eu-central-1"


def hand_in(deployment, name, status, interval_s=0, **fields):
    monitor, now_ms = deployment.monitor(name), deployment.clock.now_ms()
    outcome = Outcome(status, now_ms, **fields)
    result = Result(monitor.id, "default", 0, monitor.revision, now_ms, outcome, interval_s=interval_s)
    accept(deployment.backend, Batch(1, VIRGINIA, VIRGINIA, [result]))
    deployment.run(0.01)


def test_a_monitor_whose_checks_are_unknown_is_unknown_while_its_neighbour_passes(
    deployment, site, dns, reader, monkeypatch, capsys
):
    dns.default = SERVFAIL
    deployment.apply(
        [{"name": "named", "url": site.url(host="shop.test")}, {"name": "plain", "url": site.url()}]
    )
    acme = Acme(deployment, [{"monitor": "named", "name": "named"}, {"monitor": "plain", "name": "plain"}])
    deployment.run(70)
    assert reader.statuses() == acme.states == {"named": "unknown", "plain": "up"}
    assert reader.reason("named").startswith("Farwatch cannot check it: ")
    assert "shop.test" in reader.reason("named")
    assert "Farwatch cannot check it" in reader.page(f"/monitors/{deployment.monitor('named').id}")
    assert "Farwatch cannot check it" in command_line(reader.api, monkeypatch, capsys)("status")[1]
    dns.default = {"A": ["127.0.0.1"]}
    deployment.run(65)
    assert reader.statuses() == acme.states == {"named": "up", "plain": "up"}
    assert WATCHED.values(deployment.backend, 0) == []


@sqlite_only
def test_the_reason_for_unknown_follows_its_cause(deployment, site, reader):
    deployment.apply([{"name": "shop", "url": site.url(), "locations": [VIRGINIA]}])
    deployment.run(5)
    for error, detail in (("stalled", "this machine stalled"), ("dns_failure", "the resolver is dead")):
        hand_in(deployment, "shop", "unknown", error=error, detail=detail)
        assert reader.reason("shop") == f"Farwatch cannot check it: {detail}."


@sqlite_only
@pytest.mark.parametrize("change", ["new", "retargeted", "resumed"])
def test_a_saved_monitor_is_pending_until_a_check_of_its_own_passes(deployment, site, reader, change):
    other, shop = {"name": "other", "url": site.url()}, {"name": "shop", "url": site.url()}
    deployment.apply([other] if change == "new" else [other, shop])
    deployment.run(30)
    deployment.held = {WORK}
    if change == "resumed":
        for paused in (True, False):
            reader.api.patch(f"{MONITORS}/{deployment.monitor('shop').id}", json={"paused": paused})
    else:
        deployment.apply([other, {**shop, "url": site.url("/new")}])
    deployment.run(1)
    hand_in(deployment, "other", "up")
    assert reader.statuses() == {"other": "up", "shop": "pending"}
    hand_in(deployment, "shop", "down", error="timeout", detail="no answer")
    assert reader.statuses()["shop"] == "pending"
    assert reader.reason("shop") == "A failed check is being confirmed: no answer."
    deployment.release()
    deployment.run(65)
    assert reader.statuses() == {"other": "up", "shop": "up"}
    assert WATCHED.values(deployment.backend, 0) == []


@sqlite_only
@pytest.mark.parametrize(
    ("fields", "blind"),
    [
        ({"detail": "the registry answered 500"}, False),
        ({"blind": True}, True),
        ({"detail": "this location is blind"}, True),
    ],
)
def test_a_location_is_blind_only_by_its_self_test_and_no_other_monitor_changes(
    deployment, site, reader, fields, blind
):
    deployment.apply([{"name": name, "url": site.url(), "locations": [VIRGINIA]} for name in ("odd", "well")])
    deployment.run(10)
    hand_in(deployment, "odd", "unknown", **fields)
    assert reader.statuses() == {"odd": "unknown", "well": "up"}
    assert load_directory(deployment.backend).health[VIRGINIA].blind == blind


@sqlite_only
def test_checks_that_stop_while_their_location_does_other_work_turn_unknown(deployment, site, reader):
    here = {"url": site.url(), "locations": [VIRGINIA]}
    deployment.apply([{"name": "lost", "interval": "10s", **here}, {"name": "kept", **here}])
    acme = Acme(deployment, [{"monitor": "lost", "name": "lost"}])
    deployment.run(30)
    deployment.meddle = lambda queue, messages: [] if queue == WORK else [messages]
    kept = deployment.monitor("kept")
    for expected in ("up", "unknown", "unknown"):  # Two intervals and 90 s end in the second minute.
        deployment.run(60)
        assert reader.statuses()["lost"] == expected
        now_ms = deployment.clock.now_ms()
        result = Result(kept.id, "default", 0, 1, now_ms, Outcome("up", now_ms), interval_s=60)
        accept(deployment.backend, Batch(1, VIRGINIA, VIRGINIA, [result]))
    assert reader.statuses() == {"lost": "unknown", "kept": "up"}
    assert acme.states == {"lost": "unknown"}


@sqlite_only
def test_other_work_at_a_location_that_has_not_had_its_turn_keeps_no_monitor_up(deployment, site, reader):
    rotating = {"url": site.url(), "interval": "10m", "spread": "rotate"}
    deployment.apply([{"name": "lost", "locations": [VIRGINIA, FRANKFURT], **rotating}])
    deployment.run(1)
    assert (reader.statuses(), len(site.requests)) == ({"lost": "up"}, 1)
    deployment.clock.advance(22 * 60)
    for name in (VIRGINIA, FRANKFURT):
        note_batch(deployment.backend, NodeReport(name, name, deployment.clock.now_ms()))
    assert reader.statuses() == {"lost": "unknown"}


@sqlite_only
def test_a_failure_does_not_turn_an_unknown_monitor_up(deployment, site, reader):
    deployment.apply([{"name": "shop", "url": site.url(), "locations": [VIRGINIA]}])
    deployment.run(5)
    deployment.held = {WORK, RECHECKS}
    hand_in(deployment, "shop", "unknown", error="stalled")
    for _ in range(2):
        hand_in(deployment, "shop", "down", error="timeout", detail="no answer")
        assert reader.statuses() == {"shop": "pending"}
        assert reader.reason("shop") == "A failed check is being confirmed: no answer."
    hand_in(deployment, "shop", "up")
    hand_in(deployment, "shop", "down", error="timeout")
    assert reader.statuses() == {"shop": "up"}


def test_when_checks_resume_each_monitor_is_up_only_on_a_pass_of_its_own(deployment, site, reader):
    names = "passes", "fails", "waits"
    deployment.apply([{"name": name, "url": site.url(), "locations": [VIRGINIA]} for name in names])
    acme = Acme(deployment, [{"monitor": name, "name": name} for name in names])
    deployment.run(70)
    deployment.held = {WORK, RECHECKS}
    deployment.run(600)
    assert set(reader.statuses().values()) == {"unknown"}
    hand_in(deployment, "fails", "down", interval_s=60, error="timeout", detail="no answer")
    hand_in(deployment, "passes", "up", interval_s=60)
    assert reader.statuses() == {"passes": "up", "fails": "pending", "waits": "pending"}
    assert reader.reason("fails") == "A failed check is being confirmed: no answer."
    assert reader.reason("waits") == "Its locations are at work, and no check of its own has passed yet."
    deployment.run(65)
    assert acme.states == {"passes": "up", "fails": "unknown", "waits": "unknown"}
    deployment.release()
    deployment.run(130)
    assert reader.statuses() == acme.states == dict.fromkeys(names, "up")


@pytest.mark.parametrize("dead", [False, True])
def test_a_location_that_is_added_vouches_for_nothing_until_its_check_passes(deployment, site, reader, dead):
    other = {"name": "other", "url": site.url(), "locations": [VIRGINIA]}
    deployment.apply([other, {"name": "shop", "url": site.url(), "locations": [FRANKFURT]}])
    deployment.run(5)
    deployment.dead_regions = {FRANKFURT} if dead else set()
    deployment.run(300)
    deployment.held = {WORK, RECHECKS}
    deployment.apply([other, {"name": "shop", "url": site.url(), "locations": [FRANKFURT, VIRGINIA]}])
    assert reader.statuses() == {"other": "up", "shop": "pending" if dead else "up"}
    hand_in(deployment, "shop", "down", error="timeout")
    assert reader.statuses()["shop"] == ("pending" if dead else "up")
    hand_in(deployment, "shop", "up")
    assert reader.statuses()["shop"] == "up"


@sqlite_only
def test_a_monitor_that_is_deleted_before_it_passes_leaves_nothing_behind(deployment, site, reader):
    deployment.held = {WORK}
    deployment.apply([{"name": "shop", "url": site.url(), "locations": [VIRGINIA]}])
    monitor = deployment.monitor("shop").id
    assert load_recorded(deployment.backend, [(0, VIRGINIA)]).unproven(0, VIRGINIA, 60).joined == {monitor}
    reader.api.delete(f"{MONITORS}/{monitor}").raise_for_status()
    assert not load_recorded(deployment.backend, [(0, VIRGINIA)]).unproven(0, VIRGINIA, 60).joined


@sqlite_only
def test_a_monitor_whose_locations_take_turns_is_up_throughout(deployment, site, reader):
    deployment.apply([{"name": "shop", "url": site.url(), "interval": "5m", "spread": "rotate"}])
    for _ in range(45):
        deployment.run(60)
        assert reader.statuses() == {"shop": "up"}


@sqlite_only
def test_a_down_monitor_says_when_nothing_checks_it(deployment, shop, reader):
    shop.watch(locations=[VIRGINIA])
    shop.fail()
    deployment.run(90)
    assert "Nothing" not in reader.reason("shop")
    deployment.dead_regions = {VIRGINIA}
    deployment.run(400)
    assert reader.statuses() == {"shop": "down"}
    assert reader.reason("shop").endswith(
        f"Nothing has come from {VIRGINIA} lately, so that may have changed."
    )


@sqlite_only
def test_failures_that_are_never_confirmed_do_not_stay_green(deployment, shop, reader):
    shop.watch(failure_threshold=10, retry_after="10m")
    deployment.run(30)
    shop.fail()
    deployment.run(200)
    assert (reader.statuses(), shop.heard) == ({"shop": "pending"}, [])
    assert "503" in reader.reason("shop")


@sqlite_only
def test_a_status_page_has_no_data_as_soon_as_the_only_node_is_silent(fleet, deployment, shop, reader):
    office = fleet.add("office")
    shop.watch(locations=["office"])
    fleet.run(20, step_s=5)
    acme = Acme(deployment, [{"monitor": "shop", "name": "shop"}])
    fleet.run(20, step_s=5)
    office.running = False
    deployment.run(100)
    assert acme.states == {"shop": "up"}
    for _ in range(60):
        deployment.run(1)
        if reader.monitors()["shop"]["status"] != "up":
            break
    deployment.run(1)
    assert reader.statuses() == acme.states == {"shop": "unknown"}
    assert "office" in reader.reason("shop")
    office.running = True
    fleet.run(130, step_s=10)
    assert reader.statuses() == acme.states == {"shop": "up"}


@sqlite_only
@pytest.mark.parametrize("owner", ["default", None])
def test_a_status_page_follows_a_node_that_is_switched_off(fleet, deployment, shop, reader, owner):
    fleet.add("office", owner)
    shop.watch(locations=["office"])
    fleet.run(20, step_s=5)
    acme = Acme(deployment, [{"monitor": "shop", "name": "shop"}])
    fleet.run(20, step_s=5)
    set_active(deployment.backend, Actor.system(owner) if owner else OPERATOR, "office", active=False)
    deployment.run(5)
    assert reader.statuses() == acme.states == {"shop": "unknown"}


@sqlite_only
def test_monitors_that_the_first_release_stored_come_out_right(deployment, site, dns, reader):
    dns.default, daily = SERVFAIL, {"interval": "24h"}
    deployment.apply(
        [
            {"name": "never seen", "url": site.url(host="shop.test"), **daily},
            {"name": "well", "url": site.url(), **daily},
        ]
    )
    deployment.run(10)
    as_released(deployment, "never seen")
    as_released(deployment, "well")
    deployment.compact()
    assert reader.statuses() == {"never seen": "unknown", "well": "up"}
    assert [each.monitor for each in WATCHED.values(deployment.backend, 0)] == [
        deployment.monitor("never seen").id
    ]


@sqlite_only
def test_a_failure_in_maintenance_is_down_and_silenced_until_it_passes(deployment, shop, site, reader):
    shop.watch()
    window = {"name": "upgrade", "at": "08:00", "duration": "10m"}
    reader.api.post("/api/v1/maintenance", json=window).raise_for_status()
    acme = Acme(deployment, [{"monitor": "shop", "name": "shop"}])
    shop.fail(VIRGINIA)
    deployment.run(65)
    assert reader.statuses() == {"shop": "degraded"}
    shop.fail()
    deployment.run(65)
    assert (reader.statuses(), acme.states) == ({"shop": "down"}, {"shop": "maintenance"})
    assert reader.monitors()["shop"]["silenced"]
    assert "maintenance window upgrade" in reader.reason("shop")
    site.routes["/"] = Reply(200)
    deployment.run(65)
    assert reader.statuses() == {"shop": "up"}
    assert not reader.monitors()["shop"]["silenced"]
    assert (shop.heard, deployment.incidents()) == ([], [])


@sqlite_only
def test_a_recovery_is_seen_after_the_clock_is_set_back(deployment, shop, reader):
    shop.watch()
    shop.fail()
    deployment.run(90)
    deployment.step_clock(-3600)
    shop.recover()
    deployment.run(200)
    assert shop.heard == ["monitor.down", "monitor.recovered"]
    assert reader.statuses() == {"shop": "up"}


@sqlite_only
def test_a_location_that_stops_as_the_clock_is_set_back_turns_stale(deployment, site):
    deployment.apply([{"name": "shop", "url": site.url(), "locations": [VIRGINIA]}])
    hand_in(deployment, "shop", "up")
    deployment.clock.advance(-3600)
    dispatch(deployment.backend, deployment.clock.ms)
    for seconds in (300, 3400):  # The second takes the clock past the location's last report.
        deployment.clock.advance(seconds)
        assert load_directory(deployment.backend).health[VIRGINIA].is_stale(deployment.clock.ms)
