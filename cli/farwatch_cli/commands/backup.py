"""`farwatch backup`: a deployment as one file."""

import argparse
import sys
from datetime import UTC, datetime
from pathlib import Path

from farwatch_cli.local.archive import back_up, back_up_backend
from farwatch_cli.local.data_folder import DEFAULT_FOLDER
from farwatch_cli.operator_backend import add_deployment_options, open_deployment


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", type=Path, help="default: farwatch-TIME.tar.gz")
    add_deployment_options(parser)


def run(arguments: argparse.Namespace) -> int:
    file = arguments.file or Path(f"farwatch-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.tar.gz")
    if arguments.aws is None:
        back_up(arguments.data or DEFAULT_FOLDER, file)
    elif not back_up_backend(open_deployment(arguments).backend, file):
        print(
            "Warning: the records kept changing. Everything from before the backup began is in it, but a "
            "change made since may be there only in part. For an exact copy, try again at a quieter time.",
            file=sys.stderr,
        )
    print(f"Wrote {file} ({file.stat().st_size // 1000:,} kB). It holds your secrets: keep it private.")
    return 0
