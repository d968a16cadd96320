"""Bringing a workspace into line with the files that `serve` was started with."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from farwatch.backends import Backend
from farwatch.config.direct import DirectWorkspace
from farwatch.config.load import Config
from farwatch.config.ownership import ServeOwnership
from farwatch.config.plan import Held, carry_out, make_plan
from farwatch.config.sections import Section
from farwatch.locations.directory import Directory
from farwatch.monitors.admission import objections
from farwatch.monitors.store import Change, save_monitors
from farwatch.workspaces.access import Actor
from farwatch.workspaces.plans import DEFAULT_PLAN, Plan


@dataclass(frozen=True)
class Synced:
    created: int
    changed: int
    paused: list[str]
    """Monitors that are no longer in the file. They keep their history, and resume if they return."""
    warnings: Sequence[str] = field(default=(), compare=False)


class _PausingMonitors(DirectWorkspace):
    def remove(self, section: Section, held: Sequence[Held]) -> None:
        if section.key != "monitors":
            super().remove(section, held)
            return
        found = filter(None, self._load(section, held))
        changes = [Change.of(self.backend, stored, paused_by="file", vetted=False) for stored in found]
        save_monitors(self.backend, self.actor, changes)


def check_locations(config: Config, directory: Directory, workspace: str) -> None:
    """For judging a file before there is any data to open."""
    config.refuse(
        [
            config.problem("monitors", monitor.name, problem)
            for monitor in config.monitors
            for problem in objections(directory, Plan(DEFAULT_PLAN), workspace, monitor)
        ]
    )


def sync(backend: Backend, workspace: str, config: Config) -> Synced:
    """Nothing is written unless the whole file can be applied."""
    target = _PausingMonitors(backend, Actor.system(workspace, "farwatch serve"))
    plan = make_plan(config, target, ServeOwnership(config, adopts=True), "pause")
    carry_out(plan, target)
    done = Counter(step.action for step in plan.steps if step.section == "monitors")
    paused = [held.name for held in plan.parts["monitors"].dropped]
    return Synced(done["create"], done["update"], paused, plan.warnings)
