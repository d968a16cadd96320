from contextlib import closing

import pytest

from farwatch.backends.queues import ALERTS, WORK, Message
from farwatch.backends.sqlite import open_backend
from farwatch.backends.table import ANY, Delete, Key, Put, Require
from farwatch_cli.cost.prices import bill
from farwatch_cli.cost.usage import GB, Usage
from tests.support.meter import Meter

A, B = Key("p", "a"), Key("p", "b")


@pytest.fixture
def used(tmp_path):
    """Runs some calls as the drain, and returns how much of one item they used."""
    with closing(open_backend(tmp_path, regions=("ap-southeast-1",))) as backend:
        meter = Meter(backend, "us-east-1")

        def run(item, calls):
            with meter.running("drain", "us-east-1") as metered:
                calls(metered)
            return meter.take().of("drain", item)

        yield run


def test_writes_are_billed_by_the_kilobyte_deletions_too_and_transactions_twice(used):
    assert used("writes", lambda backend: backend.table.write(Put(A, b"x" * 5000))) == 5
    assert used("writes", lambda backend: backend.table.write(Require(A, ANY), Put(B, b""))) == 12
    assert used("writes", lambda backend: backend.table.write_many([Delete(A), Delete(B)])) == 6


def test_a_query_rounds_up_once_and_a_batch_for_each_key_even_a_missing_one(used):
    used("writes", lambda backend: backend.table.write_many([Put(A, b"x" * 5000), Put(B, b"")]))
    assert used("reads", lambda backend: backend.table.query("p")) == 2
    assert used("reads", lambda backend: backend.table.get_many([A, B, Key("p", "c")])) == 4


def test_a_queue_bills_by_the_batch_and_by_64_kilobytes_and_only_far_ones_for_transfer(used):
    assert used("sqs", lambda backend: backend.queues.send(ALERTS, [Message("x")] * 11)) == 2
    large = [Message("x" * 140_000)]
    assert used("sqs", lambda backend: backend.queues.send(ALERTS, large)) == 3
    assert used("transfer_gb", lambda backend: backend.queues.send(ALERTS, large)) == 0
    far_gb = used("transfer_gb", lambda backend: backend.queues.send(WORK, large, "ap-southeast-1"))
    assert far_gb * GB == pytest.approx(140_000, rel=0.02)


def test_cpu_time_is_doubled_and_costs_the_same_at_any_size_while_waiting_does_not():
    def gb_s(function, **items):
        return bill(Usage().add(function, invocations=1, **items))["gb_s"].quantity

    assert gb_s("tick", cpu_s=1) == pytest.approx(2 * 1769 / 1024) == gb_s("compact", cpu_s=1)
    assert gb_s("tick", wait_s=1) < gb_s("compact", wait_s=1) == pytest.approx(1769 / 1024)
