"""The samples in events/, in the shapes that AWS sends, replayed on moto."""

import json
from pathlib import Path

import msgspec
import pytest

from farwatch.backends.queues import ALERTS, ANSWERS, QUEUES, RECHECKS, RESULTS, WORK
from farwatch.intake.accept import PAYLOADS
from farwatch.results.batch import Batch
from farwatch.self_monitoring.canary import last_canary_ms
from farwatch_cli.local.invoke import invoke
from farwatch_functions.catalogue import FUNCTIONS
from tests.support.aws_calls import recording

EVENTS = Path(__file__).parents[2] / "events"

pytestmark = pytest.mark.parametrize("backend", ["aws"], indirect=True)


def sample(name):
    return json.loads((EVENTS / f"{name}.json").read_text())


def replay(queue):
    event = sample(f"queue-{queue.name}")
    assert invoke(queue.function, event, event["Records"][0]["awsRegion"]) == {"batchItemFailures": []}


def test_every_queue_has_a_sample_that_its_function_acts_on(deployment):
    for queue in QUEUES:
        with recording(cold=True) as calls:
            replay(queue)
        assert calls, queue.name


def test_the_samples_do_what_they_say(deployment, backend):
    for pointer in (RESULTS, ANSWERS):
        key = json.loads(sample(f"queue-{pointer.name}")["Records"][0]["body"])["payload"]
        backend.blobs.put(key, msgspec.msgpack.encode(Batch(1, "us-east-1", "us-east-1", [])))
        replay(pointer)
    assert not list(backend.blobs.list(PAYLOADS))
    for queue in (WORK, RECHECKS, ALERTS):
        replay(queue)
    assert (backend.queues.depth(RESULTS).waiting, backend.queues.depth(ANSWERS).waiting) == (1, 1)
    assert last_canary_ms(backend) == backend.clock.now_ms()


def test_the_schedule_starts_the_pipeline_and_the_api_says_so(deployment):
    for name, function in FUNCTIONS.items():
        if function.every_minutes:
            invoke(name, sample("schedule"))
    reply = invoke("api", sample("http-api"))
    assert reply["statusCode"] == 200
