import json

import pytest

from farwatch.fields.times import format_time
from tests.support.api import client
from tests.support.monitors import command_line, create, sqlite_only
from tests.support.servers import Reply

INCIDENTS = "/api/v1/incidents"
PAGE = "<script>alert(1)</script>"


@pytest.fixture
def api(deployment, site):
    site.routes["/"] = Reply(503, PAGE, {"Content-Type": "text/html"})
    return client(deployment.backend)


def fail(api, deployment, site, name):
    path = create(api, name, url=site.url(), failure_threshold=1, locations="us-east-1")
    deployment.run(3)
    return path


def names(api, **query):
    return [incident["monitor"]["name"] for incident in api.get(INCIDENTS, params=query).json()["items"]]


def test_an_incident_has_a_timeline_a_diagnosis_and_an_inert_body(api, deployment, site):
    fail(api, deployment, site, "shop")
    (found,) = api.get(INCIDENTS, params={"state": "open"}).json()["items"]
    (seen,) = api.get(f"{INCIDENTS}/{found['id']}").json()["timeline"][0]["locations"]
    assert (found["state"], seen["name"], seen["diagnosis"]["assertions"][0]["actual"]) == (
        "open",
        "us-east-1",
        "503",
    )
    body = api.get(seen["body_path"])
    assert (body.text, body.headers["content-type"]) == (PAGE, "application/octet-stream")
    assert body.headers["content-disposition"].startswith("attachment")
    assert (body.headers["x-content-type-options"], "sandbox" in body.headers["content-security-policy"]) == (
        "nosniff",
        True,
    )
    assert api.get(seen["body_path"].replace("us-east-1", "eu-central-1")).status_code == 404


@sqlite_only
def test_incidents_are_filtered_and_paged(api, deployment, site):
    first = fail(api, deployment, site, "first")
    between = format_time(deployment.clock.now_ms())
    fail(api, deployment, site, "second")
    fail(api, deployment, site, "third")
    api.post(f"{first}/pause")
    deployment.run(1)
    assert names(api) == ["third", "second", "first"]
    assert names(api, state="open") == names(api, since=between) == ["third", "second"]
    assert (
        names(api, state="closed")
        == names(api, until=between)
        == names(api, monitor=first[-16:])
        == ["first"]
    )
    assert names(api, monitor=first[-16:], state="open") == names(api, since="9999-01-01T00:00:00Z") == []
    cursor = api.get(INCIDENTS, params={"limit": 1}).json()["next_cursor"]
    assert names(api, cursor=cursor, state="open") == ["second"]


@sqlite_only
@pytest.mark.parametrize("reason", ["paused", "deleted", "retargeted"])
def test_stopping_or_moving_a_monitor_closes_its_incident_with_that_reason(api, deployment, site, reason):
    site.routes["/well"] = Reply(200)
    shop = fail(api, deployment, site, "shop")
    method, body = {
        "paused": ("PATCH", {"paused": True}),
        "deleted": ("DELETE", None),
        "retargeted": ("PATCH", {"url": site.url("/well")}),
    }[reason]
    api.request(method, shop, json=body)
    deployment.run(1)
    assert [incident["close_reason"] for incident in api.get(INCIDENTS).json()["items"]] == [reason]


@sqlite_only
def test_the_commands_show_status_and_incidents(api, deployment, site, monkeypatch, capsys):
    farwatch = command_line(api, monkeypatch, capsys)
    assert (farwatch("status")[1], farwatch("incidents")[1]) == (
        "There are no monitors yet.\n",
        "No incidents.\n",
    )
    create(api, "a", paused=True, tags="web")
    fail(api, deployment, site, "shop")
    lines = farwatch("status")[1].splitlines()
    assert (lines[1].split()[:2], lines[-1]) == (["down", "shop"], "1 down, 1 paused")
    assert json.loads(farwatch("status", "--tag", "web", "--json")[1])["status"] == "paused"
    incident = json.loads(
        farwatch("incidents", "--open", "--monitor", "shop", "--since", "3650d", "--json")[1]
    )
    assert "us-east-1" in farwatch("incidents", incident["id"])[1]
    assert farwatch("incidents", "--monitor", "a")[1] == "No incidents.\n"
    refusal = "farwatch: no monitor has the name or id 'typo'\n"
    assert farwatch("incidents", "--monitor", "typo") == (2, "", refusal)
