"""A disk that takes no more, while reads still work."""

import errno
import logging
import os
import threading
from contextlib import closing

import pytest

from farwatch.backends.errors import BackendError
from farwatch.backends.queues import WORK, Message
from farwatch.backends.sqlite import open_backend
from farwatch.self_monitoring.pipeline_status import pipeline_status
from farwatch_cli.local import loops
from farwatch_cli.local.console import log_to_console
from tests.support.servers import wait_for


@pytest.fixture
def backend(tmp_path, clock):
    with closing(open_backend(tmp_path, clock=clock)) as opened:
        yield opened


def no_room(_descriptor):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_the_status_of_the_pipeline_names_a_full_disk_for_as_long_as_it_lasts(backend, monkeypatch):
    usual = pipeline_status(backend)["problems"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_room)
        first, *others = pipeline_status(backend)["problems"]
    assert first == "nothing can be written: local storage failed: [Errno 28] No space left on device"
    assert others == usual == pipeline_status(backend)["problems"]


def test_a_full_disk_makes_no_dead_letter_though_the_queue_still_works(backend, clock, monkeypatch):
    stop, refused = threading.Event(), []

    def feed(_backend, queue, messages, region):
        backend.blobs.put("payloads/local/a", b"results")
        backend.queues.delete(queue, [message.receipt for message in messages], region)
        stop.set()
        return []

    def no_room_for_minutes(descriptor):
        refused.append(descriptor)
        clock.advance(60)
        no_room(descriptor)

    def depth():
        clock.advance(1)
        return backend.queues.depth(WORK, "local")

    monkeypatch.setattr(loops, "_AFTER_FAILURE_S", 0.01)
    monkeypatch.setattr(loops, "feed", feed)
    backend.queues.send(WORK, [Message("work")], "local")
    poller = threading.Thread(target=loops.poll, args=(backend, WORK, 1, stop), daemon=True)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_room_for_minutes)
        poller.start()
        wait_for(lambda: depth().dead or len(refused) > 10)
    wait_for(lambda: depth().dead or stop.is_set())
    stop.set()
    poller.join()
    assert not any(depth())


def test_the_console_gives_a_storage_error_one_line_and_a_bug_its_traceback(monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])
    log_to_console()
    for error in (BackendError("the disk is 100% full"), KeyError("a bug")):
        try:
            raise error
        except Exception:
            logging.getLogger("farwatch.history").exception("shard %d failed", 7)
    first, _, third, *_ = capsys.readouterr().err.splitlines()
    assert first.endswith("shard 7 failed: the disk is 100% full")
    assert third.startswith("Traceback")
