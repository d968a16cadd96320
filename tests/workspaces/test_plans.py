"""Plans, trials, and Stripe's webhook."""

import itertools
import json

import pytest

from farwatch.events import outbox
from farwatch.events.types import PLAN_CHANGED
from farwatch.workspaces.plans import Plan, plan_of
from tests.support.api import anonymous, client, operator
from tests.support.stripe import SIGNING_SECRET, items, signed, subscription_event

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


@pytest.fixture
def admin(deployment, backend):
    api = operator(backend)
    api.put("/api/v1/admin/plans/default", json={"monitors": 5})
    api.put(
        "/api/v1/admin/plans/pro",
        json={"monitors": 50, "min_interval": "30s", "stripe_prices": ["price_pro"]},
    )
    api.put("/api/v1/admin/plans/max", json={"stripe_prices": ["price_max"]})
    api.put("/api/v1/admin/stripe", json={"signing_secret": SIGNING_SECRET}).raise_for_status()
    return api


def deliver(event, **signing):
    payload = json.dumps(event)
    return anonymous().post("/api/v1/stripe", content=payload, headers=signed(payload, **signing))


def changes(backend):
    return [event.workspace for event in outbox.all_waiting(backend, 100) if event.type == PLAN_CHANGED]


@on_sqlite
def test_nothing_is_limited_by_default_and_stripe_needs_a_plan_to_fall_back_to(deployment, backend):
    assert plan_of(backend, "default") == Plan("default")
    assert (
        operator(backend).put("/api/v1/admin/stripe", json={"signing_secret": SIGNING_SECRET}).status_code
        == 409
    )


def test_a_trial_ends_by_itself_and_each_change_is_an_event(admin, backend):
    api = client(backend, workspace="acme")
    admin.put("/api/v1/admin/workspaces/acme/plan", json={"plan": "pro", "trial": "14d"})
    shown = api.get("/api/v1/workspace").json()
    assert (shown["plan"]["min_interval"], shown["trial_ends_at"]) == ("30s", "2027-01-29T08:00:00.000Z")
    assert admin.delete("/api/v1/admin/plans/pro").status_code == 409
    admin.put("/api/v1/admin/plans/pro", json={"monitors": 20})
    assert (changes(backend).count("acme"), plan_of(backend, "acme").monitors) == (2, 20)
    backend.clock.advance(14 * 86400)
    assert plan_of(backend, "acme").monitors == 5
    assert admin.put("/api/v1/admin/workspaces/acme/plan", json={"plan": "gold"}).status_code == 404


def test_a_subscription_moves_the_plan_only_when_its_signature_is_right_and_recent(admin, backend):
    event = subscription_event("created", 100, "active")
    assert deliver(event, secret="whsec_other").status_code == deliver(event, age_s=600).status_code == 401
    assert plan_of(backend, "default").name == "default"
    assert deliver(event).json() == {"outcome": "the plan is now pro"}
    deliver(subscription_event("deleted", 200, "canceled"))
    assert plan_of(backend, "default").name == "default"


@on_sqlite
@pytest.mark.parametrize("seconds", [(1, 2, 3), (1, 1, 1)])
@pytest.mark.parametrize("cancelled", [False, True])
def test_events_in_any_order_and_repeated_end_on_the_same_plan(admin, backend, seconds, cancelled):
    for number, order in enumerate(itertools.permutations(range(4 if cancelled else 3))):
        workspace = client(backend, workspace=f"w{number}").actor.workspace
        events = [
            subscription_event("created", seconds[0], "incomplete", workspace=workspace),
            subscription_event("updated", seconds[1], "active", workspace=workspace, was_status="incomplete"),
            subscription_event(
                "updated",
                seconds[2],
                "active",
                "price_max",
                workspace=workspace,
                was_items=items("price_pro"),
            ),
            subscription_event("deleted", seconds[2], "canceled", workspace=workspace),
        ]
        assert {deliver(events[index]).status_code for index in order * 2} == {200}
        assert plan_of(backend, workspace).name == ("default" if cancelled else "max"), order


@on_sqlite
def test_the_end_of_an_old_subscription_or_an_unknown_price_costs_a_customer_nothing(admin, backend):
    deliver(subscription_event("created", 1, "active"))
    deliver(subscription_event("created", 2, "active", "price_max", number=2))
    deliver(subscription_event("deleted", 3, "canceled"))
    assert deliver(subscription_event("updated", 4, "active", "price_new", number=2)).status_code == 409
    assert plan_of(backend, "default").name == "max"
    assert "ignored" in deliver({"id": "evt", "type": "invoice.paid", "created": 5, "data": {}}).text
