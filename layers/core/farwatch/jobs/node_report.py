"""A self-hosted node's report on a job. Nothing in it is trusted."""

import msgspec

from farwatch.backends import Backend
from farwatch.fields.base import printable
from farwatch.fields.errors import BadInput
from farwatch.intake.plain_text import plain_outcome
from farwatch.intake.plausible import outcome_flaw
from farwatch.jobs.record import record_report
from farwatch.locations.nodes import Node
from farwatch.locations.protocol import UNREADABLE
from farwatch.results.job import Part, Report
from farwatch.workspaces.errors import NotFound


def accept_report(backend: Backend, node: Node, body: bytes) -> None:
    try:
        report = msgspec.msgpack.decode(body, type=Report)
    except UNREADABLE as error:
        raise BadInput(f"the report cannot be read: {printable(str(error), 200)}") from None
    for part in report.parts:
        part.outcome = part.outcome and plain_outcome(part.outcome)
        if flaw := _flaw(part):
            raise BadInput(f"the report on {part.test} is refused: {flaw}")
    if not record_report(backend, node.location, report):
        raise NotFound("this node was given no such part of a job")


def _flaw(part: Part) -> str | None:
    if part.ended != (part.outcome is not None):
        return "it must have an outcome if it has ended, and only then"
    return outcome_flaw(part.outcome, len(msgspec.msgpack.encode(part.outcome))) if part.outcome else None
