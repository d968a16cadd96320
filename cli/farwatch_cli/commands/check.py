"""`farwatch check`: run checks once, from here."""

import argparse
import gc
import os
import sys

import msgspec

from farwatch.checks.engine import Engine
from farwatch.checks.model import MonitorBase
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.base import printable
from farwatch.fields.errors import BadInput
from farwatch.fields.problems import InvalidFields
from farwatch.results.outcome import PASSING, Outcome
from farwatch_cli.check_report import Progress, print_table
from farwatch_cli.file_option import add_file_option
from farwatch_cli.network_options import add_network_options, network_settings, raise_descriptor_limit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if everything is reachable, 1 if not, 2 for bad input."
    parser.add_argument("urls", metavar="URL", nargs="*", help="https:// is assumed if there is no scheme")
    add_file_option(parser)
    parser.add_argument("--timeout", metavar="TIME", help="for each URL (default: 10s)")
    parser.add_argument("--json", action="store_true", help="print one JSON object per monitor")
    add_network_options(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = network_settings(arguments)
    gc.disable()  # Loading makes many objects and no garbage.
    monitors = _monitors(arguments)
    gc.freeze()
    gc.enable()
    raise_descriptor_limit()
    finished: dict[int, Outcome] = {}
    with Engine(settings) as engine, Progress(len(monitors)) as progress:
        for news in engine.submit(monitors).progress(every_s=0.5):
            finished.update(news)
            progress.show(len(finished))
    checked = [(monitor, finished[index]) for index, monitor in enumerate(monitors)]
    if arguments.json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines([_line(*pair) for pair in checked]))
    else:
        print_table(checked)
    return 0 if all(outcome.status in PASSING for outcome in finished.values()) else 1


def _monitors(arguments: argparse.Namespace) -> list[MonitorBase]:
    if arguments.timeout and arguments.files and not arguments.urls:
        raise BadInput("--timeout is for URLs: a monitor in a file has its own `timeout`")
    monitors = [_monitor_of(url, arguments.timeout or "10s") for url in arguments.urls]
    if arguments.files:
        from farwatch.config.load import load_config

        listed = load_config(arguments.files, os.environ).running
        monitors += [monitor for monitor in listed if not monitor.self_reporting]
        if heartbeats := sum(monitor.self_reporting for monitor in listed):
            print(f"skipped {heartbeats} heartbeat monitors: their jobs call Farwatch", file=sys.stderr)
    if not monitors:
        raise BadInput(
            f"{arguments.files[0]}:1: there are no monitors to check"
            if arguments.files
            else "give a URL, or -f FILE"
        )
    return monitors


def _monitor_of(url: str, timeout: str) -> MonitorBase:
    if url.endswith((".yaml", ".yml")) and "://" not in url:
        raise BadInput(f"{url} looks like a file: use -f {url}")
    try:
        monitor = MONITOR_TYPES.parse({"name": "url", "url": url, "timeout": timeout})
    except InvalidFields as error:
        raise BadInput(str(error)) from None
    # A URL with credentials, a query or a token is shown without them.
    name = (
        monitor.target if "@" in url or "?" in url or monitor.target != monitor.whole_target else url.strip()
    )
    return monitor.model_copy(update={"name": printable(name, 200)})


def _line(monitor: MonitorBase, outcome: Outcome) -> dict[str, object]:
    return {
        "name": monitor.name,
        "status": outcome.status,
        "error": outcome.error,
        "detail": outcome.detail,
        "status_code": outcome.status_code,
        "timings_ms": outcome.timings.as_ms(),
        "location": "local",
        "diagnosis": outcome.diagnosis,
        "facts": outcome.facts,
    }
