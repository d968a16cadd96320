"""`farwatch stats`: uptime and latency, of every monitor or of one."""

import argparse
import json
from collections.abc import Iterable
from typing import Any

from farwatch.fields.errors import BadInput
from farwatch_cli.figures import milliseconds, moment, monitor_id, percent, time_spent
from farwatch_cli.remote import connect
from farwatch_cli.terminal import aligned, coloured

_MARKS = {"up": ".", "degraded": "~", "down": "X", "unknown": "?"}
_COUNTS = ("checks", "failed", "unknown")
_PERCENTILES = ("p50", "p95", "p99", "max")
_PHASES = ("dns", "connect", "tls", "first_byte", "download")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "monitor", nargs="?", metavar="MONITOR", help="a name or an id (default: list them all)"
    )
    parser.add_argument("--period", default="24h", help="such as 24h, 7d, 30d or 90d (default: 24h)")
    parser.add_argument("--tag", action="append", help="list only monitors with this tag")
    parser.add_argument("--step", help="show one monitor's latency over time, in steps such as 5m, 1h or 1d")
    parser.add_argument("--json", action="store_true", help="print JSON, a line per monitor")


def run(arguments: argparse.Namespace) -> int:
    if (arguments.monitor and arguments.tag) or (arguments.step and not arguments.monitor):
        raise BadInput("--step goes with a monitor, and --tag without one")
    with connect() as remote:
        if arguments.monitor:
            path = f"/api/v1/monitors/{monitor_id(remote, arguments.monitor)}/"
            path += "latency" if arguments.step else "stats"
            found = [remote.get(path, period=arguments.period, step=arguments.step)]
        else:
            found = list(remote.items("/api/v1/uptime", period=arguments.period, tag=arguments.tag))
    if arguments.json:
        lines = [json.dumps(each) for each in found]
    elif arguments.step:
        lines = _table("TIME (UTC)", ((moment(point["at"]), point) for point in found[0]["points"]))
    else:
        lines = _one(arguments.monitor, found[0]) if arguments.monitor else _all(found)
    for line in lines:
        print(line)
    return 0


def _all(monitors: list[dict[str, Any]]) -> list[str]:
    if not monitors:
        return ["No monitors."]
    rows = [
        (each["name"], percent(each["uptime"]), milliseconds(each["last_latency_ms"])) for each in monitors
    ]
    strips = [
        "".join(coloured(_MARKS[slot["status"]], slot["status"]) for slot in each["recent"])
        for each in monitors
    ]
    table = aligned([("MONITOR", "UPTIME", "LATENCY"), *rows], right=(1, 2))
    return [f"{line}  {strip}".rstrip() for line, strip in zip(table, ["RECENT", *strips], strict=True)]


def _one(name: str, stats: dict[str, Any]) -> list[str]:
    return [
        f"{name}, since {moment(stats['from'])} UTC",
        f"uptime {percent(stats['uptime'])}, incidents {stats['incidents']}",
        time_spent(stats),
        "",
        *_table("LOCATION", [*((each["location"], each) for each in stats["locations"]), ("all", stats)]),
    ]


def _table(heading: str, entries: Iterable[tuple[str, dict[str, Any]]]) -> list[str]:
    """The phases are means."""
    headings = [heading, *(name.upper().replace("_", " ") for name in (*_COUNTS, *_PERCENTILES, *_PHASES))]
    rows = [
        [
            label,
            *(f"{figures[name]:,}" for name in _COUNTS),
            *(milliseconds(figures[f"{name}_ms"]) for name in _PERCENTILES),
            *(milliseconds(figures["mean_ms"][name]) for name in _PHASES),
        ]
        for label, figures in entries
    ]
    return aligned([headings, *rows], right=range(1, len(headings)))
