"""A receiver that works, but keeps refusing one monitor's events."""

import pytest

from farwatch.alerts import deliver
from tests.support.alerts import numbered
from tests.support.servers import Reply

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def refuse_poison(receiver, status):
    """Returns the ids of the events that it accepts."""
    accepted = []

    def answer(request):
        if b"poison" in request.body:
            return Reply(status)
        body = request.json()
        accepted.extend(numbered(event["id"]) for event in body["data"].get("events", [body]))
        return Reply()

    receiver.default = answer
    return accepted


@pytest.mark.parametrize("status", [500, 400])
def test_one_refused_event_neither_holds_back_nor_loses_the_rest_of_its_digest(alerting, receiver, status):
    alerting.channel("ops", group_wait="5s")
    accepted = refuse_poison(receiver, status)
    alerting.down("a", "poison", "y", "z")
    alerting.recover("a")
    alerting.run(60)
    assert sorted(accepted) == ["evt_a_1", "evt_a_2", "evt_y_1", "evt_z_1"]
    assert accepted.index("evt_a_1") < accepted.index("evt_a_2")
    alerting.down("later")
    alerting.run(65)
    assert accepted[4:] == ["evt_later_1"]


def test_refused_events_that_fill_a_turn_do_not_hide_those_behind_them(alerting, receiver, monkeypatch):
    monkeypatch.setattr(deliver, "_MESSAGES_PER_TURN", 4)
    alerting.channel("ops")
    accepted = refuse_poison(receiver, 500)
    for change in (alerting.down, alerting.recover) * 3:
        change("poison")
    alerting.run(200)
    alerting.down()
    alerting.run(60)
    assert accepted == ["evt_shop_1"]
