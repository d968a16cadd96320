"""On-demand jobs."""

from typing import Any

import msgspec

from farwatch.fields.times import format_time
from farwatch.jobs import store
from farwatch.jobs.request import JobRequest
from farwatch.jobs.start import start_job
from farwatch.jobs.summaries import summary_of
from farwatch.locations.names import display_name
from farwatch.results.job import Answer, Job, Part, PartState, TestName
from farwatch.results.outcome import Status
from farwatch.workspaces.access import Permission
from farwatch_functions.api.paging import Page, PageQuery, paginate
from farwatch_functions.api.reply import Out, Reply, etag_of
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import route


class AnswerOut(Out):
    address: str
    round_trip_ms: float
    mark: str | None


class PartOut(Out):
    location: str
    test: TestName
    state: PartState
    summary: list[str]
    hops: list[list[AnswerOut | None]]
    status: Status | None = None
    error: str | None = None
    detail: str | None = None
    status_code: int | None = None
    timings_ms: dict[str, float | None] | None = None
    facts: dict[str, Any] | None = None
    diagnosis: dict[str, Any] | None = None


class JobOut(Out):
    id: str
    target: str
    locations: list[str]
    tests: list[TestName]
    creator: str
    created_at: str
    expires_at: str


class JobWithParts(JobOut):
    finished: bool
    reachable: bool | None
    parts: list[PartOut]


def _answer(answer: Answer) -> AnswerOut:
    return AnswerOut.of(answer, round_trip_ms=answer.round_trip_us / 1000, mark=answer.mark or None)


def _part(location: str, part: Part, now_ms: int) -> PartOut:
    shown: dict[str, Any] = {
        "location": display_name(location),
        "test": part.test,
        "state": part.state,
        "summary": summary_of(part, now_ms),
        "hops": [[_answer(answer) if answer else None for answer in hop] for hop in part.hops],
    }
    if not (outcome := part.outcome):
        return PartOut(**shown)
    return PartOut.of(
        outcome,
        timings_ms=None if outcome.status == "unknown" else outcome.timings.as_ms(),
        facts=msgspec.to_builtins(outcome.facts),
        diagnosis=msgspec.to_builtins(outcome.diagnosis),
        **shown,
    )


def _job(job: Job) -> JobOut:
    expires_at = format_time(job.created_ms + store.KEPT_MS)
    return JobOut.of(job, locations=list(map(display_name, job.locations)), expires_at=expires_at)


def _shown(progress: store.JobProgress) -> JobWithParts:
    # As of the job's start, so that a reply depends on nothing that its ETag leaves out.
    job = progress.job
    parts = [_part(location, part, job.created_ms) for location, part in progress.parts]
    return JobWithParts.of(_job(job), finished=progress.finished, reachable=progress.reachable, parts=parts)


@route("POST", "/api/v1/jobs", Permission.JOBS, status=202, reply=JobWithParts)
def create_job(request: Request, body: JobRequest) -> Reply:
    """Test one target from several locations. It answers at once: poll the job for its results."""
    progress = start_job(request.backend, request.actor, body)
    return Reply(_shown(progress), headers={"Location": f"/api/v1/jobs/{progress.job.id}"})


@route("GET", "/api/v1/jobs", Permission.READ)
def list_jobs(request: Request, query: PageQuery) -> Page[JobOut]:
    """List the last day's jobs, newest first."""
    found = store.list_jobs(request.backend, request.actor, before=query.after, limit=query.limit + 1)
    return paginate(found, query, lambda job: job.id, _job)


@route("GET", "/api/v1/jobs/{job}", Permission.READ, reply=JobWithParts)
def get_job(request: Request, job: str) -> Reply:
    """Show a job, with the results that have arrived."""
    progress = store.read_job(request.backend, request.actor, job)
    etag = etag_of(job, [(part.state, len(part.hops)) for _, part in progress.parts])
    request.stop_if_unchanged(etag)
    return Reply(_shown(progress), etag=etag)
