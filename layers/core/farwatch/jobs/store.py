"""A job is one small record, and each of its parts another, so that no record grows.

They are in the tail table: they last a day, and need no backup.
"""

import re
from collections.abc import Iterator
from secrets import token_hex
from typing import NamedTuple

from farwatch.backends import Backend
from farwatch.backends.table import ANY, Delete, Key, Put
from farwatch.fields.times import DAY_MS
from farwatch.results.job import Job, Part, TestName, without_verdict
from farwatch.store import records
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import NotFound

KEPT_MS = DAY_MS
_ID = re.compile(r"[0-9a-f]{23}")
_JOBS_PER_PURGE = 50


class Progress(NamedTuple):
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
        return bool(seen) and seen <= {"up", "degraded"}


def new_id(now_ms: int) -> str:
    """Sorts by time."""
    return f"{now_ms:011x}{token_hex(6)}"


def _jobs(workspace: str) -> str:
    return f"jobs#{workspace}"


def _parts(job: Job) -> str:
    return f"job#{job.workspace}#{job.id}"


def running_key(workspace: str) -> Key:
    return Key("jobs-running", workspace)


def part_key(job: Job, location: str, test: TestName) -> Key:
    return Key(_parts(job), f"{location}#{test}")


def put_job(job: Job) -> Put:
    return records.put(Key(_jobs(job.workspace), job.id), job, expires_ms=job.created_ms + KEPT_MS)


def put_part(job: Job, location: str, part: Part, expect: str = ANY) -> Put:
    return records.put(part_key(job, location, part.test), part, expect, job.created_ms + KEPT_MS)


def load_job(backend: Backend, workspace: str, job_id: str) -> Job | None:
    stored = records.load(backend.tail, Key(_jobs(workspace), job_id), Job) if _ID.fullmatch(job_id) else None
    return stored.value if stored else None


def as_of(job: Job, stored: dict[Key, Part], now_ms: int) -> Progress:
    """A part times out by being read after its deadline, so nothing has to sweep."""

    def standing(location: str, test: TestName) -> Part:
        part = stored.get(part_key(job, location, test)) or Part(test, "pending")
        if part.ended or now_ms < job.deadline_ms(test):
            return part
        return without_verdict(
            test, "timed_out", "no_report", "the location did not report in time", part.hops
        )

    return Progress(job, [(name, standing(name, test)) for name in job.locations for test in job.tests])


def load_progress(backend: Backend, job: Job) -> Progress:
    now_ms = backend.clock.now_ms()  # Before the read, so that a part stored in time is never missed.
    stored = {item.key: records.decode(item, Part).value for item in backend.tail.query(_parts(job))}
    return as_of(job, stored, now_ms)


def read_job(backend: Backend, actor: Actor, job_id: str) -> Progress:
    actor.require(Permission.READ)
    if not (job := load_job(backend, actor.workspace, job_id)):
        raise NotFound("there is no such job; a job is kept for a day")
    return load_progress(backend, job)


def list_jobs(backend: Backend, actor: Actor, *, before: str | None, limit: int) -> Iterator[Job]:
    """Newest first. `before` is a job's id."""
    actor.require(Permission.READ)
    items = backend.tail.query(_jobs(actor.workspace), before=before, descending=True, limit=limit)
    return (records.decode(item, Job).value for item in items)


def purge_workspace(backend: Backend, workspace: str) -> bool:
    """True when nothing is left."""
    items = list(backend.tail.query(_jobs(workspace), limit=_JOBS_PER_PURGE))
    jobs = records.values(items, Job)
    # Parts first: only their job leads to them.
    backend.tail.write_many([Delete(item.key) for job in jobs for item in backend.tail.query(_parts(job))])
    backend.tail.write_many([Delete(running_key(workspace)), *(Delete(item.key) for item in items)])
    return len(items) < _JOBS_PER_PURGE
