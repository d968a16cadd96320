"""`farwatch status`: every monitor's status now."""

import argparse
import sys
from collections import Counter
from typing import Any

import msgspec

from farwatch.fields.base import printable
from farwatch_cli.remote import connect
from farwatch_cli.terminal import table

_WORST_FIRST = ("down", "degraded", "unknown", "pending", "up", "paused")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words", metavar="WORD", nargs="*", help="only monitors with these in name, target or tags"
    )
    parser.add_argument("--tag", action="append", help="only monitors with this tag (repeatable)")
    parser.add_argument("--status", action="append", choices=_WORST_FIRST, help="only these (repeatable)")
    parser.add_argument("--json", action="store_true", help="print one JSON object per monitor")


def run(arguments: argparse.Namespace) -> int:
    with connect() as remote:
        query = {"q": " ".join(arguments.words), "tag": arguments.tag, "status": arguments.status}
        monitors = list(remote.items("/api/v1/monitors", **query))
    monitors.sort(key=lambda monitor: _WORST_FIRST.index(monitor["status"]))
    if arguments.json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(monitors))
    elif monitors:
        print(table(("STATUS", "NAME", "TYPE", "TARGET", "NOTE"), map(_row, monitors)))
        counts = Counter(monitor["status"] for monitor in monitors)
        print("\n" + ", ".join(f"{count:,} {status}" for status, count in counts.items()))
    else:
        print("No monitors match." if any(query.values()) else "There are no monitors yet.")
    return 0


def _row(monitor: dict[str, Any]) -> tuple[str, ...]:
    # A deployment of 0.1.0 gives no reason.
    reason = "" if monitor["status"] == "up" else printable(monitor.get("status_reason", ""), 300)
    name, target = printable(monitor["name"], 50), printable(monitor["target"], 60)
    return monitor["status"], name, monitor["type"], target, reason
