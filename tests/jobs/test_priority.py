import resource
import threading

from farwatch.checks.engine import Engine
from farwatch.fields.urls import parse_url
from farwatch.jobs.request import check_of
from tests.support.servers import Reply, wait_for


def test_a_flood_of_hanging_jobs_leaves_room_for_scheduled_checks(network, site, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (128 + 2 * 8, 0))  # Room for eight checks.
    release = threading.Event()
    site.routes["/job"] = lambda _: release.wait(20) and Reply()
    job, scheduled = (check_of(parse_url(site.url(path)), "http") for path in ("/job", "/scheduled"))
    with Engine(network) as engine:
        flood = engine.submit([job] * 20, background=True)
        wait_for(lambda: len(site.requests) >= 2)
        assert {outcome.status for outcome in engine.submit([scheduled] * 10).outcomes()} == {"up"}
        assert sum(request.path == "/job" for request in site.requests) == 2
        release.set()
        assert {outcome.status for outcome in flood.outcomes()} == {"up"}
