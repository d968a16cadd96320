"""What the agent does with each kind of message in its inbox."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from farwatch.locations.protocol import WORK_MESSAGE, AssignedWork
from farwatch.results.job import JOB_MESSAGE
from farwatch_cli.agent.schedule import Round

if TYPE_CHECKING:
    from farwatch_cli.agent.agent import Agent


def _take_work(agent: "Agent", body: bytes) -> None:
    work = msgspec.msgpack.decode(body, type=AssignedWork)
    if work.assignments:
        agent.runner.add(Round(work.slot_ms, work.expires_ms, work.assignments, prompt=True))
        agent.wake_runner.set()
    else:
        agent.uploader.show_life()
        agent.wake_uploader.set()


HANDLERS: dict[str, Callable[["Agent", bytes], None]] = {
    WORK_MESSAGE: _take_work,
    JOB_MESSAGE: lambda agent, body: agent.jobs.take(body),
}
"""Each is called once per message, on the thread that syncs, so it must hand long work to another."""
