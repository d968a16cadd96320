"""Recording what a location reports. Reports may come twice, late, or out of order."""

from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.table import ABSENT
from farwatch.jobs.store import PARTS, load_job, put_part
from farwatch.results.job import Job, Part, Report
from farwatch.store.collection import version_of
from farwatch.store.retry import retry_conflicts

_WRITE_MARGIN_MS = 2000
"""A write that starts this long before the deadline has landed by then."""


def record_report(backend: Backend, location: str, report: Report) -> bool:
    """False, with nothing stored, if the job is gone or never gave these parts to this location."""
    job = load_job(backend, report.workspace, report.job)
    if not job or location not in job.locations or any(part.test not in job.tests for part in report.parts):
        return False
    for part in report.parts:
        # A part that has been read as timed out stays so.
        if backend.clock.now_ms() < job.deadline_ms(part.test) - _WRITE_MARGIN_MS:
            _store(backend, job, location, part)
    return True


def supersedes(new: Part, old: Part) -> bool:
    return not old.ended and (new.ended or len(new.hops) > len(old.hops))


def _store(backend: Backend, job: Job, location: str, part: Part) -> None:
    def advance() -> None:
        stored = PARTS.get(backend, job.workspace, job.id, location, part.test)
        if not stored or supersedes(part, stored.value):
            backend.tail.write(put_part(job, location, part, version_of(stored)))

    try:
        backend.tail.write(put_part(job, location, part, ABSENT))  # Only a trace reports more than once.
    except Conflict:
        retry_conflicts(advance)
