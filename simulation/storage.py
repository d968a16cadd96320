"""The SQLite backend, without what only a power cut or a second thread would need. Neither is simulated."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

from farwatch.backends import Backend
from farwatch.backends.clock import Clock
from farwatch.backends.sqlite import open_backend

_MEMORY = Path("/dev/shm")


class _Database:
    """Stands in for `Database`: one connection, in memory."""

    def __init__(self, _: Path, schema: str) -> None:
        self._connection = sqlite3.connect(":memory:", isolation_level=None)
        self._connection.executescript(f"PRAGMA foreign_keys = ON; {schema}")
        self._reading = nullcontext(self._connection)
        self.close = self._connection.close

    def read(self, sql: str, parameters: tuple[object, ...] = ()) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._reading

    def writing(self, *, durable: bool = True) -> AbstractContextManager[sqlite3.Connection]:
        self._connection.execute("BEGIN")
        return self._connection


def scratch_folder() -> AbstractContextManager[str]:
    return tempfile.TemporaryDirectory(prefix="farwatch-", dir=_MEMORY if _MEMORY.is_dir() else None)


@contextmanager
def fresh_backend(
    folder: Path, clock: Clock, true_clock: Clock, regions: tuple[str, ...]
) -> Iterator[Backend]:
    """A queue's delays run in true time, whatever the deployment's clock does."""
    with (
        patch("farwatch.backends.sqlite.Database", _Database),
        patch("farwatch.backends.sqlite.blobs.sync_folder", lambda _: None),
        closing(open_backend(folder, clock=clock, regions=regions)) as backend,
    ):
        backend.queues._clock = true_clock
        yield backend
