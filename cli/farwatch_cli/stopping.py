"""Ending a command that runs until it is told to stop."""

import signal
import threading

_signalled: list[threading.Event] = []


def stop_on_signals(stop: threading.Event) -> None:
    """`wait_until` sets `stop` after a signal.

    The handler must take no lock, as `Event.set` does. It interrupts the main thread, which may hold that
    lock, in a wait or in the handler of another signal, and would then wait for itself for ever.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: _signalled.append(stop))


def wait_until(stop: threading.Event) -> None:
    while not stop.wait(0.1):
        if stop in _signalled:
            stop.set()
