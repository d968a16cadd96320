"""An upload is stored, its reply is lost, and the clock is set back before the agent tries again."""

import pytest

from farwatch.backends.errors import BackendError
from farwatch.history.view import View
from simulation.promises.history import read_results


def no_queue(*_, **__):
    raise BackendError("throttled")


@pytest.mark.parametrize("stage", ["waiting", "recorded", "compacted"])
def test_each_check_is_counted_once(fleet, shop, monkeypatch, stage):
    office = fleet.add("office")
    fleet.deployment.apply(
        [{"name": "wiki", "url": shop.site.url("/wiki"), "locations": ["office"], "interval": "10s"}]
    )
    fleet.run(18, step_s=2)
    before, asked_before = len(fleet.results(office)) + office.pending, len(shop.site.requests)
    with monkeypatch.context() as broken:
        office.meddle = office.lose_reply
        if stage == "waiting":
            broken.setattr(fleet.backend.queues, "send", no_queue)
        for _ in range(6):
            office.step()
            fleet.clock.advance(5)
    stored = office.pending
    office.online, office.meddle = False, lambda request: None
    for _ in range(4):
        office.step()
        fleet.clock.advance(5)
    assert 0 < stored < office.pending
    if stage != "waiting":
        fleet.deployment.run(1)
    if stage == "compacted":
        fleet.deployment.compact()
        assert not fleet.results(office)

    fleet.set_clock_back(3600)
    office.online = True
    fleet.run(8)
    office.running = False
    fleet.deployment.restart_at(fleet.clock.now_ms() + 7_200_000)
    fleet.run(120, step_s=60)

    monitor = fleet.deployment.monitor("wiki")
    counted = len(read_results(View(fleet.backend, [monitor]), monitor))
    assert office.agent.uploader.given_up == 0
    assert counted + office.pending - before == len(shop.site.requests) - asked_before
