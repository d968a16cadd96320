"""A location's own outages: notices, and failures that were never the targets'."""

from collections import Counter

import msgspec
import pytest

from farwatch.alerts.inbox import Delivery
from farwatch.backends.table import Put
from farwatch.channels.store import CHANNELS
from farwatch.drain.blindness import domain_of
from farwatch.events.outbox import Event, bucket_of
from farwatch.intake.accept import accept
from farwatch.locations.enrolment import set_active
from farwatch.monitors.dispatch import check_now
from farwatch.monitors.record import MONITORS
from farwatch.node_removal import remove_node
from farwatch.results.batch import Batch, Result
from farwatch.results.outcome import Outcome
from farwatch.workspaces.access import Actor
from tests.support.dns import SERVFAIL
from tests.support.history import read_tail
from tests.support.nodes import OPERATOR
from tests.support.shop import SECRET

sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
HOUR_S = 3600


def watch(shop, hosts, **fields):
    monitors = [
        {"name": f"m{number}", "url": shop.site.url(host=host), **fields} for number, host in enumerate(hosts)
    ]
    channel = {"name": "ops", "type": "webhook", "url": shop.receiver.url("/hook"), "secret": SECRET}
    shop.deployment.apply(monitors, [channel])


def notices(shop):
    return [kind for kind in shop.heard if kind.startswith(("node.", "location."))]


@sqlite
@pytest.mark.parametrize("lookups", [SERVFAIL, None], ids=["its self-test fails", "its self-test passes"])
def test_fourteen_hours_without_network_leave_no_incident_no_downtime_and_one_notice(
    fleet, shop, dns, lookups
):
    seoul = fleet.add("seoul", None)
    hosts = [f"www.site{number}.test" for number in range(6)]
    dns.default = {"A": ["127.0.0.1"]}
    watch(shop, hosts, locations=["seoul"], interval="1h")
    fleet.run(10, step_s=5)
    seoul.online, dns.default, cut_ms = False, lookups, fleet.clock.now_ms()
    fleet.run(240, step_s=60)
    while fleet.clock.now_ms() < cut_ms + 14 * HOUR_S * 1000:  # One tick an hour, to keep this quick.
        fleet.deployment.restart_at(fleet.clock.now_ms() + 3_599_000)
        fleet.run(1)
    fleet.run(120, step_s=60)
    assert notices(shop) == ["node.silent"]
    spooled = seoul.pending
    assert spooled >= 6 * 14
    seoul.online, dns.default, back_ms = True, {"A": ["127.0.0.1"]}, fleet.clock.now_ms()
    fleet.run(30, step_s=30)
    check_now(fleet.backend, fleet.deployment.monitor("m0"))  # It is back once it has seen something.
    fleet.run(150, step_s=30)
    results = fleet.results(seoul)
    blind = [result.outcome for result in results if cut_ms < result.outcome.started_ms < back_ms]
    assert len(blind) == spooled
    assert {(seen.status, seen.error) for seen in blind} == {
        ("unknown", "dns_failure" if lookups else "dns_not_found")
    }
    assert Counter(result.outcome.status for result in results).keys() == {"up", "unknown"}
    assert fleet.deployment.incidents() == []
    assert notices(shop) == ["node.silent", "node.back"]
    assert not {"monitor.down", "monitor.degraded"} & set(shop.heard)


class Replay:
    """Made-up results of a region, handed in 200 at a time."""

    def __init__(self, shop, hosts):
        watch(shop, hosts, locations=["us-east-1"], interval="24h")
        self.deployment, self.backend = shop.deployment, shop.deployment.backend
        found = {stored.value.name: stored.value for stored in MONITORS.scan(self.backend, "default")}
        self.monitors = [found[f"m{number}"] for number in range(len(hosts))]
        self.deployment.dead_regions.add("us-east-1")
        self.at_ms, self.results = self.backend.clock.now_ms() - 14 * HOUR_S * 1000, []

    def add(self, count, error=None, *, among=slice(None), every_s=1):
        monitors = self.monitors[among]
        for number in range(count):
            self.at_ms += round(every_s * 1000)
            outcome = Outcome("down" if error else "up", self.at_ms, error=error)
            monitor = monitors[number % len(monitors)]
            self.results.append(Result(monitor.id, "default", 0, 1, self.at_ms, outcome))

    def hand_in(self, wait_s=0):
        for start in range(0, len(self.results), 200):
            accept(self.backend, Batch(1, "us-east-1", "us-east-1", self.results[start : start + 200]))
        self.backend.clock.advance(wait_s)
        self.deployment.run(1)
        return Counter(result.outcome.status for _, result in read_tail(self.backend, 0))


FIVE = [f"site{number}.test" for number in range(5)]


@sqlite
def test_a_spell_covers_its_first_and_last_batches_and_those_with_few_domains(shop):
    replay = Replay(shop, FIVE)
    replay.add(150)
    replay.add(250, "timeout")
    replay.add(400, "unreachable", among=slice(1), every_s=124.9)
    replay.add(30, "dns_failure", among=slice(2))
    assert 0 < replay.backend.clock.now_ms() - replay.at_ms < 20_000
    replay.add(5)
    assert replay.hand_in() == {"up": 155, "unknown": 680}
    assert notices(shop) == ["node.blind"]
    assert "us-east-1 had no network" in shop.alerts[0]["data"]["summary"]


