"""Time zones and cron expressions, for heartbeats and maintenance windows."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, StringConstraints

from farwatch.fields.times import to_ms

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() if name != "localtime"}


def _known_zone(name: str) -> str:
    if name.lower() not in _zones():
        raise ValueError(f"{name!r} is not a time zone: expected a name such as Europe/Rome or UTC")
    return _zones()[name.lower()]


def _valid_cron(text: str) -> str:
    expression = _NICKNAMES.get(text.lower(), " ".join(text.split()))
    if expression.count(" ") != 4:
        raise ValueError("expected five fields: minute, hour, day of month, month and day of week")
    try:
        next(cron_times(expression, "UTC", 0))
    except CronSimError as error:
        raise ValueError(f"not a cron expression: {str(error).lower()}") from None
    except StopIteration:
        raise ValueError("this cron expression never comes due") from None
    return expression


def cron_times(expression: str, zone: str, after_ms: int) -> Iterator[int]:
    """As Debian's cron runs them: across a clock change, a daily job still runs once."""
    moments = CronSim(expression, datetime.fromtimestamp(after_ms // 1000, ZoneInfo(zone)))
    return map(to_ms, moments)


TimeZone = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=64), AfterValidator(_known_zone)
]
Cron = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200), AfterValidator(_valid_cron)]
