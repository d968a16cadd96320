"""Long background work, done in short turns that carry on from where the last one stopped."""

import logging
import time
from collections.abc import Callable, Iterable

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError
from farwatch.backends.table import Key
from farwatch.store import records

log = logging.getLogger(__name__)

TURN_S = 10

Job = tuple[str, Callable[[], object]]
"""Its position in the round, and the work, which is safe to repeat."""


class _Round(Struct):
    began_ms: int
    after: str | None = None


def take_turn(
    backend: Backend, name: str, every_ms: int, jobs_after: Callable[[str | None], Iterable[Job]]
) -> None:
    """A job that fails, or that has to wait, holds up no other. It comes again in the next round."""
    key, now_ms = Key("pipeline", name), backend.clock.now_ms()
    stored = records.load(backend.table, key, _Round)
    last = stored.value if stored else _Round(now_ms - every_ms)
    if not last.after and 0 <= now_ms - last.began_ms < every_ms:
        return
    turn, ends = _Round(last.began_ms if last.after else now_ms), time.monotonic() + TURN_S
    for position, work in jobs_after(last.after):
        try:
            work()
        except BackendError:
            raise
        except Exception:
            log.exception("%s failed at %s", name, position)
        if time.monotonic() >= ends:
            turn.after = position
            break
    backend.table.write(records.put(key, turn))
