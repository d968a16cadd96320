import msgspec

from farwatch.locations.enrolment import add_node
from farwatch.locations.nodes import authenticate, note_seen
from farwatch.locations.protocol import Vitals
from farwatch.results.job import REPORTS_PATH, Report, without_verdict
from tests.api.examples import Call, example


def _asked(world, **more):
    world.deployment.clock.advance(61)  # Past the deadline of the jobs before it, which never run.
    return {"target": world.site.url(f"/{world.name()}"), **more}


@example("POST /api/v1/jobs")
def a_new_job(world):
    return Call(json=_asked(world))


@example("GET /api/v1/jobs", "GET /api/v1/jobs/{job}")
def a_job(world):
    return Call({"job": world.owner.post("/api/v1/jobs", json=_asked(world)).json()["id"]})


@example(f"POST {REPORTS_PATH}")
def a_report(world):
    asked = _asked(world, locations=[name := world.name()])
    _, token = add_node(world.backend, world.owner.actor, name)
    note_seen(world.backend, authenticate(world.backend, token), Vitals("1"))
    job = world.owner.post("/api/v1/jobs", json=asked).json()["id"]
    report = Report(1, world.workspace, job, [without_verdict("http", "failed", "probe_error", "no")])
    return Call(content=msgspec.msgpack.encode(report), proof={"Authorization": f"Bearer {token}"})
