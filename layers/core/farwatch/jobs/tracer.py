"""Runs traces in worker processes, so that starting and reading them never distorts a check's timings."""

import itertools
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from queue import SimpleQueue

import msgspec
from msgspec.structs import replace

from farwatch.jobs import trace_worker
from farwatch.jobs.trace_worker import TraceRequest, TraceUpdate, kill_group
from farwatch.results.job import TRACE_CAP_S


class Busy(Exception):
    """No trace ended in time to make room."""


class Tracer:
    """Holds no process while it has nothing to do. Safe to share between threads."""

    def __init__(
        self, *, at_once: int = 40, quota: int = 500, idle_s: float = 15, cap_s: float = TRACE_CAP_S
    ) -> None:
        """A worker takes `quota` traces, finishes them and exits, while a new one takes the next."""
        self._room = threading.Semaphore(at_once)
        self._quota, self._idle_s, self._cap_s = quota, idle_s, cap_s
        self._ids = itertools.count()
        self._lock = threading.Lock()
        self._worker: _Worker | None = None

    def trace(self, address: str, start_within_s: float) -> Iterator[TraceUpdate]:
        """The last update has an `ending`. The address must have passed the guard."""
        if not self._room.acquire(timeout=max(start_within_s, 0)):
            raise Busy
        try:
            updates: SimpleQueue[TraceUpdate] = SimpleQueue()
            with self._lock:
                request = TraceRequest(next(self._ids), address, self._idle_s, self._cap_s)
                if not (self._worker and self._worker.take(request, updates)):
                    self._worker = _Worker(self._quota, request, updates)
            while not (update := updates.get()).ending:
                if updates.empty():  # Otherwise a later update replaces this one.
                    yield update
        finally:
            self._room.release()
        yield update


class _Worker:
    def __init__(self, quota: int, first: TraceRequest, updates: SimpleQueue[TraceUpdate]) -> None:
        self._left = quota
        self._traces: dict[int, tuple[SimpleQueue[TraceUpdate], TraceUpdate]] = {}
        """Those in progress, each with its latest update."""
        self._lock = threading.Lock()
        # In a session of its own, so that Ctrl-C cannot end it before it has cleaned up.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", trace_worker.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self.take(first, updates)
        threading.Thread(target=self._listen, name="tracer", daemon=True).start()

    def take(self, request: TraceRequest, updates: SimpleQueue[TraceUpdate]) -> bool:
        assert self._process.stdin
        with self._lock:
            if not self._left:
                return False
            self._left -= 1
            self._traces[request.id] = (updates, TraceUpdate(request.id, None))
            with suppress(BrokenPipeError):  # It has died, and `_listen` ends this trace with the others.
                self._process.stdin.write(msgspec.json.encode(request) + b"\n")
            return True

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process, open(self._process.stdout.fileno(), "rb", closefd=False) as lines:
            with suppress(msgspec.DecodeError):  # It died in the middle of a line.
                for line in lines:
                    if not self._pass_on(msgspec.json.decode(line, type=TraceUpdate)):
                        break
            with self._lock:
                self._left = 0
        for updates, latest in self._traces.values():
            if latest.group:
                kill_group(latest.group)
            updates.put(replace(latest, ending="broken", complaint="its worker stopped"))

    def _pass_on(self, update: TraceUpdate) -> bool:
        """False once there is nothing left to wait for."""
        with self._lock:
            updates, _ = self._traces.pop(update.id)
            if not update.ending:
                self._traces[update.id] = (updates, update)
            if not self._traces:
                self._left = 0
            updates.put(update)
            return bool(self._traces)
