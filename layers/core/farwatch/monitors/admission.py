"""Why a monitor may not be saved: its plan, its locations, and the names that it refers to."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.table import ABSENT, Key
from farwatch.checks.model import MonitorBase
from farwatch.fields.durations import format_duration
from farwatch.fields.problems import FieldProblem
from farwatch.locations.directory import Directory
from farwatch.monitors.listing import monitors_named, usage_key
from farwatch.monitors.record import Monitor
from farwatch.store import records
from farwatch.store.collection import Stored
from farwatch.workspaces.errors import OverLimit
from farwatch.workspaces.plans import Plan

MAX_MONITORS = 100_000
"""In one workspace, paused ones included, whatever its plan."""
_MAX_ANCESTORS = 200


class Usage(Struct):
    """Written with every change to a workspace's monitors, so that racing changes take turns."""

    active: int = 0
    paused: int = 0
    shards: set[int] = set()

    def room(self, plan: Plan) -> int:
        most = MAX_MONITORS - self.paused
        return min(most, most if plan.monitors is None else plan.monitors) - self.active

    def count(self, plan: Plan, before: Monitor | None, after: Monitor) -> None:
        """Raises `OverLimit`."""
        for monitor, step in ((before, -1), (after, 1)):
            if monitor and not monitor.deleted_ms:
                self.active += step * monitor.active
                self.paused += step * (not monitor.active)
        self.shards.add(after.shard)
        started = after.active and not (before and before.active)
        if started and plan.monitors is not None and self.active > plan.monitors:
            raise OverLimit(f"the {plan.name!r} plan allows {plan.monitors:,} monitors: pause or delete one")
        if self.active + self.paused > MAX_MONITORS:
            raise OverLimit(f"a workspace can have at most {MAX_MONITORS:,} monitors")


def load_usage(backend: Backend, workspace: str) -> Stored[Usage]:
    key = usage_key(workspace)
    return records.load(backend.table, key, Usage) or Stored(key, Usage(), ABSENT)


def objections(directory: Directory, plan: Plan, workspace: str, spec: MonitorBase) -> Iterator[FieldProblem]:
    if spec.self_reporting:
        return
    if objection := directory.objection(workspace, spec.locations, sorted(spec.needs)):
        yield FieldProblem(("locations",), objection)
    if plan.locations is not None and len(spec.locations) > plan.locations:
        yield FieldProblem(("locations",), f"the {plan.name!r} plan allows at most {plan.locations}")
    if spec.interval < (plan.min_interval_s or 0):
        shortest = format_duration(plan.min_interval_s or 0)
        yield FieldProblem(("interval",), f"the {plan.name!r} plan allows nothing shorter than {shortest}")


def fewer_defaults(directory: Directory, plan: Plan, needs: Sequence[str]) -> tuple[str, ...]:
    """Where a monitor that names no location runs, if its plan allows fewer than the usual ones."""
    usual = directory.assign((), needs) if plan.locations is not None else ()
    return usual[: plan.locations] if len(usual) > (plan.locations or 0) else ()


def unknown_names(
    backend: Backend, workspace: str, before: Monitor | None, spec: MonitorBase
) -> Iterator[FieldProblem]:
    """Only names that are new count, so that something removed since does not block an unrelated edit."""
    known = before.settings if before else {}
    # Channels belong to a later stage, so only their keys are known here.
    keys = [
        Key(f"channels#{workspace}", name)
        for name in spec.channels or ()
        if name not in (known.get("channels") or ())
    ]
    found = backend.table.get_many(keys) if keys else {}
    for key in keys:
        if key not in found:
            yield FieldProblem(("channels",), f"no channel is named {key.sort!r}")
    new = [name for name in spec.depends_on if name not in known.get("depends_on", ())]
    newly_named = not before or before.name != spec.name or before.deleted_ms
    if new or (spec.depends_on and newly_named):
        for cause in _dependency_faults(backend, workspace, before, spec, new):
            yield FieldProblem(("depends_on",), cause)


def _dependency_faults(
    backend: Backend, workspace: str, before: Monitor | None, spec: MonitorBase, new: list[str]
) -> Iterator[str]:
    paths = {name: [spec.name, name] for name in spec.depends_on}
    names = list(paths)
    while names:
        parents = monitors_named(backend, workspace, names)
        for name in names:
            if name == spec.name or (before and name in parents and parents[name].id == before.id):
                yield f"goes round in a circle: {' -> '.join(paths[name])}"
                return
            if name in new and name not in parents:
                yield f"no monitor is named {name!r}"
        further = {
            name: [*paths[parent.name], name]
            for parent in parents.values()
            for name in parent.settings.get("depends_on", ())
            if name not in paths
        }
        paths, names = paths | further, list(further)
        if len(paths) > _MAX_ANCESTORS:
            yield f"a monitor can depend on at most {_MAX_ANCESTORS} others, directly or through them"
            return
