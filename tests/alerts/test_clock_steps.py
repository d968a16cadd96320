"""An alert that is waiting when the clock is set back does not wait for the clock to catch up."""

import pytest

from farwatch.events import outbox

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
