"""Telling each workspace's operational channels of a take-over, and of its end."""

from contextlib import suppress

from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.parallel import in_parallel
from farwatch.events import outbox
from farwatch.events.payloads import StandbyNotice
from farwatch.events.types import STANDBY_ACTIVE, STANDBY_IDLE
from farwatch.fields.durations import describe_duration
from farwatch.fields.times import format_time
from farwatch.standby.duty import Duty
from farwatch.workspaces.record import workspace_ids


def tell_of_take_over(standby: Backend, duty: Duty) -> None:
    summary = (
        "A drill: Farwatch's standby has taken over for a few minutes"
        if duty.drilling
        else "Farwatch's home region is quiet, and its standby has taken over. Checks from regions and their "
        "alerts go on. Heartbeats and agents are not watched, and the dashboard may be unavailable"
    )
    _tell(standby, standby, duty, STANDBY_ACTIVE, summary)


def tell_of_return(standby: Backend, home: Backend, duty: Duty) -> None:
    lasted = describe_duration((home.clock.now_ms() - duty.since_ms) / 1000)
    summary = f"Farwatch's home region is in charge again, after {'a drill of ' * duty.drilling}{lasted}"
    _tell(standby, home, duty, STANDBY_IDLE, summary)


def _tell(standby: Backend, side: Backend, duty: Duty, kind: str, summary: str) -> None:
    """That side's sweeper relays them. A repeat finds the event still there, or has its id."""
    data, number = StandbyNotice(summary, format_time(duty.since_ms), duty.drilling), duty.since_ms
    number += kind == STANDBY_IDLE

    def tell(workspace: str) -> None:
        event = outbox.Event(workspace, subject_of(workspace), number, kind, side.clock.now_ms(), data)
        event.nonce = f"{duty.since_ms:012x}"
        with suppress(Conflict):
            side.table.write(outbox.record(event))

    in_parallel(tell, workspace_ids(standby))


def subject_of(workspace: str) -> str:
    return f"{workspace}-standby"
