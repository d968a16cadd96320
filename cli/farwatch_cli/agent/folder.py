"""What a node keeps on disk besides its spools: enough to go on checking after a restart with no network."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from farwatch.fields.errors import BadInput
from farwatch.locations.protocol import UNREADABLE, Turn

log = logging.getLogger(__name__)

T = TypeVar("T")


class CachedManifest(Struct):
    """Holds monitors' credentials."""

    location: str = ""
    active: bool = False
    turns: list[Turn] = []
    parts: dict[int, bytes] = {}
    """As they were sent, by shard."""


class SavedTime(Struct):
    """How far the node's schedule had run, kept for a restart."""

    through_ms: int
    skew_ms: int
    steps_back_ms: tuple[int, ...] = ()


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._failing = False

    def load(self, name: str, kind: type[T]) -> T | None:
        try:
            return msgspec.msgpack.decode((self.path / name).read_bytes(), type=kind)
        except (FileNotFoundError, *UNREADABLE):
            return None

    def save(self, name: str, value: object) -> bool:
        """Whole or not at all, and readable by this user alone. A full disk stops no check."""
        draft = self.path / f"{name}.new"
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(msgspec.msgpack.encode(value))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path / name)
        except OSError as error:
            if not self._failing:
                log.warning("cannot write %s: %s", self.path / name, error.strerror)
            self._failing = True
            return False
        self._failing = False
        return True

    def remove(self, name: str) -> None:
        for path in (self.path / name, self.path / f"{name}.new"):
            path.unlink(missing_ok=True)


@contextmanager
def sole_agent(path: Path) -> Iterator[Folder]:
    """The kernel drops the lock when its process ends, however it ends."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.mkdir(0o700, exist_ok=True)
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise BadInput(f"cannot use the data folder {path.parent}: {error.strerror}") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(
                f"another `farwatch agent` is already running this node from {path.parent}"
            ) from None
        yield Folder(path)
    finally:
        os.close(descriptor)
