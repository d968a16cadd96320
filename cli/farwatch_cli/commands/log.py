"""`farwatch log`: a monitor's checks, newest first."""

import argparse
import json
import sys
from itertools import islice
from typing import Any, get_args

import httpx

from farwatch.fields.base import printable
from farwatch.fields.errors import BadInput
from farwatch.results.outcome import MAX_DETAIL_CHARS, Status
from farwatch_cli.figures import milliseconds, moment, monitor_id
from farwatch_cli.remote import Remote, connect
from farwatch_cli.terminal import table

_DEFAULT_LIMIT = 50
_CSV_ROWS = 5000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("monitor", metavar="MONITOR", help="a name or an id")
    parser.add_argument("--period", help="only this far back, such as 1h or 7d")
    parser.add_argument("--status", choices=get_args(Status), help="only checks with this status")
    parser.add_argument("--location", help="only checks from here")
    parser.add_argument(
        "--limit", type=int, metavar="N", help=f"how many, or 0 for all (default: {_DEFAULT_LIMIT})"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON, a line per check")
    form.add_argument("--csv", action="store_true", help="export every matching check as CSV")


def run(arguments: argparse.Namespace) -> int:
    limit = _DEFAULT_LIMIT if arguments.limit is None else arguments.limit
    if limit < 0:
        raise BadInput("--limit must be 0 or more")
    if arguments.csv and arguments.limit:
        raise BadInput("--csv exports every matching check: narrow it with --period, not --limit")
    query = {"period": arguments.period, "status": arguments.status, "location": arguments.location}
    with connect() as remote:
        path = f"/api/v1/monitors/{monitor_id(remote, arguments.monitor)}/checks"
        if arguments.csv:
            _export(remote, f"{path}.csv", query | {"limit": _CSV_ROWS})
            return 0
        checks = islice(remote.items(path, limit=min(limit or 1000, 1000), **query), limit or None)
        if arguments.json:
            for check in checks:
                print(json.dumps(check))
        elif rows := list(map(_row, checks)):
            print(table(("TIME (UTC)", "LOCATION", "STATUS", "CODE", "TOTAL", ""), rows, right=(4,)))
        else:
            print("No checks.")
    return 0


def _export(remote: Remote, path: str, query: dict[str, Any]) -> None:
    while True:
        reply = remote.request("GET", path, query=query)
        sys.stdout.buffer.write(reply.content)
        if "next" not in reply.links:
            return
        query["cursor"] = httpx.URL(reply.links["next"]["url"]).params["cursor"]


def _row(check: dict[str, Any]) -> tuple[str, ...]:
    why = printable(": ".join(filter(None, (check["error"], check["detail"]))), 2 * MAX_DETAIL_CHARS)
    total = milliseconds(check["timings_ms"]["total"])
    return (
        moment(check["slot"]),
        check["location"],
        check["status"],
        str(check["status_code"] or "-"),
        total,
        why,
    )
