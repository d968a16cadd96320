"""What AWS does and moto never does, injected as HTTP replies so that botocore's own handling runs."""

import io
import json
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ReadTimeoutError
from moto.core.botocore_stubber import BotocoreStubber
from urllib3 import HTTPResponse

from farwatch.backends.aws.calls import ATTEMPTS, THROTTLED_ATTEMPTS
from farwatch.backends.aws.clients import REQUEST_ATTEMPTS
from farwatch.backends.errors import BackendError, Conflict
from farwatch.backends.queues import ALERTS, RESULTS, Message
from farwatch.backends.table import ABSENT, Delete, Key, Put
from farwatch.monitors.record import MONITORS
from tests.support.backends import NAMES, open_backend
from tests.support.deployment import WORKSPACE

A, B = Key("p", "a"), Key("p", "b")


@pytest.fixture
def backend(clock, tmp_path):
    with open_backend("aws", clock, tmp_path) as opened:
        yield opened


class Wire:
    """Records requests by operation, and lets queued faults answer them in moto's place."""

    def __init__(self):
        self.faults = defaultdict(list)
        self.requests = defaultdict(list)
        self.pauses = []

    def answer(self, operation, request, moto):
        is_json = "X-Amz-Target" in request.headers
        self.requests[operation].append(json.loads(request.body) if is_json else None)
        return self.faults[operation].pop(0)(request, moto) if self.faults[operation] else moto()


@pytest.fixture
def wire(backend, monkeypatch):
    wire, moto = Wire(), BotocoreStubber.__call__

    def intercept(stubber, event_name, request, **_):
        return wire.answer(event_name.split(".")[-1], request, lambda: moto(stubber, event_name, request))

    monkeypatch.setattr(BotocoreStubber, "__call__", intercept)
    monkeypatch.setattr("farwatch.backends.aws.calls.sleep", wire.pauses.append)
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    return wire


def reply(status, body):
    data = (body if isinstance(body, str) else json.dumps(body)).encode()
    return lambda request, _: AWSResponse(
        request.url, status, {}, HTTPResponse(io.BytesIO(data), preload_content=False)
    )


def refusal(code, **fields):
    return reply(400, {"__type": code, **fields})


def cancelled(*codes):
    return refusal("TransactionCanceledException", CancellationReasons=[{"Code": code} for code in codes])


def failed(entry, code="InternalError", ours=False):
    return reply(200, {"Successful": [], "Failed": [{"Id": entry, "Code": code, "SenderFault": ours}]})


def timeout(request, _):
    raise ReadTimeoutError(endpoint_url=request.url)


def lost_reply(request, moto):
    moto()
    timeout(request, moto)


def all_unprocessed(request, moto):
    items = json.loads(request.body)["RequestItems"]
    return reply(200, {"Responses": {}, "UnprocessedItems": items, "UnprocessedKeys": items})(request, moto)


def sent(wire):
    return [[entry["MessageBody"] for entry in call["Entries"]] for call in wire.requests["SendMessageBatch"]]


def test_clients_are_built_on_first_use_and_only_once(backend, monkeypatch):
    built, build = [], boto3.Session.client

    def record(session, service, *args, **kwargs):
        built.append(service)
        return build(session, service, *args, **kwargs)

    monkeypatch.setattr(boto3.Session, "client", record)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: backend.queues.send(ALERTS, [Message("x")]), range(8)))
    assert built == ["sqs"]


def test_a_single_write_is_not_a_transaction(backend, wire):
    backend.table.write(Put(A, b"", ABSENT))
    backend.table.write(Delete(A))
    assert list(wire.requests) == ["PutItem", "DeleteItem"]


def test_unprocessed_writes_and_reads_are_repeated_in_batches_that_dynamodb_accepts(backend, wire):
    keys = [Key("p", str(n)) for n in range(110)]
    wire.faults.update(BatchWriteItem=[all_unprocessed], BatchGetItem=[all_unprocessed])
    backend.table.write_many([Put(key, b"x") for key in keys])
    assert set(backend.table.get_many(keys)) == set(keys)
    writes, reads = (
        [call["RequestItems"][NAMES.table] for call in wire.requests[operation]]
        for operation in ("BatchWriteItem", "BatchGetItem")
    )
    assert [len(batch) for batch in writes] == [25, 25, 25, 25, 25, 10]
    assert [len(batch["Keys"]) for batch in reads] == [100, 100, 10]
    assert all(batch["ConsistentRead"] for batch in reads)


