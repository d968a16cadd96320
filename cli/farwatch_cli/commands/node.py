"""`farwatch node`: managing self-hosted nodes, on any deployment."""

import argparse
import json
import sys
from typing import Any

from farwatch.fields.durations import describe_duration
from farwatch_cli.remote import Remote, connect, segment
from farwatch_cli.terminal import table

_ACTIONS = {
    "add": "add a node, and print its token",
    "list": "list nodes, with their health",
    "activate": "give a node work",
    "deactivate": "keep a node connected, with no work",
    "token": "print a new token for a node; the old one stops",
    "revoke": "revoke a node's token",
    "remove": "remove a node",
}
_NOTABLE_SKEW_S = 2


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, summary in _ACTIONS.items():
        action = actions.add_parser(name, help=summary)
        if name == "list":
            action.add_argument("--json", action="store_true", help="print a line of JSON for each")
        else:
            action.add_argument("name", type=str.lower, help="what monitors call it in `locations`")
        if name == "add":
            action.add_argument(
                "--inactive", action="store_true", help="give it no work until it is activated"
            )
        action.add_argument(
            "--platform", action="store_true", help="a node that every workspace can use (for the operator)"
        )


def run(arguments: argparse.Namespace) -> int:
    nodes = "/api/v1/admin/nodes" if arguments.platform else "/api/v1/nodes"
    with connect() as remote:
        if arguments.action == "list":
            _list(list(remote.items(nodes)), as_json=arguments.json)
            return 0
        node = f"{nodes}/{segment(arguments.name)}"
        match arguments.action:
            case "add":
                _show_token(
                    remote, remote.post(nodes, {"name": arguments.name, "active": not arguments.inactive})
                )
            case "token":
                _show_token(remote, remote.post(f"{node}/token"))
            case "activate" | "deactivate":
                edited = remote.call("PATCH", node, {"active": arguments.action == "activate"})
                print(f"{edited['name']} is {'active' if edited['active'] else 'inactive'}")
            case "revoke":
                remote.delete(f"{node}/token")
                print(f"revoked the token of {arguments.name}")
            case "remove":
                remote.delete(node)
                print(f"removed {arguments.name}")
    return 0


def _show_token(remote: Remote, node: dict[str, Any]) -> None:
    """Only the token goes to standard output, so that a script can keep it."""
    print(node["token"])
    print(
        f"That token is shown only once. On the node, put it in FARWATCH_NODE_TOKEN and run:\n"
        f"  farwatch agent --url {remote.url}\n"
        f"Monitors use it with `locations: [{node['name']}]`.",
        file=sys.stderr,
    )


def _list(nodes: list[dict[str, Any]], *, as_json: bool) -> None:
    if as_json:
        for node in nodes:
            print(json.dumps(node))
    elif not nodes:
        print("there are no nodes: add one with `farwatch node add NAME`")
    else:
        heading = ("NODE", "STATE", "LAST SEEN", "PENDING", "LAG", "VERSION", "ABILITIES", "")
        print(table(heading, map(_row, nodes), right={3, 4}))


def _row(node: dict[str, Any]) -> tuple[str, ...]:
    if not node["last_seen_at"]:
        return (node["name"], node["state"], "never", "", "", "", "", "")
    skew_s, dropped = node["clock_skew_s"], node["dropped_results"]
    notes = [
        *([f"clock is off by {describe_duration(abs(skew_s))}"] if abs(skew_s) > _NOTABLE_SKEW_S else []),
        *([f"dropped {dropped} results"] if dropped else []),
    ]
    return (
        node["name"],
        node["state"],
        node["last_seen_at"][:19] + "Z",
        str(node["pending_results"]),
        describe_duration(node["lag_s"]),
        node["version"],
        ",".join(node["abilities"]),
        "; ".join(notes),
    )
