"""`farwatch doctor`: what is wrong with a deployment, and what to do about it."""

import argparse
import json

from farwatch.backends.errors import BackendError
from farwatch.self_monitoring.pipeline_status import Finding, findings, survey
from farwatch_cli.operator_backend import Opened, add_deployment_options, open_deployment


def configure(parser: argparse.ArgumentParser) -> None:
    add_deployment_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    opened = open_deployment(arguments)
    found = _pipeline(opened) + _aws(opened)
    if arguments.json:
        print(json.dumps({"items": [finding._asdict() for finding in found]}))
    else:
        lines = [f"- {finding.problem}\n  {finding.advice}" for finding in found]
        print("\n".join(lines) or f"Nothing is wrong with {opened.url}.")
    return 1 if found else 0


def _pipeline(opened: Opened) -> list[Finding]:
    try:
        return findings(survey(opened.backend))
    except BackendError as error:
        return [Finding("the deployment's data cannot be read", str(error))]


def _aws(opened: Opened) -> list[Finding]:
    if not opened.settings:
        return []
    from farwatch_infra.account import current_account
    from farwatch_infra.inspection import inspect

    try:
        return inspect(opened.settings, current_account(opened.settings))
    except BackendError as error:
        return [Finding("the deployment's stacks and alarms cannot be read", str(error))]
