"""Defining plans and putting workspaces on them. Callers have checked that the actor is the operator."""

import math
from collections.abc import Sequence

from msgspec import to_builtins
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.parallel import chunks, in_parallel
from farwatch.backends.table import MAX_TRANSACTION_WRITES, Delete, Require, Write
from farwatch.events import outbox
from farwatch.events.types import PLAN_CHANGED
from farwatch.store.collection import Stored, version_of
from farwatch.store.retry import retried
from farwatch.workspaces import audit, forms
from farwatch.workspaces.access import Actor
from farwatch.workspaces.errors import Clash, NotFound, OverLimit
from farwatch.workspaces.plans import DEFAULT_PLAN, PLANS, Plan, plan_name
from farwatch.workspaces.record import WORKSPACES, Workspace, list_workspaces, live_workspace, workspace_event

MAX_PLANS = 200

_STORED_AS_GIVEN = set(forms.Limits.model_fields) - {"min_interval"}


def define_plan(backend: Backend, operator: Actor, name: str, limits: forms.Limits) -> Plan:
    """Creates it, or replaces all of its limits."""
    others = [plan for plan in PLANS.values(backend) if plan.name != name]
    if len(others) >= MAX_PLANS:
        raise OverLimit(f"a deployment has at most {MAX_PLANS} plans")
    for other in others:
        if shared := set(other.stripe_prices) & set(limits.stripe_prices):
            raise Clash(f"the price {min(shared)!r} already belongs to the {other.name!r} plan")
    interval_s = math.ceil(limits.min_interval) if limits.min_interval else None
    plan = Plan(name, min_interval_s=interval_s, **limits.model_dump(include=_STORED_AS_GIVEN))
    entry = audit.entry(backend, operator, "plan.defined", name, name, limits=to_builtins(plan))
    backend.table.write(PLANS.put(plan, name), entry)
    # There may be more than one transaction holds. Any that a crash misses are enforced within the hour.
    now_ms = backend.clock.now_ms()
    events = [
        workspace_event(backend, workspace.id, PLAN_CHANGED)
        for workspace in list_workspaces(backend)
        if plan_name(workspace, now_ms) == name and not workspace.deleted_ms
    ]
    in_parallel(
        lambda some: backend.table.write(*map(outbox.record, some)), chunks(events, MAX_TRANSACTION_WRITES)
    )
    outbox.announce(backend, [event.subject for event in events])
    return plan


def remove_plan(backend: Backend, operator: Actor, name: str) -> None:
    """A workspace on a missing plan would have no limits, so one that is in use stays."""
    if name == DEFAULT_PLAN:
        raise Clash("the default plan cannot be removed: define it with no limits instead")
    if not (item := PLANS.get(backend, name)):
        raise NotFound(f"there is no plan {name!r}")
    now_ms = backend.clock.now_ms()
    for workspace in list_workspaces(backend):
        if name in (workspace.plan, plan_name(workspace, now_ms)) and not workspace.deleted_ms:
            raise Clash(f"the workspace {workspace.id!r} is on this plan")
    backend.table.write(
        Delete(item.key, item.version), audit.entry(backend, operator, "plan.removed", name, name)
    )


@retried
def assign_plan(
    backend: Backend, operator: Actor, workspace: str, assignment: forms.PlanAssignment
) -> Workspace:
    name, stored = assignment.plan, live_workspace(backend, workspace)
    if assignment.trial:
        ends_ms = backend.clock.now_ms() + round(assignment.trial * 1000)
        after = replace(stored.value, trial_plan=name, trial_ends_ms=ends_ms)
    else:
        after = on_plan(stored.value, name)
    plan = PLANS.get(backend, name)
    if not plan and name != DEFAULT_PLAN:
        raise NotFound(f"there is no plan {name!r}")
    save_plan_change(backend, operator.name, stored, after, [Require(PLANS.key(name), version_of(plan))])
    return after


def on_plan(workspace: Workspace, name: str | None) -> Workspace:
    """Permanently, which ends any trial."""
    return replace(workspace, plan=name, trial_plan=None, trial_ends_ms=0)


def save_plan_change(
    backend: Backend, by: str, before: Stored[Workspace], after: Workspace, along_with: Sequence[Write]
) -> None:
    event = workspace_event(backend, after.id, PLAN_CHANGED)
    details = {"was": plan_name(before.value, event.at_ms), "plan": plan_name(after, event.at_ms)}
    entries = [
        audit.entry(backend, Actor.system(place, by), PLAN_CHANGED, after.id, after.name, **details)
        for place in (after.id, audit.PLATFORM)
    ]
    outbox.commit(backend, [WORKSPACES.replace(before, after), *entries, *along_with], event)
