"""Amazon SNS, with the webhook's payload as the message."""

import msgspec

from farwatch.alerts.alert import Alert, Sender
from farwatch.alerts.failure import Undelivered
from farwatch.aws import AwsError, call_aws
from farwatch.channels.topics import allows_topic
from farwatch.channels.types import SnsChannel

_MAX_SUBJECT_CHARS = 99


def send(channel: SnsChannel, alert: Alert, sender: Sender) -> None:
    arn = channel.topic_arn
    if not allows_topic(sender.workspace, arn):
        raise Undelivered("the operator has not allowed this topic in FARWATCH_SNS_TOPICS", permanent=True)
    in_order = {"MessageGroupId": sender.workspace, "MessageDeduplicationId": alert.id[-128:]}
    try:
        call_aws(
            "sns",
            arn.split(":")[3],
            "publish",
            TopicArn=arn,
            Subject=f"[Farwatch] {alert.title}".encode("ascii", "replace").decode()[:_MAX_SUBJECT_CHARS],
            Message=msgspec.json.encode(alert.payload).decode(),
            MessageAttributes={"type": {"DataType": "String", "StringValue": alert.type}},
            **(in_order if arn.endswith(".fifo") else {}),
        )
    except AwsError as error:
        raise Undelivered(str(error), permanent=error.permanent) from None
