"""Agents as locations of a deployment, on the fake clock."""

from collections import Counter

import httpx
import pytest

from farwatch.locations import inbox, protocol
from farwatch.locations.enrolment import replace_token, revoke_token, set_active
from farwatch.monitors import manifests
from farwatch.monitors.dispatch import check_now
from farwatch.workspaces.access import Actor
from farwatch_cli.agent import messages
from farwatch_cli.agent.link import TokenRefused
from tests.support.api import client
from tests.support.history import read_tail

sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
ADMIN = Actor.system("default")


def test_nodes_and_a_region_agree_on_an_outage_and_its_end(fleet, shop):
    fleet.add("office")
    fleet.add("seoul", None)
    fleet.run(1)
    shop.watch(locations=["office", "seoul", "us-east-1"], interval="20s", failure_threshold=1)
    shop.fail("office", "seoul")
    fleet.run(24, step_s=3)
    assert shop.heard == ["monitor.down"]
    assert fleet.deployment.incidents()[0].failing == ["office@default", "seoul"]
    shop.recover()
    fleet.run(42, step_s=3)
    assert shop.heard == ["monitor.down", "monitor.recovered"]


@sqlite
def test_a_private_monitor_is_checked_once_a_slot_and_by_no_one_else(fleet, shop):
    office, other = fleet.add("office"), fleet.add("seoul", None)
    fleet.run(1)
    shop.watch(locations=["office"], interval="10s", headers={"X-Key": "hush"})
    saved_ms = fleet.clock.now_ms()
    fleet.run(130)
    assert shop.checks[0][1] - saved_ms < 10_000
    assert {place for place, _ in shop.checks} == {"office"}
    slots = [result.slot_ms for result in fleet.results(office)]
    assert slots == [saved_ms, *range(slots[1], slots[-1] + 1, 10_000)]
    assert len(shop.checks) - len(slots) in (0, 1)
    assert shop.site.requests[0].headers["X-Key"] == "hush"
    assert other.statuses(protocol.MANIFEST_PATH) == []
    assert (office.folder / "manifest").stat().st_mode & 0o777 == 0o600


@sqlite
def test_no_region_stands_in_for_a_node_that_is_gone_and_no_node_is_a_default(fleet, shop):
    office = fleet.add("office")
    office.running = False
    shop.watch(locations=["office"])
    fleet.run(300, step_s=30)
    revoke_token(fleet.backend, ADMIN, "office")
    fleet.run(120, step_s=30)
    assert shop.checks == []
    fleet.add("seoul", None)
    shop.watch()
    fleet.run(120, step_s=10)
    assert {place for place, _ in shop.checks} == set(fleet.backend.regions)


@sqlite
def test_a_sync_with_no_news_is_a_304_that_reads_no_manifest(fleet, shop, monkeypatch):
    office = fleet.add("office")
    mine = {"name": "mine", "url": shop.site.url(), "locations": ["office"]}
    fleet.deployment.apply([mine])
    fleet.run(30)
    office.exchanges.clear()
    fleet.deployment.apply([{**mine, "tags": ["new"]}, {"name": "theirs", "url": shop.site.url()}])
    fleet.deployment.run(10)
    monkeypatch.setattr(fleet.backend.blobs, "get", None)
    monkeypatch.setattr(manifests, "cadences", None)
    office.agent.sync_step()
    assert office.statuses() == [304]


@sqlite
def test_the_stamp_moves_with_an_edit_a_new_version_and_activation_but_not_with_a_message(
    fleet, shop, monkeypatch
):
    office = fleet.add("office")
    shop.watch(locations=["office"])

    def stamp():
        fleet.run(10, step_s=5)
        return [reply.headers["ETag"] for _, reply in office.exchanges if "ETag" in reply.headers][-1]

    stamps = [stamp()]
    checks = len(shop.checks)
    check_now(fleet.backend, fleet.deployment.monitor("shop"))
    assert (stamp(), len(shop.checks)) == (stamps[0], checks + 1)
    shop.watch(locations=["office"], timeout="3s")
    stamps.append(stamp())
    monkeypatch.setattr("farwatch_cli.agent.agent.__version__", "99.0")
    stamps.append(stamp())
    set_active(fleet.backend, ADMIN, "office", active=False)
    stamps.append(stamp())
    assert len(set(stamps)) == 4


@sqlite
def test_an_inactive_node_has_no_work_until_its_first_sync_after_activation(fleet, shop):
    office = fleet.add("office", active=False)
    shop.watch(locations=["office"], interval="10s")
    fleet.run(40, step_s=5)
    assert (shop.checks, office.statuses(protocol.MANIFEST_PATH)) == ([], [])
    office.exchanges.clear()
    set_active(fleet.backend, ADMIN, "office", active=True)
    fleet.run(20)
    assert office.statuses()[0] == 200
    assert shop.checks


@sqlite
def test_rotation_gives_each_slot_to_one_location_and_skips_a_silent_node(fleet, shop):
    office, lab = fleet.add("office"), fleet.add("lab")
    fleet.run(1)
    shop.watch(locations=["office", "us-east-1", "lab"], spread="rotate", interval="20s")

    def takers(from_ms, minutes):
        end_ms = from_ms + minutes * 60_000
        taken = [(result.slot_ms, place) for place, result in read_tail(fleet.backend, 0)]
        return [place for slot_ms, place in sorted(taken) if from_ms <= slot_ms < end_ms]

    began_ms = fleet.clock.now_ms() + 20_000
    fleet.run(210, step_s=10)
    assert Counter(takers(began_ms, 3)) == {office.location: 3, "us-east-1": 3, lab.location: 3}
    lab.running = False
    began_ms = fleet.clock.now_ms() + 300_000
    fleet.run(430, step_s=10)
    assert Counter(takers(began_ms, 2)) == {office.location: 3, "us-east-1": 3}


