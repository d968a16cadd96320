"""`farwatch deploy`: the whole product, in the operator's AWS account."""

import argparse
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from farwatch.backends.errors import BackendError
from farwatch.fields.errors import BadInput
from farwatch.workspaces.accounts import is_set_up, setup_link
from farwatch_cli.deploy_questions import ask_alarm_address, confirm_bootstrap, save_alarm_address
from farwatch_cli.live.run import failures, live_check, print_report
from farwatch_cli.operator_backend import Opened, open_aws
from farwatch_cli.terminal import aligned
from farwatch_infra import account, rollout
from farwatch_infra.inspection import low_limits, risks
from farwatch_infra.settings import DEFAULT_FILE, Settings, load_settings
from farwatch_infra.toolkit import StepFailed, check_node, synthesise


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-f", "--file", type=Path, help=f"the settings (default: {DEFAULT_FILE}, if there is one)"
    )
    parser.add_argument("--dry-run", action="store_true", help="only write the templates; needs no account")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, default=Path("cdk.out"), help="where they go (default: cdk.out)"
    )
    parser.add_argument(
        "--bootstrap",
        action=argparse.BooleanOptionalAction,
        help="whether to bootstrap the CDK in regions that lack it (default: ask)",
    )
    alarms = parser.add_mutually_exclusive_group()
    alarms.add_argument("--alarm-email", metavar="ADDRESS", help="save this as `alarm_email` in the settings")
    alarms.add_argument("--no-alarm-email", action="store_true", help="do not ask for an alarm address")
    parser.add_argument("--no-live-check", action="store_true", help="do not end with `doctor --live`")
    parser.add_argument(
        "--adopt-from",
        metavar="NAME",
        help="take the keys and files of this deployment, for a restored table",
    )


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings(arguments.file)
    if not (find_spec("aws_cdk") and find_spec("uv")):
        raise BadInput("deploying needs the `deploy` extra: install Farwatch again as '.[deploy]'")
    if arguments.dry_run and arguments.alarm_email:
        raise BadInput("--alarm-email changes the settings file, which --dry-run never does")
    check_node()
    try:
        if arguments.dry_run:
            _describe(settings)
            synthesise(arguments.file, settings.account, arguments.out)
            print(f"Wrote {len(settings.stacks)} stacks to {arguments.out}. Nothing was deployed.")
        else:
            opened = _deploy(settings, arguments)
            return 0 if arguments.no_live_check else _prove(opened)
    except (StepFailed, BackendError) as error:
        print(f"farwatch: the deploy stopped, and can safely be run again: {error}", file=sys.stderr)
        return 1
    return 0


def _describe(settings: Settings) -> None:
    print(*aligned([("STACK", "REGION"), *settings.stacks.items()]), sep="\n")
    for risk in risks(settings):
        print(f"Warning: {risk.problem}. {risk.advice}")


def _deploy(settings: Settings, arguments: argparse.Namespace) -> Opened:
    names = settings.names(account.current_account(settings))
    fresh_regions = rollout.regions_to_bootstrap(settings, allowed=arguments.bootstrap is not False)
    rollout.refuse_takeover(settings)
    if fresh_regions and not arguments.bootstrap:
        confirm_bootstrap(names.account, fresh_regions)
    settings = _with_alarm_address(settings, arguments)
    print(f"Deploying {settings.name!r} to account {names.account}.")
    _describe(settings)
    for limit in low_limits(settings):
        print(f"Warning: {limit.problem}. {limit.advice}")
    synthesise(arguments.file, names.account, arguments.out)
    rollout.bootstrap(names, fresh_regions, arguments.out)
    if arguments.adopt_from:
        rollout.adopt_data(settings, names, arguments.adopt_from, arguments.out)
    rollout.deploy(settings, names, arguments.out)
    opened = open_aws(settings)
    print(f"\nFarwatch is at {opened.url}")
    if not is_set_up(opened.backend):
        print(f"Create the first account at {setup_link(opened.backend).url(opened.url)}")
    if settings.domain and not settings.domain.hosted_zone:
        target = account.home_outputs(settings)["CloudFrontName"]
        print(f"Point {settings.domain.name} at {target}, with a CNAME record.")
        opened = replace(opened, url=f"https://{target}")  # That record may not exist yet.
    if settings.alarm_email:
        print(f"Alarms reach {settings.alarm_email} once AWS's subscription mails to it are confirmed.")
    return opened


def _with_alarm_address(settings: Settings, arguments: argparse.Namespace) -> Settings:
    address = arguments.alarm_email
    if not (address or arguments.no_alarm_email or settings.alarm_email or settings.heartbeat_url):
        address = ask_alarm_address(required=not account.home_outputs(settings))
    return save_alarm_address(arguments.file, settings, address) if address else settings


def _prove(opened: Opened) -> int:
    print("\nChecking the deployment live. This takes a few minutes.", flush=True)
    failed = failures(live_check(opened, print_report))
    for finding in failed:
        print(f"- {finding.problem}\n  {finding.advice}", file=sys.stderr)
    if failed:
        print("farwatch: it is deployed. To check it again: farwatch doctor --aws --live", file=sys.stderr)
    return 1 if failed else 0
