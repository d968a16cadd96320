"""A job is one small record, and each of its parts another, so that no record grows.

They are in the tail table: they last a day, and need no backup.
"""

import re
from collections.abc import Iterator
from secrets import token_hex
from typing import NamedTuple

from farwatch.backends import Backend
from farwatch.backends.table import ANY, Put
from farwatch.fields.times import DAY_MS
from farwatch.results.job import Job, Part, TestName, without_verdict
from farwatch.results.outcome import PASSING
from farwatch.store.collection import Collection
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import NotFound

KEPT_MS = DAY_MS
_ID = re.compile(r"[0-9a-f]{23}")
_JOBS_PER_PURGE = 50


class JobProgress(NamedTuple):
    """A job as it stands."""

    job: Job
    parts: list[tuple[str, Part]]
    """Every one, with its location, in the order of the job's locations and then its tests."""

    @property
    def finished(self) -> bool:
        return all(part.ended for _, part in self.parts)

    @property
    def reachable(self) -> bool | None:
        """None until it has finished. An unsupported test, or a trace that ends short, says nothing."""
        if not self.finished:
            return None
        seen = {
            part.outcome.status
            for _, part in self.parts
            if part.outcome
            and part.state != "unsupported"
            and (part.state, part.outcome.status) != ("done", "unknown")
        }
        return bool(seen) and seen <= PASSING


def new_id(now_ms: int) -> str:
    """Sorts by time."""
    return f"{now_ms:011x}{token_hex(6)}"


JOBS = Collection("jobs#{workspace}", "{id}", Job, "An on-demand job", table="tail")
PARTS = Collection(
    "job#{workspace}#{job}", "{location}#{test}", Part, "One test of a job from one location", table="tail"
)
RUNNING_JOBS = Collection(
    "jobs-running", "{workspace}", dict[str, int], "The jobs that may be running", table="tail"
)


def put_part(job: Job, location: str, part: Part, expect: str = ANY) -> Put:
    expires_ms = job.created_ms + KEPT_MS
    return PARTS.put(part, job.workspace, job.id, location, part.test, expect=expect, expires_ms=expires_ms)


def load_job(backend: Backend, workspace: str, job_id: str) -> Job | None:
    return JOBS.value(backend, workspace, job_id) if _ID.fullmatch(job_id) else None


def as_of(job: Job, stored: dict[tuple[str, str], Part], now_ms: int) -> JobProgress:
    """A part times out by being read after its deadline, so nothing has to sweep."""

    def standing(location: str, test: TestName) -> Part:
        part = stored.get((location, test)) or Part(test, "pending")
        if part.ended or now_ms < job.deadline_ms(test):
            return part
        return without_verdict(
            test, "timed_out", "no_report", "the location did not report in time", part.hops
        )

    return JobProgress(job, [(name, standing(name, test)) for name in job.locations for test in job.tests])


def load_progress(backend: Backend, job: Job) -> JobProgress:
    now_ms = backend.clock.now_ms()  # Before the read, so that a part stored in time is never missed.
    parts = PARTS.scan(backend, job.workspace, job.id)
    return as_of(job, {(key.sort.rpartition("#")[0], part.test): part for key, part, _ in parts}, now_ms)


def read_job(backend: Backend, actor: Actor, job_id: str) -> JobProgress:
    actor.require(Permission.READ)
    if not (job := load_job(backend, actor.workspace, job_id)):
        raise NotFound("there is no such job; a job is kept for a day")
    return load_progress(backend, job)


def list_jobs(backend: Backend, actor: Actor, *, before: str | None, limit: int) -> Iterator[Job]:
    """Newest first. `before` is a job's id."""
    actor.require(Permission.READ)
    found = JOBS.scan(backend, actor.workspace, before=before, descending=True, limit=limit)
    return (stored.value for stored in found)


def purge_workspace(backend: Backend, workspace: str) -> bool:
    """True when nothing is left. A job's parts go first, because only the job leads to them."""
    jobs = JOBS.values(backend, workspace, limit=_JOBS_PER_PURGE)
    for job in jobs:
        PARTS.clear(backend, workspace, job.id)
    backend.tail.write_many([JOBS.delete(workspace, job.id) for job in jobs])
    return len(jobs) < _JOBS_PER_PURGE
