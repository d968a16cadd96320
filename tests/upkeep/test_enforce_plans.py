from farwatch.monitors import enforce_plans
from farwatch.store import rounds
from tests.support.api import client, operator
from tests.support.monitors import audited, create, limit, listed, sqlite_only


def fill(api, deployment, site):
    for name in "abc":
        create(
            api,
            name,
            url=site.url(),
            interval="30s",
            locations=deployment.backend.regions[: 3 * (name == "a")],
        )
        deployment.clock.advance(1)


def locations(deployment):
    return [len(deployment.monitor(name).cadence.locations) for name in "ab"]


def test_a_plan_that_shrinks_is_enforced_at_once_and_one_that_grows_gives_back(deployment, site):
    api, admin = client(deployment.backend), operator(deployment.backend)
    fill(api, deployment, site)
    create(api, "d", type="heartbeat", period="1m", paused=True)
    admin.put(
        "/api/v1/admin/plans/default", json={"monitors": 2, "min_interval": "5m", "locations": 1}
    ).raise_for_status()
    deployment.run(0)
    assert listed(api, "paused_by") == [None, None, "plan", "user"]
    assert (listed(api, "interval"), locations(deployment)) == (["5m", "5m", "5m", None], [1, 1])
    assert {entry["actor"] for entry in audited(api)[4:]} == {"plan enforcement"}

    admin.put("/api/v1/admin/plans/default", json={}).raise_for_status()
    deployment.run(0)
    assert (listed(api, "paused_by"), locations(deployment)) == ([None, None, None, "user"], [1, 0])


@sqlite_only
def test_a_limit_that_came_with_no_event_is_found_within_the_hour(deployment, site, monkeypatch):
    monkeypatch.setattr(enforce_plans, "CHANGES_PER_CALL", 1)
    monkeypatch.setattr(rounds, "TURN_S", 0)
    clients = [client(deployment.backend, workspace=name) for name in ("default", "other")]
    for api in clients:
        fill(api, deployment, site)
    for _ in range(3):
        deployment.tick()
    limit(deployment.backend, monitors=1)
    deployment.tick()
    assert listed(clients[0], "paused") == [False] * 3
    deployment.clock.advance(3600)
    for _ in range(2):
        deployment.tick()
    deployment.run(0)
    assert [listed(api, "paused") for api in clients] == [[False, True, True]] * 2
