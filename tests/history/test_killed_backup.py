"""A backup or a restore that is killed leaves nothing behind."""

import os
import signal
import subprocess
import sys

import pytest

from farwatch.backends.sqlite import open_backend
from farwatch_cli.local.archive import back_up, restore
from tests.support.servers import wait_for

_KILLED_HALFWAY = """
import os, pathlib, signal, sys, tarfile
from farwatch_cli.local import archive
if sys.argv[1] == "named":
    del os.O_TMPFILE
tarfile.TarFile.close = lambda _: os.killpg(0, signal.SIGKILL)
getattr(archive, sys.argv[2])(*map(pathlib.Path, sys.argv[3:]))
"""


def killed(*arguments):
    process = subprocess.run(
        [sys.executable, "-c", _KILLED_HALFWAY, *arguments], start_new_session=True, check=False
    )
    assert process.returncode == -signal.SIGKILL


@pytest.mark.parametrize("draft", ["unnamed", "named"])
def test_nothing_is_left_and_the_next_try_works(tmp_path, monkeypatch, draft):
    data, out, new = tmp_path / "data", tmp_path / "out", tmp_path / "new"
    open_backend(data).close()
    out.mkdir()
    new.mkdir()
    killed(draft, "back_up", data, out / "b.tar.gz")
    wait_for(lambda: not os.listdir(out) and not (data / "backup-in-progress").exists())
    if draft == "named":
        monkeypatch.delattr(os, "O_TMPFILE")
    back_up(data, out / "b.tar.gz")
    assert [(file.name, file.stat().st_mode & 0o777) for file in out.iterdir()] == [("b.tar.gz", 0o600)]
    killed(draft, "restore", out / "b.tar.gz", new)
    wait_for(lambda: not os.listdir(new))
    restore(out / "b.tar.gz", new)
    assert (new / "table.db").exists()
