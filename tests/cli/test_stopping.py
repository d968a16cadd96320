"""Signals that arrive together."""

import signal
import subprocess
import sys

from tests.support.processes import Serve

SIGNALLED_WHILE_LOCKED = """
import signal, threading
from farwatch_cli.stopping import stop_on_signals, wait_until

stop = threading.Event()
stop_on_signals(stop)
with stop._cond:  # As it is held inside `wait`, and inside `set`.
    signal.raise_signal(signal.SIGTERM)
    signal.raise_signal(signal.SIGINT)
wait_until(stop)
"""


def test_a_signal_stops_a_command_whatever_lock_it_interrupts():
    assert subprocess.run([sys.executable, "-c", SIGNALLED_WHILE_LOCKED], timeout=30).returncode == 0


def test_two_signals_at_once_stop_serve(tmp_path, dns):
    with Serve("--data", tmp_path / "data", "--resolver", dns.endpoint) as server:
        server.wait_for("listening on")
        for number in (signal.SIGSTOP, signal.SIGTERM, signal.SIGINT, signal.SIGCONT):
            server.process.send_signal(number)
        assert server.process.wait(30) == 0
