"""An older agent passes on invisible characters from targets. Its results are kept, without them."""

from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from farwatch.fields.base import without_invisible
from farwatch.results.outcome import Outcome


def plain_outcome(outcome: Outcome) -> Outcome:
    return _plain(outcome) if outcome.detail or outcome.diagnosis or outcome.facts else outcome


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return without_invisible(value)
    if isinstance(value, Struct):
        return type(value)(**dict(zip(value.__struct_fields__, map(_plain, astuple(value)), strict=True)))
    return type(value)(map(_plain, value)) if isinstance(value, list | tuple) else value
