import sqlite3
from contextlib import closing

import pytest

from farwatch import purge
from farwatch.backends.errors import BackendError
from farwatch.incidents import purge as incident_purge
from farwatch.maintenance.windows import load_windows
from farwatch.monitors import lifecycle
from farwatch.monitors.shards import load_shards
from farwatch.store import ownership
from farwatch_cli.local.invoke import invoke, scheduled_event
from tests.support.api import PASSWORD, client
from tests.support.backends import NAMES
from tests.support.monitors import MONITORS, audited, create, listed, sqlite_only
from tests.support.servers import Reply
from tests.support.status_pages import Acme

WEEK_S = 7 * 86400
DOOMED = "doomed-workspace"


@pytest.fixture
def api(deployment, site):
    site.routes["/"] = Reply(200)
    return client(deployment.backend)


def with_an_outage(api, deployment, site, name="shop"):
    site.routes[f"/{name}"] = Reply(200)
    path = create(api, name, url=site.url(f"/{name}"), failure_threshold=1, locations="us-east-1", key=name)
    deployment.run(1)
    site.routes[f"/{name}"] = Reply(503, "closed")
    api.post(f"{path}/check")
    deployment.run(3)
    return path


def keep_house(deployment, rounds=5):
    """The purge of history takes several runs of the compactor."""
    for _ in range(rounds):
        invoke("compact", scheduled_event(deployment.clock.now_ms()))
        deployment.clock.advance(3600)
        deployment.tick()
        deployment.run(0)


def traces(deployment, text):
    """The partition of every item, and the key of every blob, that holds the text anywhere."""
    backend = deployment.backend
    if (deployment.folder / "data").exists():
        rows = []
        for name in ("table.db", "tail.db"):
            with closing(sqlite3.connect(deployment.folder / "data" / name)) as database:
                rows += [(row[0], row) for row in database.execute("SELECT * FROM items")]
    else:
        import boto3

        scan = boto3.client("dynamodb").get_paginator("scan")
        pages = (page for name in (NAMES.table, NAMES.tail_table) for page in scan.paginate(TableName=name))
        live = (item for page in pages for item in page["Items"] if not _expired(item, deployment))
        rows = [(item["pk"]["S"], item) for item in live]
    rows += [(blob.key, (blob.key, backend.blobs.get(blob.key))) for blob in backend.blobs.list("")]
    return {place for place, row in rows if text in repr(row)}


def _expired(item, deployment):
    return "expires" in item and int(item["expires"]["N"]) * 1000 <= deployment.clock.now_ms()


def test_a_purged_monitor_leaves_only_its_audit_trail_and_frees_its_place(api, deployment, site):
    shop = with_an_outage(api, deployment, site)
    with_an_outage(api, deployment, site, "other")
    api.delete(shop)
    deployment.run(1)
    deployment.clock.advance(WEEK_S - 3 * 3600)
    keep_house(deployment, 2)
    assert {"monitors#default", "incidents#default"} <= traces(deployment, shop[-16:])

    keep_house(deployment)
    assert traces(deployment, shop[-16:]) == {"audit#default"}
    assert [entry["action"] for entry in audited(api)][-2:] == ["monitor.purge_begun", "monitor.purged"]
    assert load_shards(deployment.backend)[0].value.load == 1
    assert [found["monitor"]["name"] for found in api.get("/api/v1/incidents").json()["items"]] == ["other"]


@sqlite_only
def test_a_restored_monitor_keeps_its_incidents_and_is_not_purged(api, deployment, site):
    shop = with_an_outage(api, deployment, site)
    api.delete(shop)
    deployment.clock.advance(WEEK_S - 60)
    assert api.post(f"{shop}/restore", json={"paused": True}).status_code == 200
    keep_house(deployment, 1)
    assert (listed(api), len(api.get("/api/v1/incidents").json()["items"])) == (["shop"], 1)


@sqlite_only
def test_a_monitor_cannot_be_restored_after_the_grace_period(api, deployment, site, monkeypatch):
    monkeypatch.setenv("FARWATCH_DELETION_GRACE", "1h")
    api.delete(shop := create(api, url=site.url()))
    deployment.clock.advance(3600)
    assert api.post(f"{shop}/restore").status_code == 409
    assert api.get(f"{MONITORS}/deleted").json()["items"] == []


@sqlite_only
def test_a_restore_loses_to_a_purge_that_has_just_begun(api, deployment, site, monkeypatch):
    api.delete(shop := create(api, url=site.url()))
    save = lifecycle.save_monitors

    def overtaken(*arguments):
        deployment.clock.advance(WEEK_S)
        purge.purge_if_due(deployment.backend)
        deployment.clock.advance(-WEEK_S)
        return save(*arguments)

    monkeypatch.setattr(purge, "MONITOR_HOOKS", [lambda *_: False])
    monkeypatch.setattr(lifecycle, "save_monitors", overtaken)
    assert (api.post(f"{shop}/restore").status_code, listed(api)) == (409, [])


