import pytest

from farwatch.backends.errors import BackendError
from farwatch.backends.queues import RETIRED, Message
from farwatch.self_monitoring.redrive import empty_retired_queues
from farwatch_cli.local.invoke import invoke, scheduled_event
from farwatch_functions import canary, dispatch, sweep


def test_a_step_that_fails_stops_no_other_and_fails_the_tick(monkeypatch):
    ran = []

    def fail(event, context):
        ran.append("dispatch")
        raise BackendError("throttled")

    monkeypatch.setattr(dispatch, "handler", fail)
    monkeypatch.setattr(canary, "handler", lambda *_: ran.append("canary"))
    monkeypatch.setattr(sweep, "handler", lambda *_: ran.append("sweep"))
    with pytest.raises(BackendError, match="throttled"):
        invoke("tick", scheduled_event(0))
    assert ran == ["dispatch", "canary", "sweep"]


@pytest.mark.parametrize("old", RETIRED, ids=lambda queue: queue.name)
def test_every_message_of_a_retired_queue_reaches_the_queue_that_replaces_it(backend, clock, old):
    queues, region = backend.queues, backend.regions[0] if old.regional else None
    queues.send(old, [Message("dead")], region)
    for _ in range(old.max_receives + 1):
        queues.receive(old, region)
        clock.advance(old.visibility_s + 1)
    queues.send(old, [Message("in flight")], region)
    queues.receive(old, region)
    queues.send(old, [Message("waiting"), Message("delayed", 20)], region)
    assert tuple(queues.depth(old, region)) == (1, 1, 1, 1)
    assert empty_retired_queues(backend) == 2
    clock.advance(old.visibility_s + 1)
    assert empty_retired_queues(backend) == 0
    moved = [message.body for _ in range(4) for message in queues.receive(RETIRED[old], region)]
    assert sorted(moved) == ["dead", "delayed", "in flight", "waiting"]
