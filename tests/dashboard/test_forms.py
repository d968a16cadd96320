"""What a person sees after a double click, a reload, or a change in another tab."""

import pytest

from farwatch.workspaces import accounts
from farwatch_functions.api.submissions import SHOWN_MS
from tests.api.test_every_form import join
from tests.support.alerts import MailServer
from tests.support.api import PASSWORD, URL, client
from tests.support.pages import browser

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def secrets_on(page):
    return [each.text for each in page.select(".copyable code")]


def double_click(page, button, changes=None):
    """The browser drops the first reply, with its cookies."""
    cookies = list(page.api.cookies.jar)
    page.submit(button, changes)
    page.api.cookies.clear()
    for cookie in cookies:
        page.api.cookies.jar.set_cookie(cookie)
    return page.submit(button, changes)


def test_a_secret_survives_a_double_click_and_a_reload_for_a_few_minutes_in_one_session(me, backend):
    me.open("/settings/nodes").submit("Add node", {"name": "office"})
    page = me.open("/settings/nodes")
    first, second = page.submit("Replace token"), page.submit("Replace token")
    address = second.reply.url
    assert secrets_on(first) == secrets_on(second) == secrets_on(me.open(address)) != []
    assert secrets_on(browser(backend).open(address)) == secrets_on(browser().open(address)) == []
    backend.clock.advance(SHOWN_MS / 1000 + 1)
    for late in (me.open(address), page.submit("Replace token")):
        assert (late.status, late.path, secrets_on(late)) == (200, "/settings/nodes", [])
    actions = [entry["action"] for entry in client(backend).get("/api/v1/audit").json()["items"]]
    assert sum(action.startswith("node.") for action in actions) == 2


@on_sqlite
def test_a_kept_page_ends_with_its_session(me):
    made = me.open("/settings/tokens").submit("Create token", {"name": "ci"})
    copy = browser()
    copy.cookies = me.cookies
    made.submit("Sign out")
    assert copy.open(made.reply.url).path == "/sign-in"


@on_sqlite
def test_one_page_can_send_other_values_and_a_refused_form_can_be_sent_again(me, backend):
    page = me.open("/settings/nodes")
    for name in ("one", "two"):
        page.submit("Add node", {"name": name})
    other = me.open("/settings/nodes")
    assert other.submit("Add node", {"name": "one"}).status == 409
    client(backend).delete("/api/v1/nodes/one").raise_for_status()
    assert secrets_on(other.submit("Add node", {"name": "one"}))


@on_sqlite
def test_a_form_of_a_workspace_that_was_left_changes_nothing(me, backend):
    page = me.open("/settings")
    join(backend, me.person, "other")
    client(backend).delete(f"/api/v1/members/{me.person.id}").raise_for_status()
    me.open("/settings/account").submit("Open")
    refused = page.submit("Rename", {"name": "Renamed"})
    assert (refused.status, "nothing was changed" in refused.text) == (403, True)
    assert "Renamed" not in me.open("/settings").reply.text


@on_sqlite
def test_forms_that_end_their_own_access_survive_a_double_click(deployment, backend):
    me, new = browser(), "another long password"
    setup = me.open(accounts.setup_link(backend).url(""))
    assert (
        "is set up"
        in double_click(setup, "Create account", {"email": "a@example.com", "password": PASSWORD}).text
    )
    change = {"current_password": PASSWORD, "password": new}
    changed = double_click(me.open("/settings/account"), "Change password", change)
    assert (changed.path, "password is changed" in changed.text) == ("/settings/account", True)
    double_click(changed, "Create workspace", {"name": "Second"})
    deleted = double_click(me.open("/settings/delete"), "Delete workspace", {"password": new})
    assert "Second is deleted" in deleted.text
    assert len(me.get("/api/v1/session").json()["workspaces"]) == 1


@on_sqlite
def test_another_site_cannot_replay_a_sign_in(deployment, backend):
    fields = {"email": client(backend).person.email, "password": PASSWORD, "form_key": "known"}
    assert browser().post("/sign-in", data=fields).url.path == "/"
    replay = browser().post("/sign-in", data=fields, headers={"Sec-Fetch-Site": "cross-site"})
    assert (replay.status_code, "set-cookie" in replay.headers) == (403, False)


@on_sqlite
def test_an_update_from_an_old_tab_warns_before_it_reopens_an_incident(me, backend):
    api = client(backend)
    page = api.post("/api/v1/status-pages", json={"name": "Acme", "slug": "acme"}).json()["id"]
    incidents = f"/status-pages/{page}/incidents"
    path = f"{incidents}/{api.post('/api/v1' + incidents, json={'title': 'Slow', 'text': 'a'}).json()['id']}"
    old_tab = me.open(path)
    me.open(path).submit("Post update", {"text": "Fixed.", "stage": "resolved"})
    warned = old_tab.submit("Post update", {"text": "Still looking."})
    assert "was resolved after you opened the page" in warned.text
    assert api.get("/api/v1" + path).json()["resolved"]
    warned.submit("Post update")
    assert api.get("/api/v1" + path).json()["updates"][-1]["text"] == "Still looking."


@on_sqlite
def test_forms_that_send_mail_send_one(me, deployment, backend, monkeypatch):
    with MailServer() as inbox:
        monkeypatch.setenv("FARWATCH_SMTP_URL", f"smtp://127.0.0.1:{inbox.port}?starttls=off")
        monkeypatch.setenv("FARWATCH_MAIL_FROM", "farwatch@example.com")
        monkeypatch.setenv("FARWATCH_PUBLIC_URL", URL)
        client(backend).post("/api/v1/status-pages", json={"name": "Acme", "slug": "acme", "published": True})
        deployment.run(5)
        visitor = browser()
        double_click(visitor.open("/forgot-password"), "Mail me a link", {"email": me.person.email})
        asked = double_click(visitor.open("/status/acme/"), "Subscribe", {"email": "reader@example.com"})
        assert (asked.reply.request.method, "Check your inbox" in asked.text) == ("GET", True)
        deployment.run(5)
    assert sorted(mail["To"] for mail in inbox.messages) == sorted([me.person.email, "reader@example.com"])
    backend.clock.advance(SHOWN_MS / 1000 + 1)
    assert visitor.open(asked.reply.url).path == "/status/acme/"
