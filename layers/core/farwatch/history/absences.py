"""When Farwatch itself was not listening.

For other monitors, missing checks show that. A heartbeat has no checks, so it needs this record.
"""

from farwatch.backends import Backend
from farwatch.backends.table import Put
from farwatch.fields.spans import Span, union
from farwatch.history.periods import Period
from farwatch.store.collection import Collection

_ABSENCES = Collection("absences#v1", "{end_ms:015}", Period, "A time in which Farwatch was not listening")


def absence_write(start_ms: int, end_ms: int) -> Put:
    return _ABSENCES.put(Period(start_ms, end_ms), end_ms)


def load_absences(backend: Backend, period: Period) -> list[Span]:
    """Those that end after the period starts."""
    return union(_ABSENCES.values(backend, after=f"{period.start_ms:015}"))
