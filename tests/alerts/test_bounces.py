"""Bounces and complaints. SES is a server on loopback, and its events arrive on the queue."""

import json

import pytest

from farwatch import aws
from farwatch.backends.queues import PAGES, Message
from farwatch.mail.feedback import BAD_CONFIRMATIONS_PER_DAY, CONFIRMATIONS_PER_MINUTE, DROPPED_FOR_MS
from farwatch.mail.send import send_mail
from farwatch.status_pages.subscribers import SUBSCRIBERS
from farwatch_cli.commands import admin, doctor
from farwatch_cli.main import main
from farwatch_cli.operator_backend import Opened
from tests.support.api import URL
from tests.support.servers import Reply
from tests.support.ses import bounce, complaint
from tests.support.status_pages import Acme

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


class Ses:
    def __init__(self, deployment, network, site):
        self.deployment, self.network, self.site = deployment, network, site

    @property
    def sent(self):
        return [request.json() for request in self.site.requests]

    def takes(self, address, kind):
        mail = {"to": [address], "subject": "s", "text": "t", "message_id": "m", "kind": kind}
        return not send_mail(self.deployment.backend, self.network, account="default", **mail)

    def report(self, make, sent=None, **fields):
        sent = sent or self.sent[-1]
        tags = {tag["Name"]: [tag["Value"]] for tag in sent["EmailTags"]}
        record = make(sent["Destination"]["ToAddresses"][0], tags, **fields)
        self.deployment.backend.queues.send(PAGES, [Message(json.dumps(record))])
        self.deployment.run(1)


@pytest.fixture
def ses(deployment, network, site, monkeypatch):
    site.default = Reply(200, '{"MessageId": "made-by-ses"}')
    monkeypatch.setenv("AWS_ENDPOINT_URL_SESV2", site.url())
    monkeypatch.setenv("FARWATCH_MAIL_FROM", "farwatch@example.com")
    monkeypatch.setenv("FARWATCH_MAIL_CONFIGURATION_SET", "farwatch-test-mail")
    monkeypatch.setenv("FARWATCH_PUBLIC_URL", URL)
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "notify")
    aws._client.cache_clear()
    yield Ses(deployment, network, site)
    aws._client.cache_clear()


@on_sqlite
@pytest.mark.parametrize(
    ("make", "fields", "about", "still_sent"),
    [
        (bounce, {}, "other", []),
        (bounce, {"bounceType": "Transient", "bounceSubType": "MailboxFull"}, "other", ["alert", "other"]),
        (complaint, {}, "confirmation", ["alert"]),
        (complaint, {}, "alert", []),
        (complaint, {"complaintFeedbackType": "not-spam"}, "alert", ["alert", "other"]),
    ],
)
def test_who_is_dropped_from_which_mail(ses, clock, make, fields, about, still_sent):
    assert ses.takes("Ops@example.com", about)
    assert ses.sent[0]["ConfigurationSetName"] == "farwatch-test-mail"
    ses.report(make, **fields)
    assert [kind for kind in ("alert", "other") if ses.takes("ops@example.com", kind)] == still_sent
    assert len(ses.sent) == 1 + len(still_sent)
    clock.advance(DROPPED_FOR_MS / 1000 + 1)
    assert ses.takes("ops@example.com", "other")


@on_sqlite
def test_the_doctor_names_an_address_that_misses_alerts_and_the_operator_can_allow_it(
    ses, backend, monkeypatch, capsys
):
    for command in (admin, doctor):
        monkeypatch.setattr(command, "open_deployment", lambda _: Opened(backend, URL))
    for address in ("stranger@example.com", "ops@example.com"):
        ses.takes(address, "other")
        ses.report(bounce)
    assert not ses.takes("ops@example.com", "alert")
    assert main(["doctor"]) == 1
    output = capsys.readouterr().out
    assert "alerts do not reach ops@example.com: mail to it bounced" in output
    assert "stranger" not in output
    assert [main(["admin", "allow-mail", "ops@example.com"]) for _ in range(2)] == [0, 2]
    assert ses.takes("ops@example.com", "alert")


@on_sqlite
def test_a_strangers_made_up_addresses_cause_few_bounces_and_stop_no_alert(ses, deployment, backend):
    acme = Acme(deployment, [])
    for number in range(40):
        acme.ask(f"nobody{number}@example.com", f"192.0.2.{number}").raise_for_status()
    reported = 0
    for _ in range(6):
        deployment.run(30)
        for sent in ses.sent[reported:]:
            ses.report(bounce, sent)
            reported += 1
    assert BAD_CONFIRMATIONS_PER_DAY <= len(ses.sent) <= BAD_CONFIRMATIONS_PER_DAY + CONFIRMATIONS_PER_MINUTE
    assert ses.takes("ops@example.com", "alert")


@on_sqlite
def test_a_subscriber_who_was_dropped_is_removed(ses, deployment, backend):
    acme = Acme(deployment, [])
    acme.ask("reader@example.com").raise_for_status()
    deployment.run(1)
    [subscriber] = SUBSCRIBERS.values(backend, acme.id)
    acme.visitor.post(subscriber.link("confirm")).raise_for_status()
    ses.report(complaint)
    acme.write("Payments are failing")
    acme.settle()
    assert (len(ses.sent), SUBSCRIBERS.values(backend, acme.id)) == (1, [])
