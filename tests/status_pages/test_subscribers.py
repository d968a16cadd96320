"""Subscribing, and the mail that follows."""

import pytest

from farwatch.status_pages import send, subscribers
from tests.support.status_pages import link_in

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
TROUBLE = ["[Acme] Investigating: Trouble", "[Acme] Resolved: Trouble"]


def subjects(inbox, to=None):
    return [message["Subject"] for message in inbox.messages if to in (None, message["To"])]


def confirmed(acme):
    listed = acme.owner.get(f"{acme.api}/subscribers").json()["items"]
    return {each["email"]: bool(each["confirmed_at"]) for each in listed}


def test_a_visitor_confirms_hears_the_news_and_leaves_with_one_click(inbox, acme):
    assert "Check your inbox" in acme.ask("Ada@example.com").text
    acme.settle()
    link = link_in(inbox.messages[0], "confirm")
    assert "<button" in acme.visitor.get(link).text
    acme.write("Before confirming")
    acme.settle()
    assert (confirmed(acme), len(inbox.messages)) == ({"ada@example.com": False}, 1)

    assert "You are subscribed" in acme.visitor.post(link).text
    incident = acme.write("Payments fail", components=["Store"])
    acme.update(incident, "identified", "Only for the page.", notify=False)
    acme.update(incident, "resolved", "Mended.")
    acme.settle()
    assert subjects(inbox)[1:] == ["[Acme] Investigating: Payments fail", "[Acme] Resolved: Payments fail"]

    leave = link_in(inbox.messages[-1], "unsubscribe")
    assert f"List-Unsubscribe: <https://farwatch.test{leave}>\r\n".encode() in inbox.envelopes[-1].content
    assert inbox.messages[-1]["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    acme.visitor.get(leave).raise_for_status()
    assert confirmed(acme) == {"ada@example.com": True}
    assert leave.split("/")[4] not in acme.owner.get(f"{acme.api}/subscribers").text
    acme.visitor.post(leave, data={"List-Unsubscribe": "One-Click"}).raise_for_status()
    acme.write("After leaving")
    acme.settle()
    assert (confirmed(acme), len(inbox.messages)) == ({}, 3)


@on_sqlite
def test_one_inbox_gets_few_requests_however_it_is_spelt_and_whoever_asks(inbox, acme):
    emails = ["ada@example.com"] * 3 + [f"a.da+{number}@example.com" for number in range(10)]
    replies = [acme.ask(email, f"192.0.2.{number}") for number, email in enumerate(emails)]
    acme.settle()
    assert {reply.status_code for reply in replies} == {200}
    assert replies[0].text == replies[1].text
    assert len(inbox.messages) == 3


@on_sqlite
def test_one_visitor_and_one_workspace_can_ask_only_so_often(inbox, acme):
    one_line = [acme.ask(f"a{number}@example.com", f"2001:db8::{number:x}") for number in range(25)]
    assert [reply.status_code for reply in one_line] == [200] * 20 + [429] * 5
    assert "Too many requests to subscribe" in one_line[-1].text
    many = [acme.ask(f"b{number}@example.com", f"192.0.2.{number}").status_code for number in range(85)]
    assert many == [200] * 80 + [429] * 5


@on_sqlite
def test_a_bad_address_or_an_old_link_is_explained(inbox, acme, clock):
    assert "expected an email address" in acme.ask("ada@example.com\r\nBcc: eve@example.com").text
    acme.ask("ada@example.com")
    acme.settle()
    clock.advance(25 * 3600)
    assert "has expired" in acme.visitor.post(link_in(inbox.messages[0], "confirm")).text
    assert confirmed(acme) == {}


@on_sqlite
def test_a_page_offers_no_subscription_without_mail(acme):
    assert "<form" not in acme.get().text
    assert acme.ask("ada@example.com").status_code == 404


@on_sqlite
def test_a_full_list_takes_no_one_else(inbox, acme, monkeypatch):
    monkeypatch.setattr(subscribers, "MAX_SUBSCRIBERS", 1)
    acme.subscribe(inbox, "ada@example.com")
    with pytest.raises(Exception, match="409"):
        acme.subscribe(inbox, "bob@example.com")


@on_sqlite
def test_an_outage_is_mailed_at_once_and_its_end_no_sooner_than_five_minutes_on(
    inbox, acme, shop, deployment
):
    acme.subscribe(inbox, "ada@example.com")
    shop.fail()
    deployment.run(70)
    shop.recover()
    deployment.run(120)
    assert (acme.states, subjects(inbox)) == ({"Store": "up"}, ["[Acme] Down: Store"])
    deployment.run(190)
    assert subjects(inbox) == ["[Acme] Down: Store", "[Acme] Recovered: Store"]


@on_sqlite
def test_news_waits_out_a_failing_server_and_reaches_everyone_once_in_order(
    inbox, acme, deployment, monkeypatch
):
    emails = [f"reader{number}@example.com" for number in range(7)]
    for email in emails:
        acme.subscribe(inbox, email)
    monkeypatch.setattr(send, "TURN_S", 0)
    inbox.answer = "451 try later"
    acme.update(acme.write("Trouble"), "resolved", "Mended.")
    deployment.run(90)
    inbox.answer = "250 OK"
    deployment.run(6 * 60)
    assert [subjects(inbox, email) for email in emails] == [TROUBLE] * 7


def test_news_is_retried_after_the_clock_is_set_back(inbox, acme, deployment):
    acme.subscribe(inbox, "ada@example.com")
    inbox.answer = "451 try later"
    acme.write("Trouble")
    acme.settle()
    inbox.answer = "250 OK"
    deployment.step_clock(-3600)
    deployment.run(130)
    assert subjects(inbox, "ada@example.com") == TROUBLE[:1]


def test_a_subscriber_who_is_refused_for_now_holds_up_no_other(inbox, acme, deployment):
    for name in ("ada", "bob", "cyd"):
        acme.subscribe(inbox, f"{name}@example.com")
    first, *others = confirmed(acme)
    inbox.refuses[first] = "452 4.2.2 mailbox full"
    incident = acme.write("Trouble")
    acme.settle()
    inbox.refuses.clear()
    acme.update(incident, "resolved", "Mended.")
    acme.settle()
    assert [subjects(inbox, email) for email in (first, *others)] == [[], TROUBLE, TROUBLE]
    deployment.run(150)
    assert [subjects(inbox, email) for email in (first, *others)] == [TROUBLE] * 3


@on_sqlite
def test_requests_to_confirm_cannot_use_up_the_allowance_for_news(inbox, acme, monkeypatch):
    monkeypatch.setenv("FARWATCH_MAIL_PER_DAY", "2")
    acme.subscribe(inbox, "ada@example.com")
    for number in range(4):
        acme.ask(f"stranger{number}@example.com")
    acme.settle()
    acme.write("Trouble")
    acme.settle()
    assert subjects(inbox) == ["[Acme] Confirm your subscription", "[Acme] Investigating: Trouble"]
