"""A pager with tags is paged for its own monitors that cannot be observed, and learns of no other."""

import pytest

from farwatch.history.silence import Silence, announce_silences

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


@pytest.fixture
def unobserved(alerting, deployment, shop):
    """Reports what compaction would, if it found no recent result for these monitors."""
    names = ("own", "own too", "rival")
    deployment.apply([{"name": name, "url": shop.site.url(), "tags": name.split()[0]} for name in names], [])
    ids, shard = {name: deployment.monitor(name).id for name in names}, deployment.monitor("own").shard

    def report(*silent, paused=()):
        overdue, scheduled = (
            {ids[name] for name in silent},
            {ids[name] for name in names if name not in paused},
        )
        announce_silences(alerting.backend, {shard: {"default": Silence(overdue, overdue, scheduled)}})
        alerting.run(1)

    return report


def actions(alerting, name):
    return [body["event_action"] for body in alerting.bodies(name)]


@pytest.mark.parametrize("paused", [(), ("own too",)])
def test_the_page_lasts_while_one_of_its_own_is_unobserved(alerting, unobserved, paused):
    alerting.channel("pager", "pagerduty", tags=["own"])
    alerting.channel("hook", tags=["own"])
    unobserved("rival")
    assert actions(alerting, "pager") == []
    unobserved("rival", "own", "own too")
    unobserved("rival", "own too")
    assert actions(alerting, "pager") == ["trigger"]
    unobserved("rival", paused=paused)
    triggered, resolved = alerting.bodies("pager")
    assert triggered["payload"]["summary"] == "2 monitors are not being observed: own, own too"
    assert (resolved["event_action"], resolved["dedup_key"]) == ("resolve", triggered["dedup_key"])
    assert "rival" not in repr(alerting.log("pager"))
    assert alerting.heard("hook") == []
    unobserved("own")
    assert actions(alerting, "pager") == ["trigger", "resolve", "trigger"]


def test_only_the_first_in_line_is_paged_and_a_channel_without_tags_hears_one_notice(alerting, unobserved):
    alerting.channel("ops")
    alerting.channel("first", "pagerduty", tags=["own"], escalate_after="10m")
    alerting.channel("second", "pagerduty", tags=["own"], escalate_after="1h")
    unobserved("own")
    assert (actions(alerting, "first"), actions(alerting, "second")) == (["trigger"], [])
    unobserved()
    assert alerting.heard("ops") == ["monitors.unobserved", "monitors.observed"]
