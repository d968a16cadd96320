import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from farwatch.monitors import resource
from farwatch_functions import runtime
from tests.support.api import client
from tests.support.monitors import MONITORS, audited, command_line, create, limit, listed, sqlite_only
from tests.support.servers import Reply, Site

EVERY_TYPE = {
    "http": {
        "url": "https://shop.test/?a=1",
        "auth": {"bearer": "t"},
        "expect": {"json": {"path": "$.a", "equals": None}},
    },
    "tcp": {"host": "shop.test", "port": 25565, "send": "PING"},
    "tls": {"host": "shop.test"},
    "dns": {"host": "shop.test"},
    "domain": {"host": "shop.test"},
    "heartbeat": {"period": "1h"},
}


@pytest.fixture
def api(deployment):
    return client(deployment.backend)


def test_a_new_monitor_whose_first_check_fails_is_never_shown_as_up(api, deployment, site):
    site.routes["/"] = Reply(503)
    create(api, url=site.url())
    deployment.run(1)
    assert listed(api, "status") == ["pending"]
    deployment.run(10)
    assert listed(api, "status") == ["down"]


def test_a_monitor_lives_from_creation_to_deletion_and_back(api, deployment, site):
    site.routes["/"] = site.routes["/new"] = Reply(200, "Welcome")
    shop = create(api, url=site.url())
    assert api.get(shop).json()["status"] == "pending"
    deployment.run(1)
    assert listed(api, "status") == ["up"]

    assert api.patch(shop, json={"url": site.url("/new")}).json()["target"] == site.url("/new")
    deployment.run(1)
    assert site.requests[-1].path == "/new"
    assert api.post(f"{shop}/pause").json()["status"] == "paused"
    assert api.post(f"{shop}/resume").json()["paused"] is False
    assert api.delete(shop).status_code == 204
    assert (api.get(shop).status_code, listed(api)) == (404, [])
    assert [found["name"] for found in api.get(f"{MONITORS}/deleted").json()["items"]] == ["shop"]
    assert api.post(f"{shop}/restore").json()["url"] == site.url("/new")
    assert api.get(f"{MONITORS}/deleted").json()["items"] == []
    assert [entry["action"].removeprefix("monitor.") for entry in audited(api)] == [
        "created", "updated", "paused", "resumed", "deleted", "restored",
    ]  # fmt: skip


@sqlite_only
@pytest.mark.parametrize("kind", EVERY_TYPE)
def test_a_reply_sent_back_as_it_is_changes_nothing(api, kind):
    path = create(api, type=kind, key="mine", **EVERY_TYPE[kind])
    read = api.get(path)
    again = api.put(path, json=read.json())
    assert (again.json(), again.headers["etag"]) == (read.json(), read.headers["etag"])
    assert len(audited(api)) == 1


@sqlite_only
def test_an_etag_stops_a_lost_update_but_a_new_status_does_not(api, deployment, site):
    shop = create(api, url=site.url())
    first = api.get(shop).headers["etag"]
    assert api.get(shop, headers={"If-None-Match": first}).status_code == 304
    deployment.run(1)
    assert api.get(shop, headers={"If-None-Match": first}).status_code == 200
    assert api.patch(shop, json={"interval": "5m"}, headers={"If-Match": first}).status_code == 200
    for method in ("PATCH", "DELETE"):
        assert (
            api.request(method, shop, json={"interval": "9m"}, headers={"If-Match": first}).status_code == 412
        )
    assert api.patch(shop, json={"interval": None}).json()["interval"] == "1m"


@sqlite_only
@pytest.mark.parametrize(
    ("fields", "field", "cause"),
    [
        ({"interval": "1s"}, "interval", "from 10s"),
        ({"channels": ["ops"]}, "channels", "no channel is named 'ops'"),
        ({"locations": ["us-east-9"]}, "locations", "did you mean 'us-east-1'"),
        ({"depends_on": ["db"]}, "depends_on", "no monitor is named 'db'"),
        ({"depends_on": ["shop"]}, "depends_on", "circle"),
        ({"paused": "no"}, "paused", "true or false"),
        ({"status": 404}, "status", "belongs under 'expect'"),
    ],
)
def test_a_refusal_names_the_field(api, fields, field, cause):
    reply = api.post(MONITORS, json={"name": "shop", "url": "shop.test", **fields})
    (error,) = reply.json()["errors"]
    assert (reply.status_code, error["field"], listed(api)) == (422, field, [])
    assert cause in error["detail"]


@sqlite_only
def test_dependencies_cannot_form_a_circle_and_follow_a_rename(api):
    database = create(api, "db")
    create(api, "app", depends_on="db")
    shop = create(api, "shop", depends_on="app")
    assert "db -> shop -> app -> db" in api.patch(database, json={"depends_on": "shop"}).text
    api.patch(f"{MONITORS}/{listed(api, 'id')[0]}", json={"name": "backend"})
    assert api.get(shop).json()["depends_on"] == ["backend"]


