"""Is it up? On-demand jobs."""

from farwatch.jobs import store
from farwatch.jobs.request import JobRequest
from farwatch.jobs.start import start_job
from farwatch.jobs.summaries import summary_of
from farwatch.locations.overview import list_locations
from farwatch.results.job import Part
from farwatch.workspaces.access import Permission
from farwatch_functions.api.pages import Form, Look, done, form_page, page, render
from farwatch_functions.api.paging import PageQuery, paginate
from farwatch_functions.api.reply import Reply, etag_of
from farwatch_functions.api.request import Request

_TESTS = {"dns": "DNS", "tcp": "TCP", "tls": "TLS", "http": "HTTP", "ping": "Ping", "trace": "Trace"}


@form_page("/test", Permission.READ, to_post=Permission.JOBS)
def jobs_page(request: Request, query: PageQuery) -> Reply:
    backend, actor = request.backend, request.actor
    looks = {
        "target": Look(placeholder="shop.example.com", kind="text"),
        "locations": Look(choices=[found.name for found in list_locations(backend, actor)]),
        "tests": Look(hint="Default: DNS, TLS and HTTP; or DNS and TCP for host:port.", choices=_TESTS),
    }
    form = Form(JobRequest, first=["target"], looks=looks)
    if request.method == "POST":
        with form.posted(request):
            return done(f"/test/{start_job(backend, actor, form.parsed()).job.id}")
    found = store.list_jobs(backend, actor, before=query.after, limit=query.limit + 1)
    jobs = paginate(found, query, lambda job: job.id, lambda job: job)
    return render(request, "jobs/list.html", form=form, jobs=jobs, query=query, tests=_TESTS)


@page("GET", "/test/{job}", Permission.READ)
def job_page(request: Request, job: str) -> Reply:
    progress = store.read_job(request.backend, request.actor, job)
    version = None if progress.finished else etag_of(progress)
    if version:
        request.stop_if_unchanged(version)
    places: dict[str, list[tuple[Part, list[str]]]] = {}
    for location, part in progress.parts:
        places.setdefault(location, []).append((part, summary_of(part, progress.job.created_ms)))
    return render(
        request,
        "jobs/show.html",
        live=version,
        progress=progress,
        places=places,
        ended=sum(part.ended for _, part in progress.parts),
        down=sum(part.outcome.status == "down" for _, part in progress.parts if part.outcome),
        tests=_TESTS,
    )
