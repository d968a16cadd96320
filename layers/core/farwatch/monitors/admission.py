"""Why a monitor may not be saved: its plan, its locations, and the monitors that it depends on."""

from collections.abc import Iterator, Sequence

from farwatch.backends import Backend
from farwatch.checks.model import MonitorBase
from farwatch.fields.durations import format_duration
from farwatch.fields.problems import FieldProblem
from farwatch.locations.directory import Directory
from farwatch.monitors.listing import monitors_named
from farwatch.monitors.record import Monitor
from farwatch.workspaces.plans import Plan

_MAX_ANCESTORS = 200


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


def dependency_problems(
    backend: Backend, workspace: str, before: Monitor | None, spec: MonitorBase
) -> Iterator[FieldProblem]:
    """Only names that are new count, so that a monitor deleted since does not block an unrelated edit."""
    known = before.settings if before else {}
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
