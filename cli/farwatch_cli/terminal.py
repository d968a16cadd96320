"""Colour and aligned columns. Rows are plain strings, so ten thousand of them print at once."""

import os
import sys
from collections.abc import Collection, Iterable, Sequence

_COLOURS = {"up": "32", "degraded": "33", "down": "31", "unknown": "90"}


def coloured(text: str, status: str) -> str:
    if status not in _COLOURS or not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return text
    return f"\x1b[{_COLOURS[status]}m{text}\x1b[0m"


def aligned(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """A cell that is a status is coloured. `right` lists the columns of figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            coloured(cell.rjust(width) if column in right else cell.ljust(width), cell)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> str:
    return "\n".join(aligned([headings, *rows], right))
