"""The queues of one machine, whose clock can be set."""

from contextlib import closing

import pytest

from farwatch.backends import LOCAL
from farwatch.backends.queues import ALERTS, RESULTS, WORK, Message
from farwatch.backends.sqlite import open_backend


@pytest.fixture
def queues(tmp_path, clock):
    with closing(open_backend(tmp_path, clock=clock)) as backend:
        yield backend.queues


def bodies(queues, *place):
    return [message.body for message in queues.receive(*place)]


def test_a_delay_keeps_its_length_when_the_clock_is_set_back(queues, clock):
    queues.send(ALERTS, [Message("now"), Message("later", delay_s=30)])
    clock.advance(-3600)
    assert bodies(queues, ALERTS) == ["now"]
    clock.advance(29)
    assert bodies(queues, ALERTS) == []
    clock.advance(1)
    assert bodies(queues, ALERTS) == ["later"]


def test_a_result_from_before_the_step_does_not_block_its_node(queues, clock):
    queues.send(RESULTS, [Message("before", group="node", dedupe_id="1")])
    clock.advance(-3600)
    queues.send(RESULTS, [Message("after", group="node", dedupe_id="2")])
    assert bodies(queues, RESULTS) == ["before", "after"]


def test_work_still_waits_for_its_slot(queues, clock):
    queues.send(WORK, [Message("slot", delay_s=30)], LOCAL)
    clock.advance(-40)
    assert bodies(queues, WORK, LOCAL) == []
    clock.advance(69)
    assert bodies(queues, WORK, LOCAL) == []
    clock.advance(1)
    assert bodies(queues, WORK, LOCAL) == ["slot"]
