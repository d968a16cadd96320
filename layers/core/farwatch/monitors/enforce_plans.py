"""Bringing monitors within a plan that has shrunk, and giving back what a plan that has grown allows."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from typing import Any

from farwatch.backends import Backend
from farwatch.events import outbox
from farwatch.events.types import PLAN_CHANGED
from farwatch.fields.times import HOUR_MS
from farwatch.locations.directory import load_directory
from farwatch.monitors.admission import fewer_defaults
from farwatch.monitors.listing import Listed, Search, search
from farwatch.monitors.record import MONITORS, PausedBy
from farwatch.monitors.store import Change, save_monitors, spec_of
from farwatch.workspaces.access import Actor
from farwatch.workspaces.plans import Plan, plan_of
from farwatch.workspaces.record import is_deleted, visit_workspaces, workspace_event

CHANGES_PER_CALL = 1000
_LONGEST_INTERVAL_S = 86_400


def enforce_plans_if_due(backend: Backend) -> None:
    """Hourly, which also finds trials that have ended."""
    visit_workspaces(backend, "plans", HOUR_MS, enforce_plan)


def enforce_plan(backend: Backend, workspace: str) -> None:
    """The newest monitors are paused first, and the oldest resume first."""
    lines = sorted(search(backend, workspace, Search()), key=lambda line: (line.since_ms, line.position))
    if not lines or is_deleted(backend, workspace):
        return
    plan = plan_of(backend, workspace)
    pauses = _pauses(plan, lines)
    wanted = list(islice(dict.fromkeys([*pauses, *_outside(backend, plan, lines)]), CHANGES_PER_CALL))
    if not wanted:
        return
    changes = []
    for stored in MONITORS.get_many(backend, [(workspace, monitor_id) for monitor_id in wanted]).values():
        monitor, spec = stored.value, spec_of(backend, stored.value)
        limits: dict[str, Any] = {
            "interval": max(spec.interval, _shortest_s(plan)),
            "locations": spec.locations[: plan.locations],
        }
        spec = spec if spec.self_reporting else spec.model_copy(update=limits)
        ours = monitor.paused_by in (None, "plan")
        paused_by = pauses.get(monitor.id, monitor.paused_by) if ours else monitor.paused_by
        changes.append(Change.of(backend, stored, spec=spec, paused_by=paused_by, vetted=False))
    save_monitors(backend, Actor.system(workspace, "plan enforcement"), changes)
    if len(wanted) == CHANGES_PER_CALL:
        continue_later(backend, workspace, PLAN_CHANGED)


def continue_later(backend: Backend, workspace: str, kind: str) -> None:
    """Repeat an event whose effect has more to do than fits one invocation."""
    outbox.commit(backend, [], workspace_event(backend, workspace, kind))


def _shortest_s(plan: Plan) -> int:
    return min(plan.min_interval_s or 0, _LONGEST_INTERVAL_S)


def _pauses(plan: Plan, lines: list[Listed]) -> dict[str, PausedBy | None]:
    running = [line.id for line in lines if not line.paused_by]
    waiting = [line.id for line in lines if line.paused_by == "plan"]
    if plan.monitors is None:
        return dict.fromkeys(waiting)
    if len(running) > plan.monitors:
        return dict.fromkeys(running[plan.monitors :], "plan")
    return dict.fromkeys(waiting[: plan.monitors - len(running)])


def _outside(backend: Backend, plan: Plan, lines: list[Listed]) -> Iterator[str]:
    directory = load_directory(backend)
    defaults = cache(partial(fewer_defaults, directory, plan))
    for line in lines:
        allowed = line.locations[: plan.locations] if line.names_locations else defaults(line.needs)
        if not line.self_reporting and (line.interval_s < _shortest_s(plan) or line.locations != allowed):
            yield line.id