@sqlite_only
def test_names_and_keys_are_unique_and_deletion_frees_them(api):
    first = create(api, key="k")
    assert api.post(MONITORS, json={"name": "shop", "url": "b.test"}).status_code == 409
    assert api.post(MONITORS, json={"name": "other", "url": "b.test", "key": "k"}).status_code == 409
    api.delete(first)
    create(api)
    assert "already exists" in api.post(f"{first}/restore").json()["detail"]
    assert api.post(f"{first}/restore", json={"name": "old shop"}).status_code == 200
    assert listed(api) == ["old shop", "shop"]


@sqlite_only
def test_the_list_is_searched_filtered_and_paged(api, deployment, site):
    site.routes["/up"], site.routes["/down"] = Reply(200), Reply(503)
    create(api, "Bücher", url=site.url("/up"), tags=["web", "EU"])
    create(api, "api", url=site.url("/down"), tags="web")
    create(api, "cron", type="heartbeat", period="1d")
    create(api, "zoo", paused=True)
    deployment.run(10)
    assert listed(api, "status") == ["down", "up", "pending", "paused"]
    assert listed(api, q="BÜCH eu") == listed(api, tag=["web", "eu"]) == ["Bücher"]
    assert listed(api, q="/down") == listed(api, status="down") == ["api"]
    assert listed(api, type="heartbeat") == ["cron"]
    first = api.get(MONITORS, params={"limit": 1, "status": ["up", "paused"]}).json()
    assert listed(api, status=["up", "paused"], cursor=first["next_cursor"]) == ["zoo"]
    summary = api.get(f"{MONITORS}/summary").json()
    assert (summary["total"], summary["statuses"]["down"], summary["tags"]) == (4, 1, {"eu": 1, "web": 2})


@sqlite_only
def test_a_monitor_that_no_one_checks_is_not_shown_as_up(api, deployment, site):
    site.routes["/"] = Reply(200)
    create(api, url=site.url())
    deployment.run(1)
    deployment.clock.advance(3600)
    assert listed(api, "status") == ["unknown"]


@sqlite_only
def test_a_list_makes_no_more_reads_for_more_monitors(api, deployment, monkeypatch):
    def reads(count):
        deployment.apply([{"name": f"m{number}", "url": "shop.test"} for number in range(count)])
        table, calls = deployment.backend.table, []
        with monkeypatch.context() as patch:
            for name in ("get", "get_many", "query"):
                real = getattr(table, name)
                patch.setattr(table, name, lambda *a, real=real, **k: (calls.append(1), real(*a, **k))[1])
            assert len(listed(api, limit=1000)) == count
        return len(calls)

    assert reads(2) == reads(300) <= 15


@sqlite_only
def test_in_bulk_one_refusal_stops_no_other(api, deployment):
    deployment.apply([{"name": f"m{number:02}", "url": "shop.test", "tags": "old"} for number in range(30)])
    ids = listed(api, "id")

    def bulk(action, **more):
        items = api.post(f"{MONITORS}/bulk", json={"action": action, "ids": ["gone", *ids], **more}).json()[
            "items"
        ]
        return [item["id"] for item in items if not item["ok"]]

    assert bulk("tag", tags=["new"]) == bulk("untag", tags=["old"]) == bulk("pause") == ["gone"]
    assert listed(api, "tags", status="paused") == [["new"]] * 30
    limit(deployment.backend, monitors=20)
    assert bulk("resume") == ["gone", *ids[20:]]
    assert bulk("delete") == ["gone"]
    assert listed(api) == []


@sqlite_only
def test_a_plan_limits_creating_editing_resuming_and_restoring(api, deployment):
    paused, deleted = create(api, "paused", paused=True), create(api, "deleted")
    api.delete(deleted)
    limit(deployment.backend, monitors=1, min_interval_s=60, locations=2)
    shop = create(api)
    for path, body in (
        (MONITORS, {"name": "b", "url": "b.test"}),
        (f"{paused}/resume", {}),
        (f"{deleted}/restore", {}),
    ):
        assert api.post(path, json=body).json()["code"] == "limit_reached"
    assert "nothing shorter than 1m" in api.patch(shop, json={"interval": "30s"}).text
    assert "at most 2" in api.patch(shop, json={"locations": deployment.backend.regions}).text
    assert len(deployment.monitor("shop").cadence.locations) == 2
    assert api.post(f"{deleted}/restore", json={"paused": True}).status_code == 200
    api.delete(shop)
    assert api.post(f"{paused}/resume").status_code == 200


