"""`farwatch replay`: who would have been alerted, and how often, under a monitors file."""

import argparse
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from farwatch.config.load import load_config
from farwatch.config.ownership import Ownership
from farwatch.config.plan import FilePlan, PlanTarget
from farwatch.config.planning import make_plan
from farwatch.fields.base import printable
from farwatch.fields.durations import describe_duration
from farwatch.fields.errors import BadInput
from farwatch.fields.problems import validate
from farwatch.fields.secrecy import fields_of
from farwatch.replay import wording
from farwatch.replay.report import Counts, NotReplayed, Report
from farwatch.replay.request import REPLAYED_SECTIONS, ReplayRequest
from farwatch_cli.figures import moment
from farwatch_cli.file_option import add_file_option
from farwatch_cli.operator_backend import add_deployment_options, names_deployment, open_deployment
from farwatch_cli.remote import connect
from farwatch_cli.remote_workspace import RemoteWorkspace
from farwatch_cli.terminal import table

_ROWS = 30
_NAMES = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It sends and changes nothing. Without -f, it replays the settings as they are."
    add_file_option(parser)
    parser.add_argument("--period", default="14d", help="how far back, up to 14d (the default)")
    parser.add_argument("--monitor", metavar="NAME", help="replay only this one")
    parser.add_argument("--prune", action="store_true", help="without what `apply --prune` would delete")
    add_deployment_options(parser, default="the deployment that you are logged in to")
    parser.add_argument("--workspace", metavar="ID", help="with --data or --aws (default: default)")
    parser.add_argument("--json", action="store_true", help="print all of it as one JSON object")


def run(arguments: argparse.Namespace) -> int:
    if names_deployment(arguments):
        report = _from_storage(arguments)
    elif arguments.workspace:
        raise BadInput("--workspace needs --data or --aws: a token already has its workspace")
    else:
        with connect() as remote:
            report = _replayed(
                arguments,
                RemoteWorkspace(remote),
                lambda body: msgspec.convert(remote.post("/api/v1/replays", body), Report),
            )
    print(msgspec.json.encode(report).decode() if arguments.json else "\n\n".join(_paragraphs(report)))
    return 0


def _from_storage(arguments: argparse.Namespace) -> Report:
    from farwatch.config.direct import DirectWorkspace
    from farwatch.replay.replaying import replay
    from farwatch.workspaces.access import Actor
    from farwatch.workspaces.record import DEFAULT, load_workspace

    backend, workspace = open_deployment(arguments).backend, arguments.workspace or DEFAULT
    if workspace != DEFAULT and not load_workspace(backend, workspace):
        raise BadInput(f"there is no workspace with the id {workspace!r}")
    actor = Actor.system(workspace)
    return _replayed(
        arguments,
        DirectWorkspace(backend, actor),
        lambda body: replay(backend, actor, validate(ReplayRequest, body)),
    )


class _Owned(Ownership):
    """What the files made, whether they were applied or `serve` was started with them."""

    def owns(self, source: str | None) -> bool:
        return source is not None and not self.is_foreign(source)

    def is_foreign(self, source: str | None) -> bool:
        return Ownership(self.config).is_foreign(source)


def _replayed(
    arguments: argparse.Namespace, workspace: PlanTarget, ask: Callable[[dict[str, Any]], Report]
) -> Report:
    body: dict[str, Any] = {"period": arguments.period, "monitor": arguments.monitor}
    paused: list[str] = []
    if arguments.files:
        config = load_config(arguments.files, os.environ, alone=False)
        plan = make_plan(
            config, workspace, _Owned(config, adopts=True), "delete" if arguments.prune else "keep"
        )
        body["changes"] = {key: list(_edits(plan, key)) for key in REPLAYED_SECTIONS}
        paused = [step.name for step in plan.steps if any(each.field == "paused" for each in step.changes)]
    report = ask(body)
    while report.next_cursor:
        report.add_page(ask(body | {"cursor": report.next_cursor}))
    if paused:
        report.add(
            not_replayed=[NotReplayed("paused", "a monitor is replayed whenever it was checked", paused)]
        )
    report.monitors.sort(key=lambda monitor: monitor.name)
    return report


def _edits(plan: FilePlan, key: str) -> Iterator[dict[str, Any]]:
    part = plan.parts[key]
    changed = {
        step.name
        for step in plan.steps
        if step.section == key and (not step.changes or any(each.field != "source" for each in step.changes))
    }
    yield from ({"name": held.name, "fields": None} for held in part.dropped)
    for spec, held, *_ in part.entries:
        if spec.name in changed:
            yield {"name": (held or spec).name, "fields": fields_of(spec, reveal=True)}


def _paragraphs(report: Report) -> Iterator[str]:
    monitors = f"{report.replayed:,} monitor{'s' * (report.replayed != 1)}"
    yield (
        f"From {moment(report.started_at)} to {moment(report.ended_at)} UTC, {monitors}:\n"
        f"{wording.headline(report)}."
    )
    if report.not_replayed:
        yield "Not replayed, so the figures leave these out:\n" + "\n".join(
            printable(f"  {each.setting} ({_some(each.names)}): {each.reason}", 1500)
            for each in report.not_replayed
        )
    recipients = sorted(report.recipients, key=lambda each: each.before == each.after)
    if rows := [
        (printable(each.name, 50), each.kind, *_cells(each.before, each.after)) for each in recipients
    ]:
        yield _table(("WHO", "KIND", "INCIDENTS", "PAGES", "ALL ALERTS"), rows)
    busiest = sorted(report.monitors, key=lambda each: (each.before == each.after, -each.before.pages.most))
    if lines := [(printable(each.name, 50), *_cells(each.before, each.after)) for each in busiest]:
        yield _table(("MONITOR", "INCIDENTS", "PAGES", "ALL ALERTS"), lines)
    outages = [(each, one.name) for one in report.monitors for each in wording.changed_outages(one)]
    outages.sort(key=lambda pair: (pair[0].change == "kept", -pair[0].duration_s))
    if changed := [
        (
            printable(name, 50),
            moment(each.started_at),
            describe_duration(each.duration_s) + ("" if each.ended_at else " so far"),
            printable(each.error or "", 40),
            wording.change_of(each),
        )
        for each, name in outages
    ]:
        yield _table(("OUTAGE OF", "BEGAN", "LASTED", "ERROR", "WITH THE CHANGES"), changed)
    if wording.has_ranges(report):
        yield wording.RANGE_NOTE
    if differing := [each.name for each in report.monitors if not each.reproduced]:
        yield printable(
            f"The present settings do not give the recorded incidents of {_some(differing)}. "
            "Their settings changed in the period, or Farwatch itself was disturbed.",
            1500,
        )


def _cells(before: Counts, after: Counts) -> Iterator[str]:
    for was, now in zip(vars(before).values(), vars(after).values(), strict=True):
        yield str(now) if was == now else f"{now} (was {was})"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    more = f"\nand {len(rows) - _ROWS:,} more: see --json" if len(rows) > _ROWS else ""
    return table(headings, rows[:_ROWS]) + more


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMES]) + (f" and {len(names) - _NAMES:,} more" if len(names) > _NAMES else "")
