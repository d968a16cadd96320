"""An empty deployment on either backend, living by a fake clock."""

import copy
import json
import threading
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from functools import cache
from unittest.mock import patch

from farwatch.backends import sqlite
from farwatch.backends.names import Names
from farwatch.backends.queues import QUEUES, RETIRED

REGIONS = ("eu-central-1", "us-east-1", "ap-southeast-1")
HOME_REGION = REGIONS[0]
NAMES = Names("test", "123456789012", HOME_REGION)


@contextmanager
def open_backend(kind, clock, tmp_path):
    if kind == "sqlite":
        with closing(sqlite.open_backend(tmp_path / "data", clock=clock, regions=REGIONS)) as backend:
            yield backend
    elif kind == "aws":
        from farwatch.backends import aws

        with _moto(clock):
            create_resources(NAMES)
            yield aws.open_backend(NAMES, regions=REGIONS, clock=clock)
    else:
        raise ValueError(f"no backend is called {kind!r}")


@contextmanager
def _moto(clock):
    from moto import mock_aws
    from moto.core.botocore_stubber import BotocoreStubber

    lock = threading.RLock()
    process_request = BotocoreStubber.process_request

    def one_at_a_time(stubber, request):
        with lock:  # moto loses conditional writes under threads.
            return process_request(stubber, request)

    replacements = {
        "botocore.session.create_loader": _shared_loader(),
        "moto.core.botocore_stubber.BotocoreStubber.process_request": one_at_a_time,
        "moto.s3.models.utcnow": lambda: _naive_utc(clock),
        # Its stand-in for `requests` would displace the transport that Apprise is confined to.
        "moto.core.models.responses_mock.start": lambda: None,
        **_faithful_sqs(clock),
    }
    with ExitStack() as stack:
        for target, replacement in replacements.items():
            stack.enter_context(patch(target, replacement))
        stack.enter_context(patch("moto.dynamodb.models.Table.__deepcopy__", _snapshot, create=True))
        stack.enter_context(mock_aws())
        yield


def _snapshot(table, _memo):
    """moto copies every item before each transaction. Ours replace items, and never change one."""
    saved = copy.copy(table)
    saved.items = copy.copy(table.items)
    saved.items.update({partition: dict(items) for partition, items in table.items.items()})
    return saved


def _naive_utc(clock):
    return datetime.fromtimestamp(clock.now_ms() / 1000, UTC).replace(tzinfo=None)


@cache
def _shared_loader():
    """Parsing the services' models again for each test would cost more than the test."""
    from botocore.loaders import create_loader

    return cache(create_loader)


def _faithful_sqs(clock):
    """Replacements that put moto's SQS on the clock, and correct it where it differs from SQS."""
    from moto.sqs import models

    add_message, receive_message = models.Queue.add_message, models.SQSBackend.receive_message
    remembered_until_ms = {}

    def add_unless_repeated(queue, message):
        # moto forgets a dedupe id with its message. A dead letter, received before, is no repeat.
        if queue.fifo_queue and not message.approximate_receive_count:
            key = (queue.queue_arn, message.deduplication_id)
            if clock.now_ms() < remembered_until_ms.get(key, 0):
                return
            remembered_until_ms[key] = clock.now_ms() + models.DEDUPLICATION_TIME_IN_SECONDS * 1000
        add_message(queue, message)

    def receive_in_order(backend, name, count, _wait_s, *args, **kwargs):
        # moto frees timed-out messages one by one, so the last of a group would come back first.
        pending = backend.get_queue(name).pending_messages
        pending -= {message for message in pending if message.visible}
        return receive_message(backend, name, count, 0, *args, **kwargs)

    return {
        "moto.sqs.models.unix_time": lambda: clock.now_ms() / 1000,
        "moto.sqs.models.unix_time_millis": clock.now_ms,
        "moto.sqs.models.Message.visible": property(lambda message: clock.now_ms() >= message.visible_at),
        "moto.sqs.models.Queue.add_message": add_unless_repeated,
        "moto.sqs.models.SQSBackend.receive_message": receive_in_order,
        "moto.sqs.models.SQSBackend.is_message_valid_based_on_retention_period": lambda *_: True,
    }


@cache
def _client(service, region=HOME_REGION):
    import boto3

    return boto3.Session().client(service, region)


def create_resources(names):
    region = names.home_region
    for table in (names.table, names.tail_table):
        _client("dynamodb", region).create_table(
            TableName=table,
            KeySchema=[
                {"AttributeName": "pk", "KeyType": "HASH"},
                {"AttributeName": "sk", "KeyType": "RANGE"},
            ],
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
            BillingMode="PAY_PER_REQUEST",
        )
    located = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
    _client("s3", region).create_bucket(Bucket=names.bucket, **located)
    for queue in [*QUEUES, *RETIRED]:
        for place in ([] if names.of_standby else REGIONS) if queue.regional else [region]:
            _create_queue(names, queue, place)


def _create_queue(names, queue, region):
    """Straight into moto: eighteen queues through boto3 would be most of the fixture's time."""
    from moto.sqs.models import sqs_backends

    sqs = sqs_backends[names.account][region]
    fifo = {"FifoQueue": "true"} if queue.fifo else {}
    dead_letters = sqs.create_queue(names.dead_letter_queue(queue), **fifo)
    policy = {"deadLetterTargetArn": dead_letters.queue_arn, "maxReceiveCount": queue.max_receives}
    sqs.create_queue(
        names.queue(queue), VisibilityTimeout=queue.visibility_s, RedrivePolicy=json.dumps(policy), **fifo
    )
