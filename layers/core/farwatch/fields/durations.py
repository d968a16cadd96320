"""Lengths of time as people write them: `800ms`, `60s`, `1h30m`, `5 minutes`, or a number of seconds."""

import math
import re
from functools import lru_cache

_UNITS_MS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_SPELLINGS = {
    spelling: unit
    for unit, spellings in {
        "d": "d day days",
        "h": "h hr hrs hour hours",
        "m": "m min mins minute minutes",
        "s": "s sec secs second seconds",
        "ms": "ms msec millisecond milliseconds",
    }.items()
    for spelling in spellings.split()
}
_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_HINT = "expected a duration such as 800ms, 30s, 5m or 1h"


def parse_duration(value: object) -> float:
    """Seconds, to the millisecond."""
    if isinstance(value, str) and len(value) < 64:
        return _parse_text(value.strip().lower())
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf:
        return round(float(min(value, 10**12)), 3)
    raise ValueError(_HINT)


@lru_cache(maxsize=256)
def _parse_text(text: str) -> float:
    if re.fullmatch(_NUMBER, text):
        return round(float(text), 3)
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _SPELLINGS for _, unit in parts):
        raise ValueError(f"{_HINT}, not {text!r}")
    return round(sum(float(number) * _UNITS_MS[_SPELLINGS[unit]] for number, unit in parts)) / 1000


def format_duration(seconds: float) -> str:
    """The largest unit that is exact, so that parsing gives the same value back."""
    ms = round(seconds * 1000)
    unit = next(unit for unit, size in _UNITS_MS.items() if ms % size == 0) if ms else "s"
    return f"{ms // _UNITS_MS[unit]}{unit}"


def describe_duration(seconds: float) -> str:
    """The two largest units, for people to read: `2h 5m`."""
    left = round(seconds)
    parts: list[str] = []
    for unit in "dhms":
        count, left = divmod(left, _UNITS_MS[unit] // 1000)
        if count or parts:
            parts.append(f"{count}{unit}")
    return " ".join(part for part in parts[:2] if part[0] != "0") or "0s"
