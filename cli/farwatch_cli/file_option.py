"""`-f`, as every command that reads monitors files takes it."""

import argparse


def add_file_option(parser: argparse._ActionsContainer, *, required: bool = False) -> None:
    parser.add_argument(
        "-f",
        "--file",
        dest="files",
        metavar="FILE",
        action="append",
        required=required,
        help="a monitors file, a folder of them, or - for standard input; repeat it for more",
    )
