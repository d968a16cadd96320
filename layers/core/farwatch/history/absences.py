"""When Farwatch itself was not listening. A heartbeat has no checks whose absence would show that."""

from farwatch.backends import Backend
from farwatch.backends.table import Key, Put
from farwatch.fields.spans import Span, union
from farwatch.history.periods import Period
from farwatch.store import records

_ABSENCES = "absences#v1"


def absence_write(start_ms: int, end_ms: int) -> Put:
    return records.put(Key(_ABSENCES, f"{end_ms:015}"), Period(start_ms, end_ms))


def load_absences(backend: Backend, period: Period) -> list[Span]:
    """Those that end after the period starts."""
    items = backend.table.query(_ABSENCES, after=f"{period.start_ms:015}")
    return union(records.values(items, Period))
