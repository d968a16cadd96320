"""The queues, in SQS."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from botocore.exceptions import ClientError

from farwatch.backends import limits
from farwatch.backends.aws.calls import attempts, aws_errors, error_code
from farwatch.backends.aws.clients import Clients
from farwatch.backends.errors import BackendError
from farwatch.backends.names import Names
from farwatch.backends.parallel import chunks
from farwatch.backends.queues import MAX_MESSAGE_BYTES, Depth, Message, Queue, Received

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient

ENTRIES_PER_BATCH = 10
BYTES_PER_BATCH = MAX_MESSAGE_BYTES
REDRIVE_WAIT_S = 1


class _Address(NamedTuple):
    client: SQSClient
    url: str
    dead_letter_url: str


class SqsQueues:
    def __init__(self, clients: Clients, names: Names, regions: tuple[str, ...]) -> None:
        self._clients = clients
        self._names = names
        self._regions = regions

    def send(self, queue: Queue, messages: Sequence[Message], region: str | None = None) -> None:
        limits.check_messages(queue, messages)
        with aws_errors():
            client, url, _ = self._address(queue, region)
            for batch in _batches(messages):
                _call_batch(client.send_message_batch, url, [_entry(message) for message in batch])

    def receive(self, queue: Queue, region: str | None = None) -> list[Received]:
        with aws_errors():
            client, url, _ = self._address(queue, region)
            return _receive(client, url, queue.batch_size, wait_s=0)

    def delete(self, queue: Queue, receipts: Sequence[str], region: str | None = None) -> None:
        with aws_errors():
            client, url, _ = self._address(queue, region)
            _delete(client, url, receipts)

    def retry_after(self, queue: Queue, receipt: str, delay_s: int, region: str | None = None) -> None:
        limits.check_retry_delay(delay_s)
        with aws_errors():
            client, url, _ = self._address(queue, region)
            try:
                client.change_message_visibility(
                    QueueUrl=url, ReceiptHandle=receipt, VisibilityTimeout=delay_s
                )
            except ClientError as error:
                if not _is_stale_receipt(error_code(error), str(error)):
                    raise

    def depth(self, queue: Queue, region: str | None = None) -> Depth:
        with aws_errors():
            client, url, dead_letter_url = self._address(queue, region)
            waiting, in_flight, delayed = _counts(client, url)
            return Depth(waiting, in_flight, delayed, dead=sum(_counts(client, dead_letter_url)))

    def redrive(self, queue: Queue, region: str | None = None) -> int:
        moved = 0
        with aws_errors():
            client, _, dead_letter_url = self._address(queue, region)
            while (room := limits.MAX_REDRIVE - moved) > 0:
                # Without a wait, SQS asks only some of its servers and may miss a short queue altogether.
                letters = _receive(client, dead_letter_url, min(room, ENTRIES_PER_BATCH), REDRIVE_WAIT_S)
                if not letters:
                    break
                # The first dedupe id may still be remembered, which would drop the message for good.
                messages = [
                    Message(letter.body, 0, letter.group, f"redrive-{letter.id}" if queue.fifo else None)
                    for letter in letters
                ]
                self.send(queue, messages, region)
                _delete(client, dead_letter_url, [letter.receipt for letter in letters])
                moved += len(letters)
        return moved

    def _address(self, queue: Queue, region: str | None) -> _Address:
        limits.check_region(queue, region, self._regions)
        client = self._clients.sqs(region)
        base = f"{client.meta.endpoint_url.rstrip('/')}/{self._names.account}"
        return _Address(
            client, f"{base}/{self._names.queue(queue)}", f"{base}/{self._names.dead_letter_queue(queue)}"
        )


def _batches(messages: Sequence[Message]) -> Iterator[list[Message]]:
    """No batch has two messages of a FIFO group: if only the first failed, the second would overtake it."""
    batch: list[Message] = []
    batch_bytes = 0
    for message in messages:
        size = len(message.body.encode())
        repeats_group = message.group and any(other.group == message.group for other in batch)
        if len(batch) == ENTRIES_PER_BATCH or batch_bytes + size > BYTES_PER_BATCH or repeats_group:
            yield batch
            batch, batch_bytes = [], 0
        batch.append(message)
        batch_bytes += size
    if batch:
        yield batch


def _entry(message: Message) -> dict[str, object]:
    fields = {
        "MessageBody": message.body,
        "DelaySeconds": message.delay_s,
        "MessageGroupId": message.group,
        "MessageDeduplicationId": message.dedupe_id,
    }
    return {name: value for name, value in fields.items() if value}


def _call_batch(call: Callable[..., Any], url: str, entries: Sequence[dict[str, object]]) -> None:
    """SQS answers 200 even when some entries failed. Repeat those, unless the fault is ours."""
    pending = [entry | {"Id": str(number)} for number, entry in enumerate(entries)]
    for _ in attempts():
        failures = {
            failure["Id"]: failure
            for failure in call(QueueUrl=url, Entries=pending).get("Failed", [])
            if not _is_stale_receipt(failure["Code"], failure.get("Message", ""))
        }
        if not failures:
            return
        if any(failure["SenderFault"] for failure in failures.values()):
            break
        pending = [entry for entry in pending if entry["Id"] in failures]
    codes = sorted({failure["Code"] for failure in failures.values()})
    raise BackendError(f"SQS failed {len(failures)} entries of a batch: {', '.join(codes)}")


def _is_stale_receipt(code: str, text: str) -> bool:
    """The message has been deleted or has timed out, and is no longer this consumer's concern."""
    if code == "InvalidParameterValue":
        return "ReceiptHandle" in text
    return code.endswith(("ReceiptHandleIsInvalid", "MessageNotInflight"))


def _receive(client: SQSClient, url: str, count: int, wait_s: int) -> list[Received]:
    reply = client.receive_message(
        QueueUrl=url, MaxNumberOfMessages=count, WaitTimeSeconds=wait_s, MessageSystemAttributeNames=["All"]
    )
    return [
        Received(
            id=message["MessageId"],
            receipt=message["ReceiptHandle"],
            body=message["Body"],
            group=message["Attributes"].get("MessageGroupId"),
            receive_count=int(message["Attributes"]["ApproximateReceiveCount"]),
            sent_ms=int(message["Attributes"]["SentTimestamp"]),
        )
        for message in reply.get("Messages", [])
    ]


def _delete(client: SQSClient, url: str, receipts: Sequence[str]) -> None:
    for batch in chunks(receipts, ENTRIES_PER_BATCH):
        _call_batch(client.delete_message_batch, url, [{"ReceiptHandle": receipt} for receipt in batch])


def _counts(client: SQSClient, url: str) -> list[int]:
    names: Any = [f"ApproximateNumberOfMessages{state}" for state in ("", "NotVisible", "Delayed")]
    attributes = client.get_queue_attributes(QueueUrl=url, AttributeNames=names)["Attributes"]
    return [int(attributes[name]) for name in names]