def test_a_batch_that_stays_unprocessed_backs_off_and_then_fails(backend, wire):
    faults = [all_unprocessed] * THROTTLED_ATTEMPTS
    wire.faults.update(BatchWriteItem=list(faults), BatchGetItem=list(faults))
    with pytest.raises(BackendError):
        backend.table.write_many([Put(A, b"")])
    assert wire.pauses == sorted(wire.pauses)
    assert 3 < sum(wire.pauses) < 7
    with pytest.raises(BackendError):
        backend.table.get_many([A])


@pytest.mark.parametrize(
    ("faults", "error"),
    [
        ([cancelled("None", "ConditionalCheckFailed")], Conflict),
        ([cancelled("TransactionConflict", "None")] * ATTEMPTS, Conflict),
        ([cancelled("None", "ThrottlingError")] * THROTTLED_ATTEMPTS, BackendError),
        ([cancelled("TransactionConflict", "ThrottlingError")] * THROTTLED_ATTEMPTS, BackendError),
        ([cancelled("ThrottlingError", "ConditionalCheckFailed")], Conflict),
        ([cancelled("ThrottlingError", "ValidationError")], BackendError),
        ([cancelled("None", "ItemCollectionSizeLimitExceeded")], BackendError),
        ([cancelled()], BackendError),
        ([refusal("TransactionInProgressException")] * REQUEST_ATTEMPTS, BackendError),
    ],
)
def test_a_cancelled_transaction_is_a_conflict_only_if_it_lost_a_race(backend, wire, faults, error):
    wire.faults["TransactWriteItems"] = list(faults)
    with pytest.raises(error):
        backend.table.write(Put(A, b""), Put(B, b""))
    assert len(wire.requests["TransactWriteItems"]) == len(faults)


@pytest.mark.parametrize(
    "codes",
    [
        ("None", "ThrottlingError"),
        ("ProvisionedThroughputExceeded", "None"),
        ("RequestLimitExceeded", "RequestLimitExceeded"),
        ("TransactionConflict", "ThrottlingError"),
    ],
)
def test_a_throttled_transaction_waits_some_seconds_for_the_table(backend, wire, codes):
    wire.faults["TransactWriteItems"] = [cancelled(*codes)] * (THROTTLED_ATTEMPTS - 1)
    backend.table.write(Put(A, b"1", ABSENT), Put(B, b"2", ABSENT))
    assert set(backend.table.get_many([A, B])) == {A, B}
    assert 3 < sum(wire.pauses) < 7


def test_an_apply_finishes_on_a_table_that_throttles_every_other_transaction(deployment, wire):
    wire.faults["TransactWriteItems"] = [cancelled("ThrottlingError"), lambda _, moto: moto()] * 100
    deployment.apply([{"name": f"site-{n}", "url": f"https://example.com/{n}"} for n in range(12)])
    assert len(list(MONITORS.scan(deployment.backend, WORKSPACE))) == 12
    assert wire.pauses


def test_a_write_that_collides_with_a_transaction_is_tried_again_before_it_conflicts(backend, wire):
    wire.faults["PutItem"] = [refusal("TransactionConflictException")] * (ATTEMPTS + 1)
    with pytest.raises(Conflict):
        backend.table.write(Put(A, b"1"))
    backend.table.write(Put(A, b"2"))
    assert backend.table.get(A).body == b"2"


def test_a_conditional_write_whose_reply_was_lost_still_succeeds(backend, wire):
    wire.faults.update(PutItem=[lost_reply], PutObject=[lost_reply], PutParameter=[lost_reply])
    backend.table.write(Put(A, b"1", ABSENT))
    assert backend.blobs.put("a", b"1", overwrite=False)
    assert backend.keys.put("a", "1")
    assert [len(wire.requests[name]) for name in wire.faults if name.startswith("Put")] == [
        2,
        2,
        3,
    ]  # And the spare.


def test_a_resent_write_does_not_claim_what_another_wrote(backend, wire):
    backend.table.write(Put(A, b"theirs"))
    backend.blobs.put("a", b"theirs")
    backend.keys.put("a", "theirs")
    wire.faults.update(PutItem=[timeout], PutObject=[timeout], PutParameter=[timeout])
    with pytest.raises(BackendError, match="may have taken effect"):
        backend.table.write(Put(A, b"ours", ABSENT))
    assert not backend.blobs.put("a", b"ours", overwrite=False)
    assert not backend.keys.put("a", "ours")


