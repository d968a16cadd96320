"""Calling the Lambda handlers with the events that AWS would send."""

import time
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

from farwatch.backends import LOCAL, Backend
from farwatch.backends.queues import Queue, Received
from farwatch_functions.catalogue import function_for

_ACCOUNT = "000000000000"


class Context:
    memory_limit_in_mb = 0

    def __init__(self, function: str, region: str) -> None:
        self.function_name = function
        self.invoked_function_arn = f"arn:aws:lambda:{region}:{_ACCOUNT}:function:{function}"
        self.aws_request_id = str(uuid.uuid4())
        self._deadline = time.monotonic() + function_for(function).timeout_s

    def get_remaining_time_in_millis(self) -> int:
        return round((self._deadline - time.monotonic()) * 1000)


def invoke(function: str, event: dict[str, Any], region: str | None = None) -> Any:
    return import_module(f"farwatch_functions.{function}").handler(event, Context(function, region or LOCAL))


def scheduled_event(at_ms: int) -> dict[str, Any]:
    return {
        "version": "0",
        "id": str(uuid.uuid4()),
        "detail-type": "Scheduled Event",
        "source": "aws.events",
        "account": _ACCOUNT,
        "time": datetime.fromtimestamp(at_ms // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "region": LOCAL,
        "resources": [],
        "detail": {},
    }


def sqs_event(queue: Queue, messages: Sequence[Received], region: str | None) -> dict[str, Any]:
    arn = (
        f"arn:aws:sqs:{region or LOCAL}:{_ACCOUNT}:farwatch-local-{queue.name}{'.fifo' if queue.fifo else ''}"
    )
    return {
        "Records": [
            {
                "messageId": message.id,
                "receiptHandle": message.receipt,
                "body": message.body,
                "attributes": {
                    "ApproximateReceiveCount": str(message.receive_count),
                    "SentTimestamp": str(message.sent_ms),
                    **({"MessageGroupId": message.group} if message.group else {}),
                },
                "messageAttributes": {},
                "eventSource": "aws:sqs",
                "eventSourceARN": arn,
                "awsRegion": region or LOCAL,
            }
            for message in messages
        ]
    }


def feed(backend: Backend, queue: Queue, messages: Sequence[Received], region: str | None) -> list[Received]:
    """As an event source mapping does: invoke, and delete the messages that passed. Returns the others."""
    reply = invoke(queue.function, sqs_event(queue, messages, region), region)
    failed = {failure["itemIdentifier"] for failure in reply["batchItemFailures"]}
    backend.queues.delete(
        queue, [message.receipt for message in messages if message.id not in failed], region
    )
    return [message for message in messages if message.id in failed]
