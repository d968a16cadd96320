"""The local server, when the machine under it fails."""

import errno
import io
import os
import threading

import pytest

from farwatch.backends.errors import BackendError
from farwatch.backends.queues import RESULTS, Message
from farwatch.fields.errors import BadInput
from farwatch.fields.network import NetworkSettings
from farwatch_cli.local import loops, probes
from farwatch_cli.local.console import say
from farwatch_cli.local.data_folder import sole_server
from tests.support.servers import wait_for


def test_a_closed_console_does_not_reach_the_pipeline(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with io.TextIOWrapper(io.FileIO(writer, "w"), write_through=True) as console:
        monkeypatch.setattr("sys.stdout", console)
        say("down")
        with pytest.raises(BrokenPipeError):
            console.write("down")


def test_a_name_that_the_console_cannot_spell_is_escaped(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", console)
    say("bücher")
    assert console.buffer.getvalue().endswith(b"b\\xfccher\n")


def test_a_folder_that_cannot_be_locked_or_written_is_a_clear_error(tmp_path):
    with pytest.raises(BadInput, match=r"cannot use the data folder .*disk is full"), sole_server(tmp_path):
        raise BackendError("the disk is full")
    (tmp_path / "other/serve.lock").mkdir(parents=True)
    with pytest.raises(BadInput, match="cannot lock the data folder"), sole_server(tmp_path / "other"):
        pass


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_a_message_in_flight_when_the_disk_filled_returns_as_soon_as_there_is_room(
    backend, clock, monkeypatch
):
    stop, attempts, retry_after = threading.Event(), [], backend.queues.retry_after

    def full_at_first(*arguments):
        attempts.append(arguments)
        if len(attempts) == 1:
            raise BackendError("the disk is full")
        retry_after(*arguments)
        stop.set()

    monkeypatch.setattr(loops, "_AFTER_FAILURE_S", 0.01)
    monkeypatch.setattr(loops, "feed", lambda _backend, _queue, messages, _region: messages)
    monkeypatch.setattr(backend.queues, "retry_after", full_at_first)
    backend.queues.send(RESULTS, [Message("batch", group="node", dedupe_id="1")])
    poller = threading.Thread(target=loops.poll, args=(backend, RESULTS, 1, stop), daemon=True)
    poller.start()
    wait_for(lambda: not poller.is_alive())
    clock.advance(2)
    assert [message.body for message in backend.queues.receive(RESULTS)] == ["batch"]


def test_a_probe_process_that_cannot_start_is_tried_again(tmp_path, monkeypatch):
    stop, attempts = threading.Event(), []

    def out_of_memory(command, **_):
        attempts.append(command)
        if len(attempts) == 2:
            stop.set()
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    monkeypatch.setattr(probes.subprocess, "Popen", out_of_memory)
    probes.supervise(tmp_path, NetworkSettings(), stop)
    assert len(attempts) == 2
