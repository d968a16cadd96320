"""How much one workspace may ask for: so many tests a minute, and so many jobs at once."""

from functools import cache

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.fields.times import MINUTE_MS
from farwatch.jobs.store import load_job, load_progress, put_job, running_key
from farwatch.results.job import Job
from farwatch.store import records
from farwatch.workspaces.errors import Throttled
from farwatch.workspaces.throttle import Rate, throttle

TESTS = Rate("on-demand tests", 3000, MINUTE_MS)
MAX_RUNNING = 20


def admit(backend: Backend, job: Job, tests: int) -> None:
    """Store the job, or raise `Throttled`.

    One record lists the jobs that may be running, with their deadlines. Those that have finished are
    struck off only when it is full, so recording a result never has to touch it.
    """
    key = running_key(job.workspace)
    charge_once = cache(lambda: throttle(backend, job.workspace, TESTS, tests))

    def attempt() -> None:
        stored = records.load(backend.tail, key, dict[str, int])
        listed, now_ms = stored.value if stored else {}, backend.clock.now_ms()
        running = {job_id: ends_ms for job_id, ends_ms in listed.items() if ends_ms > now_ms}
        if len(running) >= MAX_RUNNING:
            ended = in_parallel(lambda job_id: _has_ended(backend, job.workspace, job_id), running)
            running = dict(entry for entry, gone in zip(running.items(), ended, strict=True) if not gone)
        if len(running) >= MAX_RUNNING:
            raise Throttled(f"{MAX_RUNNING} jobs are running in this workspace: wait for one to finish", 1)
        charge_once()
        running[job.id] = max(map(job.deadline_ms, job.tests))
        listing = records.put(key, running, records.version_of(stored), max(running.values()))
        backend.tail.write(listing, put_job(job))

    records.retry_conflicts(attempt)


def _has_ended(backend: Backend, workspace: str, job_id: str) -> bool:
    job = load_job(backend, workspace, job_id)
    return not job or load_progress(backend, job).finished
