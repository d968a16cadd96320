"""When agents check, on the fake clock."""

from collections import defaultdict
from itertools import pairwise

import pytest

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def spacings(slots_ms):
    return {later - earlier for earlier, later in pairwise(sorted(slots_ms))}


def test_nodes_and_a_region_are_spaced_across_the_interval(fleet, shop):
    fleet.add("office")
    fleet.add("seoul", None)
    fleet.run(1)
    shop.watch(locations=["seoul", "us-east-1", "office"], interval="30s")
    fleet.run(15)
    shop.checks.clear()
    fleet.run(60)
    assert sorted(location for location, _ in shop.checks) == sorted(["office", "seoul", "us-east-1"] * 2)
    gaps_ms = [later - earlier for (_, earlier), (_, later) in pairwise(shop.checks)]
    assert gaps_ms == pytest.approx([10_000] * 5, abs=1500)


def test_an_agent_spreads_its_checks_in_groups(fleet, site):
    box = fleet.add("office")
    fleet.run(1)
    monitors = [{"name": f"m{n}", "url": site.url(), "locations": ["office"]} for n in range(60)]
    fleet.deployment.apply(monitors)
    saved_ms = fleet.clock.now_ms()
    fleet.run(150, step_s=3)
    slots_ms = defaultdict(list)
    for result in fleet.results(box):
        if result.slot_ms > saved_ms:
            slots_ms[result.monitor].append(result.slot_ms)
    assert [spacings(each) for each in slots_ms.values()] == [{60_000}] * 60
    assert spacings({slot_ms for each in slots_ms.values() for slot_ms in each}) == {15_000}


@pytest.mark.parametrize("step_s", [-3600, 3600])
def test_an_agent_goes_on_when_the_deployments_clock_steps(fleet, shop, step_s):
    box = fleet.add("office")
    fleet.run(1)
    shop.watch(locations=["office"], interval="10s")
    fleet.run(30, step_s=2)
    fleet.deployment.step_clock(step_s)
    box.start()
    shop.fail("office")
    fleet.run(60, step_s=2)
    assert "monitor.down" in shop.heard
