"""Instants. Inside Farwatch they are milliseconds since the epoch, and outside they are RFC 3339 in UTC."""

from datetime import UTC, datetime

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
CLOCK_TOLERANCE_MS = 15_000
"""A time this far ahead comes from another machine's clock. One further ahead means a clock step."""


def is_before_a_step(at_ms: int, now_ms: int) -> bool:
    """Something that is dated in the future happened before the clock was set back."""
    return at_ms > now_ms + CLOCK_TOLERANCE_MS


def to_ms(moment: datetime | str) -> int:
    """From a time with a zone, or one written in RFC 3339."""
    return round((datetime.fromisoformat(moment) if isinstance(moment, str) else moment).timestamp() * 1000)


def format_time(at_ms: int) -> str:
    return datetime.fromtimestamp(at_ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def describe_time(at_ms: int) -> str:
    """For a sentence that a person reads."""
    return f"{datetime.fromtimestamp(at_ms // 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"