@sqlite_only
@pytest.mark.parametrize("fails_at", range(4))
def test_a_purge_that_is_cut_short_carries_on(api, deployment, site, monkeypatch, fails_at):
    api.delete(shop := with_an_outage(api, deployment, site))
    deployment.run(1)
    deployment.clock.advance(WEEK_S)
    table, calls = deployment.backend.table, iter(range(1000))
    monkeypatch.setattr(incident_purge, "MOST_PER_CALL", 1)
    monkeypatch.setattr(ownership, "MOST_PER_CALL", 1)

    def failing(real):
        def write(*writes):
            if next(calls) == fails_at:
                raise BackendError("cut short")
            real(*writes)

        return write

    with monkeypatch.context() as patch:
        patch.setattr(table, "write", failing(table.write))
        patch.setattr(table, "write_many", failing(table.write_many))
        with pytest.raises(BackendError):
            purge.purge_if_due(deployment.backend)
    assert "monitors#default" in traces(deployment, shop[-16:])
    keep_house(deployment)
    assert traces(deployment, shop[-16:]) == {"audit#default"}


@sqlite_only
def test_a_deleted_channel_leaves_no_delivery_log(api, deployment, receiver):
    gone, kept = (
        api.post("/api/v1/channels", json={"name": name, "url": receiver.url()}).json()["id"] for name in "ab"
    )
    for channel in (gone, kept):
        api.post(f"/api/v1/channels/{channel}/test").raise_for_status()
    api.delete(f"/api/v1/channels/{gone}").raise_for_status()
    deployment.run(5)
    assert traces(deployment, gone) == {"audit#default"}
    assert "attempts#default" in traces(deployment, kept)


def test_a_deleted_workspace_stops_at_once_and_leaves_only_its_audit_trail(
    api, deployment, site, receiver, monkeypatch
):
    monkeypatch.setattr(purge, "CHANGES_PER_CALL", 2)
    create(api, "bystander", url=site.url(), interval="24h")
    owner = client(deployment.backend, workspace=DOOMED)
    for path, body in {
        "channels": {"name": "ops", "url": receiver.url("/hook")},
        "maintenance": {"name": "night", "at": "04:00", "duration": "30m"},
        "nodes": {"name": "office"},
        "jobs": {"target": site.url(), "tests": ["http"]},
    }.items():
        owner.post(f"/api/v1/{path}", json=body).raise_for_status()
    cron = create(owner, "cron", type="heartbeat", period="1d")
    page = Acme(deployment, [{"monitor": "cron", "name": "Backups"}], DOOMED)
    page.write("Backups are late")
    hourly = {"name": "works", "cron": "0 * * * *", "duration": "2h", "monitors": "cron"}
    window = owner.post("/api/v1/maintenance", json=hourly).json()
    page.settle()
    owner.put(f"/api/v1/maintenance/{window['id']}", json={**window, "duration": "3h"}).raise_for_status()
    assert any(version.until_ms for version in load_windows(deployment.backend, DOOMED))
    assert page.get().status_code == 200
    owner.get(owner.get(f"{cron}/ping-url").json()["url"]).raise_for_status()
    create(owner, "paused", paused=True)
    with_an_outage(owner, deployment, site)
    incident = owner.get("/api/v1/incidents").json()["items"][0]["id"]
    owner.post(f"/api/v1/incidents/{incident}/notes", json={"text": "looking"}).raise_for_status()
    assert len(receiver.requests) == 1

    owner.post("/api/v1/workspace/delete", json={"password": PASSWORD}).raise_for_status()
    deployment.run(125)  # Checks that were already dispatched may still run.
    site.requests.clear()
    deployment.run(60)
    assert ([request for request in site.requests if request.path == "/shop"], len(receiver.requests)) == (
        [],
        1,
    )

    assert page.get().status_code == 404

    deployment.clock.advance(WEEK_S)
    keep_house(deployment, 6)
    for text in (page.id, window["id"], cron[-16:], "acme", "Backups"):
        assert traces(deployment, text) <= {f"audit#{DOOMED}"}, text
    assert traces(deployment, DOOMED) == {f"audit#{DOOMED}", "audit#platform"}
    assert traces(deployment, owner.person.email) == {f"audit#{DOOMED}", "audit#platform"}
    assert (listed(api), load_shards(deployment.backend)[0].value.load) == (["bystander"], 1)
