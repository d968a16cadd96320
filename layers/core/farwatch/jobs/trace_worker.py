"""A process that runs many traceroutes at once, and tells its parent of each hop.

It reads a request a line, and writes an update a line. When its input closes, even because its parent
was killed, it kills whatever it has started and exits.
"""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from farwatch.jobs.hops import parse_hops
from farwatch.results.job import MAX_HOPS, PROBES_PER_HOP, Hops

_OPTIONS = ("-n", "-q", str(PROBES_PER_HOP), "-m", str(MAX_HOPS), "-w", "2")
_MAX_OUTPUT_BYTES = 16 * 1024

Ending = Literal["complete", "idle", "capped", "broken"]


class TraceRequest(Struct):
    id: int
    address: str
    idle_s: float
    cap_s: float


class TraceUpdate(Struct):
    id: int
    group: int | None
    """The process group, while it lives: if this worker dies, its parent kills that."""
    hops: Hops = ()
    ending: Ending | None = None
    complaint: str = ""


def kill_group(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def _tell(update: TraceUpdate) -> None:
    with suppress(BrokenPipeError):  # The parent has gone, and the end of input is about to say so.
        sys.stdout.buffer.write(msgspec.json.encode(update) + b"\n")
        sys.stdout.buffer.flush()


async def _trace(request: TraceRequest) -> None:
    try:
        process = await asyncio.create_subprocess_exec(
            "traceroute",
            *_OPTIONS,
            "--",
            request.address,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
            start_new_session=True,
        )
    except OSError as error:
        _tell(TraceUpdate(request.id, None, (), "broken", f"it cannot be started: {error.strerror}"))
        return
    try:
        last = await _follow(request, process)
    finally:
        kill_group(process.pid)
        await process.communicate()
    _tell(last)


async def _follow(request: TraceRequest, process: asyncio.subprocess.Process) -> TraceUpdate:
    assert process.stdout
    output, hops = "", parse_hops("")
    _tell(TraceUpdate(request.id, process.pid))
    try:
        async with asyncio.timeout(request.cap_s) as cap:
            while chunk := await asyncio.wait_for(process.stdout.read(4096), request.idle_s):
                output += chunk.decode("ascii", "replace")
                if len(output) > _MAX_OUTPUT_BYTES:
                    return TraceUpdate(request.id, None, hops, "broken", "it printed too much")
                if (latest := parse_hops(output)) != hops:
                    _tell(TraceUpdate(request.id, process.pid, hops := latest))
            status = await asyncio.wait_for(process.wait(), request.idle_s)
    except TimeoutError:
        return TraceUpdate(request.id, None, hops, "capped" if cap.expired() else "idle")
    if status:
        complaint = output.strip().rpartition("\n")[2] or f"it ended with status {status}"
        return TraceUpdate(request.id, None, hops, "broken", complaint)
    return TraceUpdate(request.id, None, hops, "complete")


async def _serve() -> None:
    requests = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(requests), sys.stdin
    )
    traces = set()
    async for line in requests:
        traces.add(trace := asyncio.create_task(_trace(msgspec.json.decode(line, type=TraceRequest))))
        trace.add_done_callback(traces.discard)


if __name__ == "__main__":
    asyncio.run(_serve())  # Which cancels the traces that are left.
