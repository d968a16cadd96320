import json

import boto3
import pytest
from moto.ses.models import ses_backends

from farwatch import aws
from farwatch.mail.send import send_mail
from farwatch.mail.settings import mail_configured
from tests.support.alerts import NASTY, TOKEN, TOPIC, MailServer, numbered
from tests.support.api import client
from tests.support.servers import Reply

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
on_moto = pytest.mark.parametrize("backend", ["aws"], indirect=True)


@pytest.fixture(autouse=True)
def _fresh_clients():
    aws._client.cache_clear()


def send(backend, network, account="default", **fields):
    """The first refusal, if there is one."""
    mail = {"to": ["a@example.com"], "subject": "s", "text": "t", "message_id": "m", **fields}
    return next(iter(send_mail(backend, network, account=account, **mail).values()), None)


@on_sqlite
def test_an_email_is_plain_text_whatever_the_monitor_is_called(alerting, mail_server):
    alerting.channel("ops", "email")
    event = alerting.event("monitor.down", detail=NASTY)
    event.monitor.name = "bücher =?utf-8?q?a=0ABcc:_x@evil.test?="
    alerting.emit(event)
    alerting.run(5)
    [message], [envelope] = mail_server.messages, mail_server.envelopes
    assert (envelope.mail_from, envelope.rcpt_tos) == (
        "farwatch@example.com",
        ["ops@example.com", "dev@example.com"],
    )
    assert message["Subject"] == "[Farwatch] bücher = ?utf-8?q?a=0ABcc:_x@evil.test?= is down"
    assert (message.get_content_type(), message["Bcc"]) == ("text/plain", None)
    assert 'line one line "two" <b>@channel' in message.get_content()
    assert "https://farwatch.test/incidents/i1" in message.get_content()


@on_sqlite
def test_mail_goes_in_the_clear_only_if_the_operator_says_so(backend, network, monkeypatch):
    monkeypatch.setenv("FARWATCH_MAIL_FROM", "farwatch@example.com")
    assert not mail_configured()
    with MailServer() as plain:
        monkeypatch.setenv("FARWATCH_SMTP_URL", f"smtp://127.0.0.1:{plain.port}")
        assert "STARTTLS" in send(backend, network).cause
        monkeypatch.setenv("FARWATCH_SMTP_URL", f"smtp://127.0.0.1:{plain.port}?starttls=off")
        send(backend, network)
    assert len(plain.envelopes) == 1


@on_sqlite
def test_a_wrong_password_leaves_the_mail_waiting(backend, network, mail_server, monkeypatch):
    monkeypatch.setenv("FARWATCH_SMTP_URL", f"smtp://farwatch:not-{TOKEN}@127.0.0.1:{mail_server.port}")
    refusal = send(backend, network)
    assert (refusal.cause, refusal.permanent) == ("the mail server answered 535 5.7.8", False)


@on_sqlite
def test_each_workspace_has_a_daily_allowance_that_failures_do_not_use(
    backend, network, mail_server, monkeypatch
):
    monkeypatch.setenv("FARWATCH_MAIL_PER_DAY", "2")
    mail_server.answer = "451 later"
    for _ in range(3):
        assert "451" in send(backend, network).cause
    mail_server.answer = "250 OK"
    send(backend, network, to=["a@example.com", "b@example.com"])
    refusal = send(backend, network)
    assert "2 emails a day" in refusal.cause
    send(backend, network, account="other")
    backend.clock.advance(refusal.retry_after_s)
    send(backend, network)
    assert len(mail_server.envelopes) == 3


@on_moto
def test_on_aws_mail_goes_through_ses(alerting, monkeypatch):
    monkeypatch.setenv("FARWATCH_MAIL_FROM", "farwatch@example.com")
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "notify")
    boto3.client("sesv2").create_email_identity(EmailIdentity="farwatch@example.com")
    alerting.channel("ops", "email")
    alerting.down()
    alerting.run(5)
    sent = ses_backends["123456789012"]["eu-central-1"].sent_messages
    assert sorted(sorted(set(one.destinations)) for one in sent) == [["dev@example.com"], ["ops@example.com"]]
    assert "Subject: [Farwatch] shop is down" in sent[0].raw_data
    assert "X-Farwatch-Id: evt_shop_1-" in sent[0].raw_data
    assert [one.result for one in alerting.log("ops")] == ["delivered"]


@on_sqlite
def test_in_the_ses_sandbox_an_unverified_address_silences_no_other(alerting, site, monkeypatch):
    accepted = []

    def sandbox(request):
        if "dev@example.com" in (to := request.json()["Destination"]["ToAddresses"]):
            return Reply(400, '{"__type": "MessageRejected", "message": "Email address is not verified."}')
        accepted.extend(to)
        return Reply(200, '{"MessageId": "made-by-ses"}')

    site.default = sandbox
    monkeypatch.setenv("AWS_ENDPOINT_URL_SESV2", site.url())
    monkeypatch.setenv("FARWATCH_MAIL_FROM", "farwatch@example.com")
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "notify")
    alerting.channel("ops", "email")
    alerting.down()
    alerting.run(60)
    assert accepted == ["ops@example.com"]
    assert alerting.log("ops")[-1].error.startswith("dev@example.com: AWS answered MessageRejected")


@on_moto
def test_sns_publishes_the_payload_to_topics_that_the_operator_allows(alerting):
    sns, sqs = boto3.client("sns"), boto3.client("sqs")
    queue = sqs.create_queue(QueueName="subscriber")["QueueUrl"]
    for name in ("default-alerts", "other-alerts"):
        topic = sns.create_topic(Name=name)["TopicArn"]
        sns.subscribe(
            TopicArn=topic, Protocol="sqs", Endpoint="arn:aws:sqs:eu-central-1:123456789012:subscriber"
        )
        alerting.channel(name, "sns", topic_arn=topic)
    alerting.down()
    alerting.run(1)
    received, report = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10)["Messages"]
    assert "not reaching channel other-alerts" in report["Body"]
    notification = json.loads(received["Body"])
    assert (notification["TopicArn"], notification["Subject"]) == (TOPIC, "[Farwatch] shop is down")
    assert numbered(json.loads(notification["Message"])["id"]) == "evt_shop_1"
    assert "FARWATCH_SNS_TOPICS" in alerting.log("other-alerts")[0].error


@on_sqlite
@pytest.mark.parametrize(
    ("fields", "setting"),
    [
        ({"type": "sns", "topic_arn": TOPIC.replace("default", "other")}, "FARWATCH_SNS_TOPICS"),
        ({"type": "email", "to": "ops@example.com"}, "FARWATCH_MAIL_FROM"),
    ],
)
def test_a_channel_that_the_operator_has_not_made_possible_is_refused(alerting, fields, setting):
    reply = client(alerting.backend).post("/api/v1/channels", json={"name": "ops", **fields})
    assert (reply.status_code, setting in reply.text) == (422, True)
