"""Making a plan, and carrying it out. `serve` and `apply` both plan here."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from farwatch.config.document import FileProblem
from farwatch.config.load import Config
from farwatch.config.ownership import Ownership
from farwatch.config.plan import Dropping, FileEntry, FilePlan, Inventory, PlanStep, PlanTarget, SectionPlan
from farwatch.config.plan_warnings import plan_warnings
from farwatch.config.wording import some
from farwatch.fields.secrecy import FieldChange
from farwatch.registry import SECTIONS
from farwatch.resources.section import Held, Section


def make_plan(config: Config, workspace: PlanTarget, ownership: Ownership, dropping: Dropping) -> FilePlan:
    """Writes nothing. Raises `BadInput`, with file and line, if any of the file would be refused."""
    parts = {
        key: _match(section, config.entries[key], workspace.survey(section), ownership, dropping)
        for key, section in SECTIONS.items()
    }
    plan = FilePlan(ownership, parts)
    _spare_what_is_used(plan)
    problems = config.unknown_names(
        {key: {held.name for held in part.kept} for key, part in parts.items()},
        {(key, held.name) for key, part in parts.items() for held in part.dropped},
    )
    for key, part in parts.items():
        problems += config.circles(part.section, _follow_renames(part))
        problems += _taken_names(config, part, dropping)
        problems += _lack_of_room(config, part)
        problems += _compare(config, workspace, plan, part, dropping)
        plan.steps += [PlanStep(key, "delete", held.name) for held in part.dropped]
    config.refuse(problems)
    plan.warnings += plan_warnings(plan, dropping)
    return plan


def carry_out(plan: FilePlan, workspace: PlanTarget) -> None:
    """If it is cut short, a new plan finds what is left to do."""
    for part in plan.parts.values():
        if part.dropped and part.section.removes_first:
            workspace.remove(part.section, part.dropped)
        for entries in part.rounds:
            workspace.write(part.section, entries)
    for part in reversed(plan.parts.values()):
        if part.dropped and not part.section.removes_first:
            workspace.remove(part.section, part.dropped)


def _match(
    section: Section, specs: list[Any], survey: Inventory, ownership: Ownership, dropping: Dropping
) -> SectionPlan:
    """By `id` first, then by name."""
    by_id = {held.id: held for held in survey.held if held.id}
    by_name = {held.name: held for held in survey.held}
    ids = list(map(section.own_id, specs)) if by_id else [None] * len(specs)
    matched = [by_name.pop(by_id[own].name) if own and own in by_id else None for own in ids]
    pruned = {held.id or (held.name, held.pruned_target): held for held in survey.pruned}
    entries = []
    for spec, same_id in zip(specs, matched, strict=True):
        held = same_id or by_name.pop(spec.name, None) or _take_pruned(pruned, spec)
        # A monitor that has left one file for another is known by its id.
        from_other_file = same_id and ownership.is_foreign(same_id.source)
        moves = from_other_file and dropping == "delete" and section.moves_by_id
        stays = held and not held.pruned_target and not moves and not ownership.takes(held.source)
        source = held.source if held and stays else ownership.source_of(section.key, spec.name)
        paused = ownership.config.paused.get((section.key, spec.name))
        entries.append(FileEntry(spec, held, source, paused=paused))
    part = SectionPlan(section, survey, entries, [], [])
    for held in by_name.values():
        goes = ownership.owns(held.source) and (
            dropping == "delete" or (dropping == "pause" and not held.paused_by)
        )
        (part.dropped if goes else part.kept).append(held)
    return part


def _take_pruned(pruned: dict[Any, Held], spec: Any) -> Held | None:
    """Without an id, only the same name and target show that it is the same monitor."""
    return (pruned.pop(spec.id, None) or pruned.pop((spec.name, spec.target), None)) if pruned else None


def _spare_what_is_used(plan: FilePlan) -> None:
    """A monitor from elsewhere must not lose its alerts because this file dropped their channel."""
    for key, part in reversed(plan.parts.items()):
        users: dict[str, list[str]] = {}
        for other in plan.parts.values():
            for held in other.kept if other is not part else ():
                for name in held.refers.get(key, ()) if held.paused_by != "file" else ():
                    users.setdefault(name, []).append(held.name)
        # A monitor may be deleted while others name it: they lose no alerts by that.
        spared = [held for held in part.dropped if held.name in users and not part.section.removes_first]
        for held in spared:
            part.dropped.remove(held)
            part.kept.append(held)
            plan.warnings.append(
                f"{part.section.noun} {held.name!r} is not deleted: it is used by {some(users[held.name])}"
            )


def _follow_renames(part: SectionPlan) -> dict[str, list[str]]:
    """Give each renamed entry its dependants. Returns what those that are kept will then refer to."""
    renamed = _renamed(part)
    refers = {held.name: held.refers.get(part.section.key, []) for held in part.kept}
    dependants: dict[str, list[str]] = {}
    for held in part.kept:
        for old in renamed.keys() & refers[held.name]:
            dependants.setdefault(renamed[old], []).append(held.record)
    if dependants:
        part.entries = [
            entry._replace(dependants=dependants.get(entry.spec.name, ())) for entry in part.entries
        ]
    return {user: [renamed.get(name, name) for name in names] for user, names in sorted(refers.items())}


def _renamed(part: SectionPlan) -> dict[str, str]:
    return {
        held.name: spec.name
        for spec, held, *_ in part.entries
        if held and held.name != spec.name and not held.pruned_target
    }


def _taken_names(config: Config, part: SectionPlan, dropping: Dropping) -> list[FileProblem]:
    freed = dropping == "delete" and part.section.removes_first
    taken = {held.name for held in (part.kept if freed else part.kept + part.dropped)}
    key, cause = part.section.key, f"another {part.section.noun} in the workspace has this name"
    return [
        config.problem(key, spec.name, cause, ["name"]) for spec, *_ in part.entries if spec.name in taken
    ]


def _lack_of_room(config: Config, part: SectionPlan) -> list[FileProblem]:
    section = part.section
    added = [
        entry.spec
        for entry in part.entries
        if not entry.will_be_paused and (not entry.held or entry.held.paused_by or entry.held.pruned_target)
    ]
    freed = sum(not held.paused_by for held in part.dropped) if section.removes_first else 0
    room = max(part.survey.room + freed, 0)
    if len(added) <= room:
        return []
    cause = f"the file adds {len(added):,} {section.nouns}, and the workspace has room for {room:,}"
    return [config.problem(section.key, added[room].name, cause)]


def _compare(
    config: Config, workspace: PlanTarget, plan: FilePlan, part: SectionPlan, dropping: Dropping
) -> list[FileProblem]:
    key, problems, wanted = part.section.key, [], {}
    verdicts = workspace.compare(part.section, part.entries) if part.entries or part.dropped else []
    # An entry that holds another by its id is written again when the name passes to a different record.
    by_id = {reference.to.key for reference in part.section.references if reference.by_id and reference.to}
    passed_on = {
        (other, spec.name)
        for other in by_id
        for spec, held, *_ in plan.parts[other].entries
        if not held or held.pruned_target or held.name != spec.name
    }
    for entry, verdict in zip(part.entries, verdicts, strict=True):
        name, held, changes = entry.spec.name, entry.held, list(verdict.changes)
        problems += [config.problem(key, name, cause, path) for path, cause in verdict.problems]
        if held and entry.paused not in (None, bool(held.paused_by)):
            changes.append(FieldChange("paused", not entry.paused, entry.paused))
        if held and held.pruned_target:
            changes.append(FieldChange("deleted", True, False))
        elif held and _is_refused(plan.ownership, held, entry, changes, dropping):
            cause = f"it belongs to {held.source}: rename it, apply both files together, or pass --adopt"
            problems.append(config.problem(key, name, cause))
        if held and held.source != entry.source:
            changes.append(FieldChange("source", held.source, entry.source))
        if held and held.paused_by == "file" and entry.paused is None:
            changes.append(FieldChange("paused", True, False))
        if held and passed_on and not changes:
            changes += [
                FieldChange(str(path[0]), named, f"the {SECTIONS[other].noun} that is now named {named}")
                for path, other, named in part.section.names_in(entry.spec)
                if (other, named) in passed_on
            ]
        if changes or not held:
            wanted[name] = entry
            plan.steps.append(PlanStep(key, "update" if held else "create", name, changes))
    try:
        part.rounds = list(_rounds(part, wanted))
    except CycleError as error:
        circle = error.args[1]
        if not config.circles(part.section, {}):
            cause = f"{some(circle[1:])} trade names: rename one of them in an apply of its own first"
            problems.append(config.problem(key, circle[0], cause, ["name"]))
    return problems


def _is_refused(
    ownership: Ownership, held: Held, entry: FileEntry, changes: list[FieldChange], dropping: Dropping
) -> bool:
    """A file may repeat another file's entry only unchanged, and only if it does not prune.

    Someone who prunes expects their file to decide what exists, but the other file could still delete it.
    """
    left_to_owner = entry.source == held.source and dropping == "delete"
    return ownership.is_foreign(held.source) and not ownership.adopts and bool(changes or left_to_owner)


def _rounds(part: SectionPlan, wanted: dict[str, FileEntry]) -> Iterator[list[FileEntry]]:
    """An entry waits for those that it refers to, and for the one that gives up its name."""
    section, renamed = part.section, _renamed(part)
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for spec, *_ in part.entries:
        sorter.add(spec.name, *(name for _, other, name in section.names_in(spec) if other == section.key))
        if spec.name in renamed:
            sorter.add(spec.name, renamed[spec.name])
    sorter.prepare()
    while ready := sorter.get_ready():
        if entries := [wanted[name] for name in ready if name in wanted]:
            yield entries
        sorter.done(*ready)
