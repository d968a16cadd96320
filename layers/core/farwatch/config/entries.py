"""One entry of a file, as the command reads it and as the API checks it again."""

from collections.abc import Mapping
from typing import Any

from farwatch.fields.base import HIDDEN
from farwatch.fields.problems import FieldProblem, refuse
from farwatch.fields.secrecy import hidden_paths
from farwatch.resources.section import Section

MAX_ENTRIES_PER_CALL = 500
"""Through the API. Writing so many takes a few dozen transactions, well within its 30 s."""

_MASKED = f"{HIDDEN} only stands for a secret: give its value, or a ${{NAME}}"


def parse_entry(section: Section, fields: Mapping[str, Any]) -> Any:
    """Raises `InvalidFields`. A mask that was copied from a reply would replace the real secret."""
    if HIDDEN in repr(fields):  # Much quicker than the walk, which few entries need.
        refuse([FieldProblem(path, _MASKED) for path in hidden_paths(fields)])
    return section.parse(fields)
