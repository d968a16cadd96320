"""The folder that holds a local deployment."""

import argparse
import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from farwatch.backends.errors import BackendError
from farwatch.backends.sqlite import SqliteBackend, open_backend
from farwatch.fields.errors import BadInput

DEFAULT_FOLDER = Path(".farwatch")


def add_data_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", metavar="DIR", type=Path, help=f"the data folder (default: {DEFAULT_FOLDER})"
    )


def open_folder(folder: Path | None, *, create: bool = False) -> SqliteBackend:
    folder = folder or DEFAULT_FOLDER
    if not create and not (folder / "table.db").exists():
        raise BadInput(f"{folder} holds no Farwatch data: give the --data folder of `farwatch serve`")
    try:
        return open_backend(folder)
    except BackendError as error:
        raise BadInput(f"cannot open the data folder {folder}: {error}") from None


@contextmanager
def sole_server(folder: Path) -> Iterator[None]:
    """The kernel drops the lock when its process ends, however it ends.

    Storage that fails while the server starts is `BadInput`, as it is when the folder is opened.
    """
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(open(folder / "serve.lock", "w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"another `farwatch serve` is already using the data folder {folder}") from None
        except OSError as error:
            raise BadInput(f"cannot lock the data folder {folder}: {error.strerror}") from None
        try:
            yield
        except BackendError as error:
            raise BadInput(f"cannot use the data folder {folder}: {error}") from None
