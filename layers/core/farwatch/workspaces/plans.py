"""What a workspace may use. `plan_of` is all that enforcement needs:

    plan = plan_of(backend, workspace)
    if plan.monitors is not None and active >= plan.monitors:
        raise OverLimit(f"the {plan.name!r} plan allows {plan.monitors} monitors")

Whenever an operator or a subscription changes it, the outbox gets a `PLAN_CHANGED` event. A trial ends
with no write and no event, and the hourly enforcement finds it.
"""

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.store.collection import Collection
from farwatch.workspaces.record import Workspace, load_workspace, trial_end_ms

DEFAULT_PLAN = "default"
"""The plan of a workspace that was given none. It has no limits until the operator defines it."""


class Plan(Struct, omit_defaults=True, frozen=True):
    """None is no limit."""

    name: str
    monitors: int | None = None
    """That are neither paused nor deleted."""
    min_interval_s: int | None = None
    locations: int | None = None
    """Per monitor."""
    members: int | None = None
    retention_days: int | None = None
    """Of hourly rollups."""
    stripe_prices: tuple[str, ...] = ()


PLANS = Collection("plans", "{name}", Plan, "The limits of a plan")


def plan_name(workspace: Workspace, now_ms: int) -> str:
    return (workspace.trial_plan if trial_end_ms(workspace, now_ms) else workspace.plan) or DEFAULT_PLAN


def plan_for(backend: Backend, workspace: Workspace) -> Plan:
    """For a caller that already has the record."""
    name = plan_name(workspace, backend.clock.now_ms())
    return PLANS.value(backend, name) or Plan(name)


def plan_of(backend: Backend, workspace: str) -> Plan:
    """The limits in force now. Two reads."""
    stored = load_workspace(backend, workspace)
    return plan_for(backend, stored.value if stored else Workspace(workspace, workspace))