def test_a_conditional_delete_whose_reply_was_lost_is_not_a_conflict(backend, wire):
    put = Put(A, b"")
    backend.table.write(put)
    wire.faults["DeleteItem"] = [lost_reply]
    with pytest.raises(BackendError):
        backend.table.write(Delete(A, put.version))


def test_a_resent_transaction_keeps_its_request_token(backend, wire):
    wire.faults["TransactWriteItems"] = [timeout]
    backend.table.write(Put(A, b""), Put(B, b""))
    first, second = wire.requests["TransactWriteItems"]
    assert first["ClientRequestToken"] == second["ClientRequestToken"]


def test_a_batch_of_messages_stays_within_ten_entries_and_a_mebibyte(backend, wire):
    backend.queues.send(ALERTS, [Message("x")] * 11 + [Message("é" * 200_000)] * 3)
    assert [len(batch) for batch in sent(wire)] == [10, 3, 1]


def test_a_failed_entry_is_resent_before_the_next_of_its_group(backend, wire):
    wire.faults["SendMessageBatch"] = [failed("0")]
    backend.queues.send(RESULTS, [Message(body, 0, body[0], body) for body in ("a1", "b1", "a2")])
    assert sent(wire) == [["a1", "b1"], ["a1"], ["a2"]]


@pytest.mark.parametrize("faults", [[failed("0")] * ATTEMPTS, [failed("0", "AccessDenied", ours=True)]])
def test_an_entry_that_cannot_be_sent_or_deleted_is_an_error(backend, wire, faults):
    wire.faults.update(SendMessageBatch=list(faults), DeleteMessageBatch=list(faults))
    with pytest.raises(BackendError):
        backend.queues.send(ALERTS, [Message("x")])
    with pytest.raises(BackendError):
        backend.queues.delete(ALERTS, ["receipt"])


def test_a_blob_that_raced_another_request_is_written_again(backend, wire):
    wire.faults["PutObject"] = [reply(409, "<Error><Code>ConditionalRequestConflict</Code></Error>")]
    assert backend.blobs.put("a", b"1", overwrite=False)
    assert backend.blobs.get("a") == b"1"


def test_a_forbidden_blob_is_not_taken_for_a_missing_one(backend, wire):
    wire.faults["GetObject"] = [reply(403, "<Error><Code>AccessDenied</Code></Error>") for _ in range(2)]
    assert backend.blobs.get("a") is None
    backend.blobs.put("a", b"there")
    with pytest.raises(BackendError, match="AccessDenied"):
        backend.blobs.get("a")


CALLS = {
    "GetItem": lambda backend: backend.table.get(A),
    "BatchGetItem": lambda backend: backend.table.get_many([A]),
    "Query": lambda backend: list(backend.table.query("p")),
    "PutItem": lambda backend: backend.table.write(Put(A, b"")),
    "BatchWriteItem": lambda backend: backend.table.write_many([Delete(A)]),
    "SendMessageBatch": lambda backend: backend.queues.send(ALERTS, [Message("x")]),
    "ReceiveMessage": lambda backend: backend.queues.receive(ALERTS),
    "DeleteMessageBatch": lambda backend: backend.queues.delete(ALERTS, ["receipt"]),
    "ChangeMessageVisibility": lambda backend: backend.queues.retry_after(ALERTS, "receipt", 1),
    "GetQueueAttributes": lambda backend: backend.queues.depth(ALERTS),
    "PutObject": lambda backend: backend.blobs.put("a", b""),
    "GetObject": lambda backend: backend.blobs.get("a"),
    "ListObjectsV2": lambda backend: list(backend.blobs.list("")),
    "DeleteObject": lambda backend: backend.blobs.delete("a"),
    "GetParameters": lambda backend: backend.keys.get("a"),
    "PutParameter": lambda backend: backend.keys.put("a", "1"),
}


@pytest.mark.parametrize("operation", CALLS)
def test_a_service_that_never_answers_is_a_backend_error(backend, wire, operation):
    wire.faults[operation] = [timeout] * REQUEST_ATTEMPTS
    with pytest.raises(BackendError):
        CALLS[operation](backend)
