"""Consuming a batch of SQS messages, so that each fails and is retried on its own."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    SqsFifoPartialProcessor,
    process_partial_response,
)
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSEvent, SQSRecord

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError
from farwatch.backends.parallel import in_parallel
from farwatch.backends.queues import QUEUES, Queue, retry_delay_s
from farwatch_functions.observability import logger


def queue_of(record: SQSRecord) -> Queue:
    name = record.event_source_arn.removesuffix(".fifo").rpartition("-")[2]
    return next(queue for queue in QUEUES if queue.name == name)


def consume(backend: Backend, event: SQSEvent, handle: Callable[[str], object]) -> PartialItemFailureResponse:
    """Messages run side by side, except within a FIFO group: there a failure also returns those after it."""
    records = list(event.records)
    queue = queue_of(records[0])
    groups: dict[str, list[dict[str, Any]]] = {}
    for record in records:
        groups.setdefault(record.attributes.message_group_id or record.message_id, []).append(
            record.raw_event
        )

    def handle_record(record: SQSRecord) -> None:
        try:
            handle(record.body)
        except BackendError as error:
            logger.warning("a message of the %s queue will be retried: %s", queue.name, error)
            raise
        except Exception:
            logger.exception("a message of the %s queue failed", queue.name)
            raise

    def process(group: list[dict[str, Any]]) -> PartialItemFailureResponse:
        processor = SqsFifoPartialProcessor() if queue.fifo else BatchProcessor(EventType.SQS)
        processor.raise_on_entire_batch_failure = False
        return process_partial_response({"Records": group}, handle_record, processor)

    failures = [
        failure for reply in in_parallel(process, groups.values()) for failure in reply["batchItemFailures"]
    ]
    failed = {failure["itemIdentifier"] for failure in failures}
    for record in records:
        if record.message_id in failed:
            _retry_soon(backend, queue, record)
    return {"batchItemFailures": failures}


def _retry_soon(backend: Backend, queue: Queue, record: SQSRecord) -> None:
    """If even this fails, the message returns after its visibility timeout."""
    delay_s = retry_delay_s(int(record.attributes.approximate_receive_count))
    with suppress(BackendError):
        backend.queues.retry_after(
            queue, record.receipt_handle, delay_s, record.aws_region if queue.regional else None
        )
