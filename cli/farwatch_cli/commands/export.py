"""`farwatch export`: print a workspace as a monitors file."""

import argparse
import sys

import msgspec

from farwatch.config.export import Exported, as_document, as_yaml, without_loose_names
from farwatch.registry import SECTIONS
from farwatch_cli.remote import connect

_NAMES_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Secrets never leave a deployment: each is written as a ${NAME}, for you to set."
    parser.add_argument("--json", action="store_true", help="print JSON, which `apply` reads too")


def run(arguments: argparse.Namespace) -> int:
    with connect() as remote:
        sections = {
            key: msgspec.convert(list(remote.items(f"/api/v1/config/{key}/export")), list[Exported])
            for key in SECTIONS
        }
    sections, notes = without_loose_names(sections)
    sys.stderr.writelines(f"warning: {note}\n" for note in notes)
    document, variables = as_document(sections)
    encoded = (
        msgspec.json.format(msgspec.json.encode(document)) + b"\n" if arguments.json else as_yaml(document)
    )
    sys.stdout.buffer.write(encoded)
    if variables:
        more = f" and {len(variables) - _NAMES_SHOWN:,} more" if len(variables) > _NAMES_SHOWN else ""
        print(f"Before you apply this, set {', '.join(variables[:_NAMES_SHOWN])}{more}.", file=sys.stderr)
    return 0