def test_racing_creations_cannot_pass_the_plan(api, deployment):
    limit(deployment.backend, monitors=3)
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(
            lambda number: api.post(MONITORS, json={"name": number, "url": "a.test"}), range(6)
        )
    assert sorted(reply.status_code for reply in replies) == [201] * 3 + [409] * 3
    assert len(listed(api)) == 3


@sqlite_only
def test_check_now_checks_at_once_up_to_a_limit_per_workspace(api, deployment, site):
    site.routes["/"] = Reply(200)
    shop = create(api, url=site.url(), interval="24h", locations="us-east-1")
    deployment.run(1)
    site.requests.clear()
    assert api.post(f"{shop}/check").status_code == 202
    deployment.run(1)
    assert len(site.requests) == 1
    assert "no certificate" in api.post(f"{shop}/inspect-certificate").json()["detail"]
    assert [api.post(f"{shop}/check").status_code for _ in range(20)] == [202] * 19 + [429]
    for _ in range(2):
        deployment.clock.advance(10)  # The timeout, by which those have ended.
        assert {api.post(f"{shop}/check").status_code for _ in range(19)} == {202}
    assert [api.post(f"{shop}/check").status_code for _ in range(2)] == [202, 429]
    deployment.clock.advance(10)
    assert "too many checks asked for" in api.post(f"{shop}/check").json()["detail"]
    other = client(deployment.backend, workspace="other")
    assert other.post(f"{create(other, url=site.url())}/check").status_code == 202


@sqlite_only
def test_a_workspace_runs_only_three_tests_at_once(api, site):
    arrived, finish = threading.Semaphore(0), threading.Event()

    def slow(_):
        arrived.release()
        finish.wait(10)
        return Reply(200)

    def run_test():
        return api.post(f"{MONITORS}/test", json={"url": site.url()}).status_code

    site.routes["/"] = slow
    with ThreadPoolExecutor(3) as pool:
        running = [pool.submit(run_test) for _ in range(3)]
        assert all(arrived.acquire(timeout=10) for _ in running)
        fourth = run_test()
        finish.set()
    assert ([each.result() for each in running], fourth, run_test()) == ([200] * 3, 429, 200)


@sqlite_only
def test_an_option_that_a_route_does_not_have_is_refused_and_not_ignored(api):
    reply = api.delete(f"{create(api)}?dry_run=true")
    assert (reply.status_code, reply.json()["errors"][0]["field"], listed(api)) == (422, "dry_run", ["shop"])


@sqlite_only
def test_dependants_follow_a_rename_even_if_one_is_edited_meanwhile(api, monkeypatch):
    db, shop = create(api, "db"), create(api, depends_on="db")
    load = resource.MONITORS.get_many

    def overtaken(*arguments):
        monkeypatch.setattr(resource.MONITORS, "get_many", load)
        found = load(*arguments)
        resource.MONITOR_RESOURCE.patch(arguments[0], api.actor, {"tags": ["web"]}, shop[-16:])
        return found

    monkeypatch.setattr(resource.MONITORS, "get_many", overtaken)
    assert api.patch(db, json={"name": "store"}).status_code == 200
    assert [api.get(shop).json()[field] for field in ("depends_on", "tags")] == [["store"], ["web"]]


@sqlite_only
def test_ping_url_prints_the_address_that_a_job_calls(api, deployment, monkeypatch, capsys):
    farwatch, cron = (
        command_line(api, monkeypatch, capsys),
        create(api, "cron", type="heartbeat", period="1h"),
    )
    create(api, "cron job")
    status, url, _ = farwatch("ping-url", "cron")
    assert (status, farwatch("ping-url", cron[-16:])[1], api.get(url.strip()).text) == (0, url, "OK\n")
    assert api.get(cron).json()["status"] == "up"
    assert [farwatch("ping-url", name)[:2] for name in ("cron job", "absent")] == [(2, "")] * 2


def test_a_monitor_is_tested_before_it_is_saved(api, site):
    site.routes["/"] = Reply(200, "Closed")
    tried = api.post(
        f"{MONITORS}/test", json={"url": site.url(), "timeout": "60s", "expect": {"contains": "Open"}}
    ).json()
    assert (tried["status"], tried["status_code"], tried["timeout_s"], tried["timeout_cap_s"]) == (
        "down",
        200,
        15,
        15,
    )
    assert tried["diagnosis"]["assertions"][0]["passed"] is False
    assert listed(api) == []


@sqlite_only
def test_a_test_is_guarded_and_rate_limited(api, network):
    runtime.current().network = replace(network, allow_net=())
    with Site() as private:
        replies = [api.post(f"{MONITORS}/test", json={"url": private.url()}) for _ in range(21)]
    assert "blocked" in replies[0].json()["error"]
    assert (private.requests, replies[-1].status_code) == ([], 429)
