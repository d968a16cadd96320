"""A date and time as people write it. One that could mean two different times is refused."""

import re
from contextlib import suppress
from datetime import datetime

EXPECTED_MOMENT = "expected a date and time such as 2027-03-01 22:00"

_LONGEST = 64
_FILLERS = (datetime(2004, 1, 1), datetime(2008, 3, 2))  # noqa: DTZ001
"""Stand in for the parts that a text leaves out. They differ, so a missing part shows."""


def parse_moment(text: str) -> datetime:
    """Raises `ValueError`."""
    text = text.strip()
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if len(text) > _LONGEST or not re.search(r"\b\d{4}\b", text):
        raise ValueError(EXPECTED_MOMENT)
    from dateutil import parser

    text = re.sub(r"(?:UTC|GMT)\s*(?=[+-])", "", text)  # dateutil would read UTC+2 as two hours west.
    day_orders = (False,) if re.match(r"\d{4}", text) else (False, True)
    try:
        readings = [
            {parser.parse(text, default=filler, dayfirst=first, tzinfos=_offset_s) for first in day_orders}
            for filler in _FILLERS
        ]
    except (parser.ParserError, OverflowError):
        raise ValueError(EXPECTED_MOMENT) from None
    if readings[0] != readings[1]:
        raise ValueError(EXPECTED_MOMENT)
    if len(readings[0]) > 1:
        one, other = (moment.date() for moment in sorted(readings[0]))
        raise ValueError(f"{text!r} is ambiguous: write {one} or {other}")
    return readings[0].pop()


def _offset_s(name: str | None, offset_s: int | None) -> int | None:
    if name not in (None, "UTC", "GMT", "Z"):  # "CST" is three different zones.
        raise ValueError("give the time zone as `timezone`, or as an offset such as +01:00")
    return offset_s
