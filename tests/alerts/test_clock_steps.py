"""An alert that is waiting when the clock is set back does not wait for the clock to catch up."""

import pytest

from farwatch.alerts.channel_state import TURNS
from farwatch.events import outbox
from tests.support.api import client
from tests.support.servers import Reply

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def test_an_alert_that_waits_for_its_group_is_sent(alerting):
    alerting.channel("ops", group_wait="1m")
    alerting.down("shop")
    alerting.run(10)
    assert alerting.bodies("ops") == []
    alerting.deployment.step_clock(-3600)
    alerting.run(120)
    assert alerting.heard("ops") == ["monitor.down"]


def test_messages_from_before_the_step_do_not_delay_the_next(alerting):
    alerting.channel("ops", group_wait="5s")
    alerting.down("shop", "blog")
    alerting.run(10)
    alerting.deployment.step_clock(-3600)
    alerting.down("wiki")
    alerting.run(120)
    assert alerting.heard("ops") == ["digest", "monitor.down"]


def test_an_event_that_a_crash_left_in_the_outbox_is_swept_up(alerting):
    alerting.channel("ops")
    alerting.backend.table.write(outbox.record(alerting.event("monitor.down")))
    alerting.deployment.step_clock(-3600)
    alerting.run(120)
    assert alerting.heard("ops") == ["monitor.down"]


def test_a_reminder_and_an_escalation_do_not_wait_for_the_clock(alerting):
    alerting.channel("ops", remind_every="2m")
    alerting.channel("head", escalate_after="2m")
    alerting.down("shop")
    alerting.run(10)
    alerting.deployment.step_clock(-3600)
    for _ in range(7):
        alerting.deployment.release()  # `serve` polls its queues all the time.
        alerting.run(40)
    assert alerting.heard("ops") == ["monitor.down", "incident.reminder"]
    assert alerting.heard("head") == ["monitor.down"]


def test_a_retry_does_not_wait_if_the_step_comes_just_before_its_pause_is_saved(alerting, monkeypatch):
    alerting.channel("ops")
    alerting.receiver.routes["/ops"] = Reply(503)
    write, turn_ends = alerting.backend.table.write, TURNS.delete("default", alerting.stored("ops").value.id)

    def step_as_the_turn_ends(*writes):
        write(*writes)
        if turn_ends in writes and alerting.receiver.routes.pop("/ops", None):
            alerting.deployment.step_clock(-3600)

    monkeypatch.setattr(alerting.backend.table, "write", step_as_the_turn_ends)
    alerting.down("shop")
    alerting.run(120)
    assert alerting.heard("ops") == ["monitor.down"] * 2


def test_a_retry_does_not_wait_if_a_test_of_the_channel_fails_after_the_step(alerting):
    alerting.channel("ops")
    alerting.receiver.routes["/ops"] = Reply(503)
    alerting.down("shop")
    alerting.run(10)
    alerting.deployment.step_clock(-3600)
    client(alerting.backend).post("/api/v1/channels/ops/test")
    del alerting.receiver.routes["/ops"]
    alerting.run(120)
    assert "delivered" in {attempt.result for attempt in alerting.log("ops")}


def test_a_failing_channel_is_reported_in_the_usual_time(alerting):
    alerting.channel("ops")
    alerting.channel("head")
    alerting.receiver.routes["/ops"] = Reply(503)
    alerting.down("shop")
    alerting.run(10)
    alerting.deployment.step_clock(-3600)
    alerting.run(420)
    assert alerting.heard("head") == ["monitor.down", "channel.failing"]
