"""How much one workspace may ask for: so many tests a minute, and so many jobs at once."""

from functools import cache

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.fields.times import MINUTE_MS
from farwatch.jobs.store import JOBS, KEPT_MS, RUNNING_JOBS, load_job, load_progress
from farwatch.results.job import Job
from farwatch.store.collection import version_of
from farwatch.store.lease import held_places
from farwatch.store.retry import retry_conflicts
from farwatch.workspaces.errors import Throttled
from farwatch.workspaces.throttle import Rate, throttle

TESTS = Rate("on-demand tests", 3000, MINUTE_MS)
MAX_RUNNING = 20
_LONGEST_JOB_MS = 5 * MINUTE_MS


def admit(backend: Backend, job: Job, tests: int) -> None:
    """Store the job, or raise `Throttled`.

    One record lists the jobs that may be running, with their deadlines. Those that have finished are
    removed only when it is full, so recording a result never has to touch it.
    """
    charge_once = cache(lambda: throttle(backend, job.workspace, TESTS, tests))

    def attempt() -> None:
        stored = RUNNING_JOBS.get(backend, job.workspace)
        running = held_places(stored, backend.clock.now_ms(), _LONGEST_JOB_MS)
        if len(running) >= MAX_RUNNING:
            ended = in_parallel(lambda job_id: _has_ended(backend, job.workspace, job_id), running)
            running = dict(entry for entry, gone in zip(running.items(), ended, strict=True) if not gone)
        if len(running) >= MAX_RUNNING:
            raise Throttled(f"{MAX_RUNNING} jobs are running in this workspace: wait for one to finish", 1)
        charge_once()
        running[job.id] = max(map(job.deadline_ms, job.tests))
        backend.tail.write(
            RUNNING_JOBS.put(
                running, job.workspace, expect=version_of(stored), expires_ms=max(running.values())
            ),
            JOBS.put(job, job.workspace, job.id, expires_ms=job.created_ms + KEPT_MS),
        )

    retry_conflicts(attempt)


def _has_ended(backend: Backend, workspace: str, job_id: str) -> bool:
    job = load_job(backend, workspace, job_id)
    return not job or load_progress(backend, job).finished