@sqlite
def test_a_node_checks_from_its_cache_after_a_restart_with_no_network(fleet, shop):
    office = fleet.add("office")
    shop.watch(locations=["office"], interval="10s")
    fleet.run(20)
    office.online = False
    fleet.run(30)
    office.start()
    fleet.run(30)
    assert office.pending == 6
    office.online = True
    fleet.run(10)
    slots = [result.slot_ms for result in fleet.results(office)][1:]
    assert len(slots) >= 7
    assert slots == list(range(slots[0], slots[-1] + 1, 10_000))


@sqlite
@pytest.mark.parametrize("skew_ms", [-3_600_000, 86_400_000])
def test_a_skewed_clock_is_reported_and_results_carry_the_deployments_time(fleet, shop, skew_ms, caplog):
    office = fleet.add("office", skew_ms=skew_ms)
    shop.watch(locations=["office"], interval="10s")
    began_ms = fleet.clock.now_ms()
    fleet.run(35)
    office.online = False
    office.start()
    fleet.run(20)
    office.wall.by_ms += 7_200_000
    fleet.run(20)
    office.online = True
    fleet.run(15)
    times = [result.outcome.started_ms for result in fleet.results(office)]
    assert len(times) >= 8
    assert times == sorted(times)
    assert began_ms <= times[0] <= times[-1] <= fleet.clock.now_ms()
    assert "this machine's clock is" in caplog.text
    assert client(fleet.backend).get("/api/v1/nodes/office").json()["clock_skew_s"] == skew_ms / 1000 + 7200


@sqlite
def test_a_spool_outlives_its_token(fleet, shop):
    office = fleet.add("office")
    shop.watch(locations=["office"], interval="10s")
    fleet.run(10)
    office.online = False
    fleet.run(30)
    _, token = replace_token(fleet.backend, ADMIN, "office")
    office.online = True
    with pytest.raises(TokenRefused, match="revoked"):
        fleet.run(10)
    office.token, checked = token, len(shop.checks)
    office.start()
    fleet.run(2)
    assert len(fleet.results(office)) >= checked - 1 >= 3


@sqlite
def test_each_message_is_handled_once_and_an_unknown_one_blocks_nothing(fleet, monkeypatch, caplog):
    office, got = fleet.add("office"), []
    monkeypatch.setitem(messages.HANDLERS, "greeting", lambda agent, body: got.append(body))
    soon_ms = fleet.clock.now_ms() + 60_000
    letters = [inbox.Letter("novel", 0, soon_ms), *(inbox.Letter("greeting", n, soon_ms) for n in range(60))]
    inbox.post(fleet.backend, office.location, [*letters, inbox.Letter("greeting", 99, soon_ms - 60_000)])
    fleet.run(5)
    assert sorted(got) == [bytes([number]) for number in range(60)]
    assert not inbox.has_waiting(fleet.backend, office.location)
    assert "'novel' message" in caplog.text


@sqlite
def test_a_check_goes_only_to_a_node_that_has_the_ability(fleet, shop, monkeypatch):
    monkeypatch.setattr("farwatch_cli.agent.agent.machine_abilities", lambda: {"smtp"})
    office = fleet.add("office")
    fleet.deployment.apply([{"name": "a", "type": "ping", "host": "127.0.0.1", "locations": ["office"]}])
    fleet.run(70, step_s=10)
    assert fleet.results(office) == []
    monkeypatch.setattr("farwatch_cli.agent.agent.machine_abilities", lambda: {"smtp", "icmp"})
    fleet.run(80, step_s=10)
    assert fleet.results(office)


def refusing_uploads(request):
    return httpx.Response(503) if request.method == "POST" else None


@sqlite
@pytest.mark.parametrize(("steps_s", "restarts"), [([3600], False), ([3600], True), ([600, 3000], False)])
def test_a_spool_is_kept_when_the_deployments_clock_is_set_back(fleet, shop, steps_s, restarts):
    office = fleet.add("office")
    shop.watch(locations=["office"], interval="10s")
    fleet.run(10)
    office.online = False
    fleet.run(60, step_s=2)
    spooled, before = office.pending, len(fleet.results(office))
    office.online, office.meddle = True, refusing_uploads
    for step_s in steps_s:
        fleet.set_clock_back(step_s)
        fleet.run(20, step_s=2)
    if restarts:
        office.start()
    office.meddle = lambda request: None
    fleet.run(8)
    stepped_ms = fleet.clock.now_ms() - 8000 - 20_000 * len(steps_s)
    redated = [result for result in fleet.results(office) if 0 <= stepped_ms - result.slot_ms < 62_000]
    assert len(redated) >= spooled >= 6
    assert len(fleet.results(office)) <= before + spooled + 1 + 2 * len(steps_s)
    assert (office.pending, office.agent.uploader.given_up) == (0, 0)


@sqlite
def test_a_first_check_is_kept_when_the_deployments_clock_is_set_back(fleet, shop):
    office = fleet.add("office")
    fleet.run(1)
    office.meddle = refusing_uploads
    shop.watch(locations=["office"], interval="1h")
    fleet.run(12)
    assert office.pending == 1
    fleet.deployment.step_clock(-600)
    office.agent.clock.uptime.by_ms += 600_000
    office.meddle = lambda request: None
    fleet.run(10)
    assert (len(fleet.results(office)), office.agent.uploader.given_up) == (1, 0)
