"""Every check runs, whatever the ticks and the clock do. Judged by what the target saw."""

from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from farwatch.backends.sqlite import open_backend
from farwatch.monitors.slots import cadence_at
from farwatch.results.work import Cadence
from tests.support.backends import REGIONS
from tests.support.history import read_tail
from tests.support.servers import Reply

ONE = list(REGIONS[:1])
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


@pytest.fixture
def visits(deployment, site):
    """The second, the location and the path of each request."""
    seen = []

    def visit(request):
        seen.append((deployment.clock.now_ms() / 1000, deployment.region, request.path))
        return Reply()

    site.default = visit
    return seen


def gaps(visits):
    return [later[0] - earlier[0] for earlier, later in pairwise(visits)]


@on_sqlite
@pytest.mark.parametrize(("second", "delay_s"), [(0, 0), (45, 17.6), (58, 3), (10, 55), (59, 59)])
def test_every_check_is_on_time_for_any_phase_and_delay_of_the_tick(
    deployment, site, visits, second, delay_s
):
    deployment.tick_at_s, deployment.tick_delay_s = second, delay_s
    deployment.apply([{"name": "x", "url": site.url(), "locations": ONE}])
    deployment.run(30 * 60 + 5)
    assert gaps(visits) == pytest.approx([60] * 30, abs=1.5)


def test_a_first_monitor_is_checked_again_within_its_interval(deployment, site, visits):
    deployment.run(8)
    deployment.apply([{"name": "x", "url": site.url(), "locations": ONE}])
    deployment.run(180)
    assert gaps(visits) == pytest.approx([52, 60, 60], abs=1.5)


@on_sqlite
def test_a_lost_tick_makes_checks_late_and_loses_none(deployment, site):
    start_ms = deployment.clock.now_ms()
    deployment.apply([{"name": "x", "url": site.url(), "locations": ONE}])
    deployment.run(130)
    deployment.tick = lambda: None
    deployment.run(60)
    del deployment.tick
    deployment.run(240)
    slots_ms = sorted(result.slot_ms for _, result in read_tail(deployment.backend, 0))
    assert slots_ms == list(range(start_ms, start_ms + 430_000, 60_000))


@on_sqlite
@pytest.mark.parametrize("step_s", [-86400, -3600, -70, 70, 3600])
def test_checks_and_alerts_go_on_after_a_clock_step(shop, step_s):
    shop.watch()
    shop.deployment.run(135)
    shop.deployment.step_clock(step_s)
    shop.fail()
    shop.deployment.run(60)
    assert shop.heard == ["monitor.down"]


def test_three_locations_look_every_twenty_seconds(deployment, site, visits):
    deployment.apply([{"name": "x", "url": site.url()}])
    deployment.run(10)
    visits.clear()
    deployment.run(180)
    assert gaps(visits) == pytest.approx([20] * 8, abs=1.5)
    assert Counter(location for _, location, _ in visits) == dict.fromkeys(REGIONS, 3)


@on_sqlite
def test_the_others_keep_their_slots_while_a_location_is_stale(deployment, site, visits):
    deployment.dead_regions = {sorted(REGIONS)[0]}
    deployment.apply([{"name": "x", "url": site.url()}])
    deployment.run(10)
    visits.clear()
    deployment.run(600)
    assert gaps(visits) == pytest.approx([20, 40] * 9 + [20], abs=1.5)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 7])
@pytest.mark.parametrize("interval_s", [10, 30, 45, 60, 120, 180, 300, 900, 3600, 86400])
def test_locations_are_evenly_spaced(interval_s, count):
    own = tuple("gfedcba"[:count])
    phases = sorted(cadence_at(Cadence(interval_s, 7, own), name, own).phase_s for name in own)
    spacings = [later - earlier for earlier, later in pairwise([*phases, phases[0] + interval_s])]
    assert spacings == pytest.approx([interval_s / count] * count, abs=60 if interval_s >= 600 else 1)


@pytest.mark.parametrize("interval_s", [30, 120, 300, 600, 900, 3600, 86400])
def test_other_intervals_share_the_batches_of_one_minute(interval_s):
    for name in REGIONS:
        minutely, other = (cadence_at(Cadence(each, 0), name, REGIONS) for each in (60, interval_s))
        assert (other.phase_s - minutely.phase_s) % min(60, interval_s) == 0


class TestOnOneMachine:
    @pytest.fixture
    def backend(self, tmp_path, clock):
        opened = open_backend(tmp_path / "data", clock=clock)
        yield opened
        opened.close()

    def test_checks_are_spread_in_a_few_groups(self, deployment, site, visits):
        deployment.apply([{"name": f"m{n}", "url": site.url(f"/{n}")} for n in range(120)])
        deployment.run(1)
        visits.clear()
        deployment.run(180)
        by_path = defaultdict(list)
        for visit in visits:
            by_path[visit[2]].append(visit)
        assert [gaps(each) for each in by_path.values()] == [pytest.approx([60, 60], abs=1.5)] * 120
        slots_ms = sorted({result.slot_ms for _, result in read_tail(deployment.backend, 0)})
        assert len(slots_ms) == 3 * 8 + 1
        assert {later - earlier for earlier, later in pairwise(slots_ms)} == {7000, 8000}


@on_sqlite
def test_a_region_runs_a_shard_as_one_batch(deployment, site):
    deployment.apply([{"name": f"m{n}", "url": site.url(), "locations": ONE} for n in range(60)])
    deployment.run(130)
    assert len({result.slot_ms for _, result in read_tail(deployment.backend, 0)}) == 3


@on_sqlite
@pytest.mark.parametrize("second", [1, 21, 41])
def test_an_outage_that_begins_just_after_a_check_is_announced_within_27_seconds(shop, second):
    shop.watch()
    shop.deployment.run(120 + second)
    assert shop.deployment.clock.now_ms() - shop.checks[-1][1] < 1000
    shop.fail()
    shop.deployment.run(26)
    assert shop.heard == ["monitor.down"]
