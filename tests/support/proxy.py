"""Debian's tinyproxy, on loopback."""

import contextlib
import re
import socket
import subprocess

from tests.support.programs import program
from tests.support.servers import closed_port, wait_for

PASSWORD = "pr0xy-pass"


class Tinyproxy:
    """It connects from 127.0.0.9, so that a server can tell who is calling."""

    def __init__(self, folder, *directives):
        self.port = closed_port()
        self.url = f"http://probe:{PASSWORD}@127.0.0.1:{self.port}"
        self._log, self._settings = folder / f"{self.port}.log", folder / f"{self.port}.conf"
        lines = [f"Port {self.port}", "Listen 127.0.0.1", "Bind 127.0.0.9", f"BasicAuth probe {PASSWORD}"]
        self._settings.write_text("\n".join([*lines, f'LogFile "{self._log}"', *directives, ""]))

    def __enter__(self):
        self.process = subprocess.Popen([program("tinyproxy"), "-d", "-c", self._settings])
        wait_for(self._listens, 20)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def tunnels(self):
        """The targets that it has been asked for."""
        return re.findall(r"CONNECT (\S+) HTTP/1.1", self._log.read_text())
