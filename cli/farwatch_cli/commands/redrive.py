"""`farwatch redrive`: replay what was set aside."""

import argparse
import sys

from farwatch.backends.errors import BackendError
from farwatch.self_monitoring.depths import count_set_aside
from farwatch.self_monitoring.redrive import redrive
from farwatch_cli.operator_backend import add_deployment_options, open_deployment


def configure(parser: argparse.ArgumentParser) -> None:
    add_deployment_options(parser)


def run(arguments: argparse.Namespace) -> int:
    backend = open_deployment(arguments).backend
    try:
        counts = redrive(backend)
        left = count_set_aside(backend)
    except BackendError as error:
        print(f"farwatch: not everything was replayed, and nothing was lost: {error}", file=sys.stderr)
        return 1
    print(f"Replayed {counts['parked_payloads']} parked payloads and {counts['dead_letters']} dead letters.")
    if left:
        print(f"{left} are still set aside. A run takes at most 1,000 from each queue.")
    return 0
