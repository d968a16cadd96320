"""Bringing a workspace into line with the files that `serve` was started with."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from farwatch.backends import Backend
from farwatch.config.direct import DirectWorkspace
from farwatch.config.load import Config
from farwatch.config.ownership import ServeOwnership
from farwatch.config.planning import carry_out, make_plan
from farwatch.contacts.recipients import reachable_people
from farwatch.escalation.policy import POLICIES
from farwatch.escalation.warnings import warnings_of
from farwatch.locations.directory import Directory
from farwatch.maintenance.warnings import window_warnings
from farwatch.maintenance.windows import WINDOWS
from farwatch.monitors.admission import objections
from farwatch.monitors.section import MONITOR_SECTION
from farwatch.schedules.outlook import outlook_of
from farwatch.schedules.rotas import rotas_of
from farwatch.schedules.store import SCHEDULES
from farwatch.workspaces.access import Actor
from farwatch.workspaces.plans import DEFAULT_PLAN, Plan


@dataclass(frozen=True)
class Synced:
    created: int
    changed: int
    paused: list[str]
    """Monitors that are no longer in the file. They keep their history, and resume if they return."""
    warnings: Sequence[str] = field(default=(), compare=False)


def check_locations(config: Config, directory: Directory, workspace: str) -> None:
    """For judging a file before there is any data to open."""
    config.refuse(
        [
            config.problem(MONITOR_SECTION.key, monitor.name, cause, path)
            for monitor in config.monitors
            for path, cause in objections(directory, Plan(DEFAULT_PLAN), workspace, monitor)
        ]
    )


def sync(backend: Backend, workspace: str, config: Config) -> Synced:
    """Nothing is written unless the whole file can be applied."""
    target = DirectWorkspace(backend, Actor.system(workspace, "farwatch serve"), "pause")
    plan = make_plan(config, target, ServeOwnership(config, adopts=True), "pause")
    carry_out(plan, target)
    done = Counter(step.action for step in plan.steps if step.section == MONITOR_SECTION.key)
    paused = [held.name for held in plan.parts[MONITOR_SECTION.key].dropped]
    return Synced(
        done["create"],
        done["update"],
        paused,
        [*plan.warnings, *_on_call_warnings(backend, workspace), *_window_warnings(backend, workspace)],
    )


def _window_warnings(backend: Backend, workspace: str) -> list[str]:
    if not (windows := WINDOWS.values(backend, workspace)):
        return []
    warnings = window_warnings(backend, workspace)
    return [f"maintenance window {each.name!r}: {warning}" for each in windows for warning in warnings(each)]


def _on_call_warnings(backend: Backend, workspace: str) -> list[str]:
    reachable, policies = reachable_people(backend, workspace), POLICIES.values(backend, workspace)
    return [
        f"schedule {rota.spec.name!r}: {warning}"
        for rota in rotas_of(backend, workspace, SCHEDULES.values(backend, workspace))
        for warning in outlook_of(rota, backend.clock.now_ms(), reachable).warnings
    ] + [
        f"escalation policy {policy.name!r}: {warning}"
        for policy, found in zip(policies, warnings_of(backend, workspace, policies), strict=True)
        for warning in found
    ]
