"""`farwatch apply`: bring a workspace into line with monitors files."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial

import msgspec

from farwatch.config.drift import find_drift
from farwatch.config.export import Exported
from farwatch.config.files import STANDARD_INPUT, read_file, source_of
from farwatch.config.kept_urls import kept_values
from farwatch.config.load import Config, load_config
from farwatch.config.ownership import Ownership
from farwatch.config.plan import Dropping, FilePlan
from farwatch.config.planning import carry_out, make_plan
from farwatch.config.unset import MarkingEnvironment
from farwatch.escalation.section import POLICY_SECTION
from farwatch.fields.base import HIDDEN, printable
from farwatch.fields.errors import BadInput
from farwatch.fields.secrecy import FieldChange
from farwatch.maintenance.section import WINDOW_SECTION
from farwatch.registry import SECTIONS
from farwatch.schedules.section import SCHEDULE_SECTION
from farwatch_cli.commands.on_call import warn_of
from farwatch_cli.file_option import add_file_option
from farwatch_cli.remote import Refused, Unavailable, connect
from farwatch_cli.remote_workspace import RemoteWorkspace
from farwatch_cli.terminal import coloured

_MARKS = {"create": ("+", "up"), "update": ("~", "degraded"), "delete": ("-", "down")}
_DRIFTS = {
    "missing": ("create", " is not in the workspace"),
    "changed": ("update", ""),
    "left_over": ("delete", " is no longer in the files"),
    "made_by_hand": ("delete", " was made by hand, and is in no file"),
}
DRIFTED = 3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 when done, 1 if the deployment failed, 2 if the file or the prune is refused, "
        "3 if --check finds a difference."
    )
    add_file_option(parser, required=True)
    parser.add_argument("--dry-run", action="store_true", help="show the changes, and make none")
    parser.add_argument(
        "--check",
        action="store_true",
        help="say how the workspace differs from the files; needs no secrets, and only a token that reads",
    )
    parser.add_argument(
        "--prune", action="store_true", help="delete what the files created and no longer have"
    )
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask before a large prune")
    parser.add_argument(
        "--adopt", action="store_true", help="take over all that the files name, whoever made it"
    )
    parser.add_argument("--json", action="store_true", help="print the changes as one JSON object")


def run(arguments: argparse.Namespace) -> int:
    if arguments.check:
        return _check(arguments)
    config = _load(arguments.files)
    unnamed = config.sources.get(STANDARD_INPUT) == source_of(STANDARD_INPUT)
    if unnamed and (arguments.prune or arguments.adopt):
        raise BadInput("standard input has no name to prune or adopt by: add a `source:` key to the file")
    with connect() as remote:
        workspace = RemoteWorkspace(remote)
        dropping: Dropping = "delete" if arguments.prune else "keep"
        plan = make_plan(config, workspace, Ownership(config, arguments.adopt), dropping)
        if not arguments.json:
            sys.stdout.writelines(
                f"{line}\n"
                for step in plan.steps
                for line in _lines(step.action, step.section, step.name, step.changes)
            )
            sys.stdout.flush()
        for warning in plan.warnings:
            print(f"warning: {warning}", file=sys.stderr)
        if not arguments.dry_run:
            if plan.drastic and not arguments.yes:
                _confirm(plan)
            try:
                carry_out(plan, workspace)
            except (Refused, Unavailable):
                print("Stopped part of the way. Applying again does what is left.", file=sys.stderr)
                raise
            for section in (SCHEDULE_SECTION, POLICY_SECTION, WINDOW_SECTION):
                if names := {spec.name for spec, *_ in plan.parts[section.key].entries}:
                    saved = remote.items(f"/api/v1{section.path}")
                    warn_of([each for each in saved if each["name"] in names], section.noun)
    _report(plan, applied=not arguments.dry_run, as_json=arguments.json)
    return 0


def _load(files: Sequence[str]) -> Config:
    """An export applies to its own workspace without the variables in its URLs."""
    load = partial(load_config, files, alone=False, read=cache(read_file))
    kept = {}
    try:
        return load(os.environ)
    except BadInput:
        with suppress(BadInput, Refused, Unavailable):
            kept = kept_values(load(MarkingEnvironment(os.environ)), _exported)
        if not (kept := {name: value for name, value in kept.items() if name not in os.environ}):
            raise
    config = load({**os.environ, **kept})
    print(printable(f"note: not set, and so kept as stored: {', '.join(kept)}", 1000), file=sys.stderr)
    return config


def _exported(section: str) -> list[Exported]:
    with connect() as remote:
        return RemoteWorkspace(remote).export(section)


def _check(arguments: argparse.Namespace) -> int:
    """`--prune` and the like make no difference, so `--check` can be added to any command line."""
    environment = MarkingEnvironment(os.environ)
    config = load_config(arguments.files, environment, alone=False)
    with connect() as remote:
        drift = find_drift(config, RemoteWorkspace(remote))
        permissions = remote.get("/api/v1/workspace")["permissions"]
    differences, unset = drift.differences, sorted(environment.marked)
    if unset:
        print(printable(f"note: not set, and so not compared: {', '.join(unset)}", 1000), file=sys.stderr)
    if "monitors" not in permissions:
        print(
            "note: this token only reads, so secrets and URLs' query values and tokens are not compared",
            file=sys.stderr,
        )
    if arguments.json:
        report = {"differences": differences, "unchanged": drift.unchanged, "unset": unset}
        print(msgspec.json.encode(report).decode())
    else:
        for each in differences:
            action, words = _DRIFTS[each.kind]
            print(*_lines(action, each.section, each.name + words, each.changes), sep="\n")
        verdict = f"Drift: {len(differences):,} different" if differences else "No drift"
        print(f"{verdict} ({drift.unchanged:,} unchanged).")
    return DRIFTED if differences else 0


def _confirm(plan: FilePlan) -> None:
    count = sum(step.action == "delete" for step in plan.steps)
    matter = f"this deletes {count:,}, over 10% of what came from {plan.ownership.config.label}"
    if not sys.stdin.closed and sys.stdin.isatty():
        print(f"farwatch: {matter}. Go on? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise BadInput(f"nothing was changed: {matter}; pass --yes to confirm")


def _lines(action: str, section: str, name: str, changes: Sequence[FieldChange]) -> Iterator[str]:
    mark, colour = _MARKS[action]
    yield coloured(f"{mark} {SECTIONS[section].noun} {name}", colour)
    for change in changes:
        yield printable(f"    {change.field}: {_described(change)}", 1000)


def _described(change: FieldChange) -> str:
    before, after = (
        "(none)"
        if value is None
        else value
        if isinstance(value, str)
        else msgspec.json.encode(value).decode()
        for value in (change.before, change.after)
    )
    return "a secret value changes" if before == after and HIDDEN in before else f"{before} -> {after}"


def _report(plan: FilePlan, *, applied: bool, as_json: bool) -> None:
    done = Counter(step.action for step in plan.steps)
    counts = {
        "created": done["create"],
        "updated": done["update"],
        "deleted": done["delete"],
        "unchanged": plan.unchanged,
    }
    if as_json:
        report = {
            "applied": applied,
            "source": plan.ownership.sources[0],
            "sources": plan.ownership.sources,
            **counts,
            "changes": plan.steps,
            "warnings": plan.warnings,
        }
        print(msgspec.json.encode(report).decode())
    elif not plan.steps:
        print(f"No changes ({plan.unchanged:,} unchanged).")
    else:
        figures = ", ".join(f"{count:,} {what}" for what, count in counts.items())
        print(f"Applied: {figures}." if applied else f"Dry run, nothing written. Would be: {figures}.")
