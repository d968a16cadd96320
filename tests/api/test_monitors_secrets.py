import pytest

from farwatch.fields.base import HIDDEN
from farwatch.monitors.store import spec_of
from tests.support.api import client
from tests.support.monitors import MONITORS, audited, create, sqlite_only
from tests.support.servers import Reply

pytestmark = sqlite_only

SECRETS = {"headers": {"X-Key": "hunter2-header"}, "body": "hunter2-body", "method": "POST"}


@pytest.fixture
def api(deployment):
    return client(deployment.backend)


def test_no_reply_or_audit_entry_holds_a_secret(api, deployment):
    shop = create(
        api, url="https://me:hunter2-password@shop.test/?token=hunter2-query&hunter2-bare", **SECRETS
    )
    api.patch(shop, json={"url": "https://shop.test/?token=hunter2-new", "headers": {"X-Key": "hunter2-new"}})
    viewer = client(deployment.backend, "viewer")
    assert viewer.get(shop).json()["url"] == f"https://shop.test/?token={HIDDEN}"
    for text in (viewer.get(shop).text, viewer.get(MONITORS).text, str(audited(api))):
        assert "hunter2" not in text
    assert api.get(shop).text.count("hunter2") == 1  # Whoever may edit the URL sees its query.
    assert [change["field"] for change in audited(api)[1]["details"]["changes"]] == ["url", "headers.X-Key"]
    assert viewer.get(MONITORS, params={"q": "hunter2"}).json()["items"] == []


def test_a_hidden_value_that_is_sent_back_keeps_the_stored_one(api, deployment, site):
    site.routes["/new"] = Reply(200)
    shop = create(api, url=site.url("/?token=abc&page=1"), **SECRETS)
    fields = {
        **api.get(shop).json(),
        "url": site.url(f"/new?page=2&token={HIDDEN}"),
        "headers": {"x-key": HIDDEN},
    }
    assert api.post(f"{shop}/test", json={**fields, "headers": {}}).status_code == 200
    assert api.put(shop, json=fields).status_code == 200
    deployment.run(1)
    for request in (site.requests[0], site.requests[-1]):
        assert (request.path, request.headers["X-Key"], request.body) == (
            "/new?page=2&token=abc",
            "hunter2-header",
            b"hunter2-body",
        )


@pytest.mark.parametrize(
    "url", ["https://evil.test/", "https://shop.test:8443/", "http://shop.test/", "http://shop.test:443/"]
)
def test_stored_secrets_do_not_follow_a_monitor_elsewhere(api, deployment, url):
    shop = create(api, url="https://shop.test/?token=abc", auth={"bearer": "hunter2"}, **SECRETS)
    moved = {"url": f"{url}?token={HIDDEN}"}
    for reply in (
        api.patch(shop, json=moved),
        api.put(shop, json={**api.get(shop).json(), **moved}),
        api.post(f"{shop}/test", json=moved),
    ):
        assert {error["field"] for error in reply.json()["errors"]} == {
            "url",
            "headers.X-Key",
            "body",
            "auth.bearer",
        }
    assert api.patch(shop, json={"url": url, "headers": None, "body": "new", "auth": None}).status_code == 200
    spec = spec_of(deployment.backend, deployment.monitor("shop"))
    assert (spec.headers, spec.auth, spec.body.get_secret_value()) == (None, None, "new")


def test_secrets_follow_an_upgrade_to_https(api, deployment):
    shop = create(api, url="http://shop.test/", **SECRETS)
    api.patch(shop, json={"url": "https://shop.test/"})
    spec = spec_of(deployment.backend, deployment.monitor("shop"))
    assert (spec.url, spec.body.get_secret_value()) == ("https://shop.test/", "hunter2-body")


def test_what_a_tcp_monitor_sends_does_not_follow_it_to_another_port(api):
    mail = create(api, type="tcp", host="mail.test", port=110, send="PASS hunter2")
    assert api.patch(mail, json={"port": 111}).json()["errors"][0]["field"] == "send"
    assert api.patch(mail, json={"host": "MAIL.test", "timeout": 3}).status_code == 200


def test_a_hidden_value_cannot_move_a_secret_to_a_field_that_is_shown(api):
    shop = create(api, **SECRETS)
    reply = api.patch(shop, json={"headers": {"X-Other": HIDDEN}, "expect": {"contains": HIDDEN}})
    assert {error["field"] for error in reply.json()["errors"]} == {"headers.X-Other"}
    assert api.patch(shop, json={"expect": {"contains": HIDDEN}}).json()["expect"]["contains"] == HIDDEN
    assert api.post(MONITORS, json={"name": "copy", "url": "a.test", "body": HIDDEN}).status_code == 422
