import pytest

from farwatch.maintenance.windows import load_windows, spans_of
from tests.support.api import client
from tests.support.monitors import audited, create, sqlite_only

WINDOWS = "/api/v1/maintenance"
NOW = {"name": "works", "start": "2027-01-15 08:00", "duration": "1h"}
LATER = {"name": "night", "at": "23:00", "duration": "30m"}


@pytest.fixture
def api(deployment):
    return client(deployment.backend)


def planned(api, fields, **more):
    """Returns its path."""
    return f"{WINDOWS}/{api.post(WINDOWS, json=fields | more).raise_for_status().json()['id']}"


def is_covered(deployment, name):
    now_ms = deployment.clock.now_ms()
    windows = load_windows(deployment.backend, "default")
    return bool(spans_of(windows, deployment.monitor(name), now_ms, now_ms + 1))


def test_a_window_is_created_sent_back_changed_and_deleted(api):
    path = planned(api, NOW)
    read = api.get(path)
    assert (read.json()["active"], read.json()["closes_at"]) == (True, "2027-01-15T09:00:00.000Z")
    assert api.post(WINDOWS, json=NOW).status_code == 409
    longer, as_read = {**read.json(), "duration": "2h"}, {"If-Match": read.headers["etag"]}
    assert api.put(path, json=longer, headers=as_read).json()["closes_at"] == "2027-01-15T10:00:00.000Z"
    assert api.put(path, json=longer, headers=as_read).status_code == 412
    assert api.delete(path).status_code == 204
    assert api.get(WINDOWS).json()["items"] == []
    actions = [entry["action"] for entry in audited(api, "maintenance.")]
    assert actions == ["maintenance.created", "maintenance.updated", "maintenance.deleted"]


@sqlite_only
def test_a_window_that_has_closed_is_not_served_from_a_cache_and_can_still_be_edited(api, deployment):
    etag = api.get(path := planned(api, NOW)).headers["etag"]
    deployment.clock.advance(7200)
    assert api.get(path, headers={"If-None-Match": etag}).status_code == 200
    assert api.delete(path, headers={"If-Match": etag}).status_code == 204


@sqlite_only
def test_a_window_follows_a_rename_and_does_not_silence_a_namesake(api, deployment):
    shop = create(api)
    path = planned(api, NOW, monitors="shop")
    api.patch(shop, json={"name": "store"}).raise_for_status()
    create(api)
    assert api.get(path).json()["monitors"] == api.get(WINDOWS).json()["items"][0]["monitors"] == ["store"]
    assert (is_covered(deployment, "store"), is_covered(deployment, "shop")) == (True, False)


@sqlite_only
def test_a_window_whose_monitors_are_deleted_never_comes_to_cover_the_others(api, deployment):
    shop, _ = create(api), create(api, "other")
    path = planned(api, NOW, monitors="shop")
    api.delete(shop)
    assert api.put(path, json=api.get(path).json()).status_code == 422
    assert not is_covered(deployment, "other")
    api.post(f"{shop}/restore").raise_for_status()
    assert api.get(path).json()["monitors"] == ["shop"]


@sqlite_only
def test_a_version_that_never_opened_is_not_kept(api, deployment):
    path = planned(api, LATER)
    deployment.clock.advance(60)
    api.put(path, json=LATER | {"duration": "1h"}).raise_for_status()
    assert len(load_windows(deployment.backend, "default")) == 1
