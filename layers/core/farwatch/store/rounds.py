"""Long background work, done in short turns that carry on from where the last one stopped."""

import logging
import time
from collections.abc import Callable, Iterable

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError
from farwatch.store.collection import Collection

log = logging.getLogger(__name__)

TURN_S = 10

Job = tuple[str, Callable[[], object]]
"""Its position in the round, and the work, which is safe to repeat."""


class _Round(Struct):
    began_ms: int
    after: str | None = None


_ROUNDS = Collection("pipeline", "{round}", _Round, "How far a round of background work has come")


def take_turn(
    backend: Backend, name: str, every_ms: int, jobs_after: Callable[[str | None], Iterable[Job]]
) -> None:
    """A job that fails, or that has to wait, holds up no other. It comes again in the next round."""
    now_ms = backend.clock.now_ms()
    last = _ROUNDS.value(backend, name) or _Round(now_ms - every_ms)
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
    backend.table.write(_ROUNDS.put(turn, name))
