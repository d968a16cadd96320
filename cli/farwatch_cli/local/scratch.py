"""Files and folders that do not outlive this process, even if it is killed."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import IO

from farwatch.backends.sqlite.folder import FILE_MODE


@contextmanager
def removed_afterwards(path: Path, *, holding: IO[str] | None = None) -> Iterator[Path]:
    """A child removes the path when its pipe closes, which also happens if we are killed.

    It has its own session, so Ctrl-C does not reach it. It keeps the lock on `holding` until it is done.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", 'trap "" HUP INT TERM; read _; rm -rf -- "$1"', "sh", path.absolute()],
        stdin=subprocess.PIPE,
        start_new_session=True,
        pass_fds=[holding.fileno()] if holding else [],
    ):
        yield path


def hidden_name(folder: Path, purpose: str) -> Path:
    return folder / f".{purpose}-{token_hex(8)}"


@contextmanager
def whole_or_absent(file: Path) -> Iterator[IO[bytes]]:
    """A new private file, which has its name only once the block has ended and it is on the disk."""
    with removed_afterwards(hidden_name(file.parent, file.name)) as draft:
        try:
            # With no name at all, it leaves nothing even if the machine stops.
            descriptor = os.open(file.parent, os.O_TMPFILE | os.O_WRONLY, FILE_MODE)
        except (AttributeError, OSError):  # Only Linux has that, and not on every file system.
            descriptor = os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, FILE_MODE)
        with open(descriptor, "wb") as opened:
            yield opened
            opened.flush()
            os.fsync(descriptor)
            if draft.exists():
                draft.rename(file)
            else:
                # Python follows the link only with a `dir_fd`. The path is absolute, so any will do.
                os.link(f"/proc/self/fd/{descriptor}", file, src_dir_fd=descriptor)