@sqlite
def test_failures_after_sight_returned_stand_however_late_they_come(shop):
    replay = Replay(shop, FIVE)
    replay.add(200, "timeout")
    replay.add(200)
    replay.add(200, "timeout", among=slice(1))
    assert replay.hand_in() == {"unknown": 200, "up": 200, "down": 200}


@sqlite
@pytest.mark.parametrize(
    ("hosts", "error", "ups_in_ten"),
    [
        ([f"{name}.shop.co.uk" for name in "abcdef"], "timeout", 0),
        (FIVE[:4], "timeout", 0),
        (FIVE, "connection_refused", 0),
        (FIVE, "timeout", 2),
    ],
)
def test_late_failures_stand_if_they_are_related_or_answered_or_mixed(shop, hosts, error, ups_in_ten):
    replay = Replay(shop, hosts)
    for _ in range(20):
        replay.add(10 - ups_in_ten, error)
        replay.add(ups_in_ten)
    assert replay.hand_in()["down"] == 200 - 20 * ups_in_ten


@sqlite
def test_prompt_failures_stand_even_when_the_drain_is_far_behind(shop):
    replay = Replay(shop, FIVE)
    replay.at_ms = replay.backend.clock.now_ms() - 100_000
    replay.add(100, "timeout")
    assert replay.hand_in(wait_s=HOUR_S) == {"down": 100}


def test_related_targets_share_a_domain():
    targets = [
        "https://a.shop.co.uk:8443/x",
        "mail.shop.co.uk:587",
        "shop.co.uk TXT @192.0.2.1",
        "shop.co.uk",
    ]
    assert set(map(domain_of, targets)) == {"shop.co.uk"}
    assert set(map(domain_of, ["2001:db8::1", "[2001:db8::2]:443", "http://[2001:db8::3]/"])) == {
        "2001:db8::/48"
    }
    assert domain_of("192.0.2.1:22") == domain_of("192.0.2.200")


@sqlite
def test_a_silent_node_is_told_once_to_its_own_workspace_and_a_switched_off_one_never(fleet, shop):
    office, elsewhere, spare = fleet.add("office"), fleet.add("seoul", None), fleet.add("spare")
    fleet.add("never-installed").running = False
    watch(shop, [])
    fleet.run(10)
    set_active(fleet.backend, Actor.system("default"), "spare", active=False)
    office.running = spare.running = False
    fleet.run(360, step_s=60)
    assert notices(shop) == ["node.silent"]
    notice = shop.alerts[0]["data"]
    since = notice["since"][:19].replace("T", " ")
    assert notice["summary"] == f"Location office has not been heard from since {since} UTC"
    office.running, elsewhere.running = True, False
    fleet.run(240, step_s=60)
    assert [(alert["type"], alert["data"]["location"]["name"]) for alert in shop.alerts[1:]] == [
        ("node.back", "office"),
        ("node.silent", "seoul"),
    ]


@sqlite
def test_switching_off_or_removing_a_silent_node_ends_its_notice(fleet, shop):
    boxes, owner = [fleet.add("old"), fleet.add("spare")], Actor.system("default")
    watch(shop, [])
    fleet.run(1)
    for box in boxes:
        box.running = False
    fleet.run(240, step_s=60)
    remove_node(fleet.backend, owner, "old")
    set_active(fleet.backend, owner, "spare", active=False)
    fleet.run(120, step_s=60)
    assert shop.heard == ["node.silent"] * 2 + ["alert.withdrawn"] * 2
    assert [alert["data"]["reason"] for alert in shop.alerts[2:]] == ["removed", "switched off"]


@sqlite
def test_a_platform_node_named_by_a_digit_neither_reads_nor_removes_waiting_alerts(fleet, shop):
    watch(shop, [])
    [channel] = (stored.value.ref for stored in CHANNELS.scan(fleet.backend, "default"))
    waiting = Delivery(channel, Event("default", "m", 1, "node.silent", 1, {"summary": ""}), 1)
    fleet.backend.table.write(Put(waiting.key, msgspec.json.encode(waiting)))
    box = fleet.add(str(bucket_of(channel.id)), None)
    box.step()
    remove_node(fleet.backend, OPERATOR, box.name)
    fleet.deployment.run(1)
    assert (box.statuses(), shop.heard) == ([200], ["node.silent"])


@sqlite
def test_our_own_outage_makes_no_node_silent(fleet, shop):
    fleet.add("office")
    watch(shop, [])
    fleet.run(90, step_s=30)
    fleet.deployment.restart_at(fleet.clock.now_ms() + HOUR_S * 1000)
    fleet.deployment.run(1)
    fleet.run(200, step_s=20)
    assert notices(shop) == []


@sqlite
def test_a_stale_region_and_a_blind_one_are_each_told_once(deployment, shop, dns):
    dns.default = {"A": ["127.0.0.1"]}
    watch(shop, ["shop.test"], locations=["us-east-1"])
    deployment.dead_regions.add("us-east-1")
    deployment.run(420)
    deployment.dead_regions.clear()
    deployment.run(180)
    dns.default = SERVFAIL
    deployment.run(420)
    assert notices(shop) == ["location.stale", "node.back", "node.blind"]
