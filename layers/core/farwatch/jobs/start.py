"""Starting a job: decide which location can run what, store it, and send each location its order."""

import msgspec

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError
from farwatch.backends.parallel import in_parallel
from farwatch.backends.queues import WORK, Message
from farwatch.checks.endpoints import is_address
from farwatch.checks.model import MAX_LOCATIONS
from farwatch.fields.problems import FieldProblem, InvalidFields
from farwatch.jobs.admission import admit
from farwatch.jobs.request import JobRequest, Target, check_of, parse_target
from farwatch.jobs.store import JobProgress, as_of, new_id, put_part
from farwatch.locations import inbox
from farwatch.locations.directory import Directory, Location, load_directory
from farwatch.locations.names import display_name, is_self_hosted
from farwatch.results.job import JOB_MESSAGE, START_WITHIN_S, Job, Order, Part, TestName, without_verdict
from farwatch.store.vault import vault
from farwatch.workspaces.access import Actor, Permission


def start_job(backend: Backend, actor: Actor, request: JobRequest) -> JobProgress:
    """Returns at once, with the parts that cannot run already ended."""
    actor.require(Permission.JOBS)
    target, directory = parse_target(request.target), load_directory(backend)
    tests = tuple(dict.fromkeys(request.tests)) or target.usual_tests
    needs = {test: _needs(target, test) for test in tests}
    places = _places(directory, actor.workspace, request.locations)
    sealed_url = vault(backend, "checks").seal(target.url.text.encode(), actor.workspace)
    now_ms = backend.clock.now_ms()
    names = tuple(place.name for place in places)
    job = Job(new_id(now_ms), actor.workspace, target.display, names, tests, now_ms, actor.name)
    ended: list[tuple[str, Part]] = []
    orders = []
    for place in places:
        obstacles = {test: _obstacle(directory, place, test, needs[test]) for test in tests}
        ended += [(place.name, part) for part in obstacles.values() if part]
        if given := tuple(test for test in tests if not obstacles[test]):
            start_by_ms = now_ms + START_WITHIN_S * 1000
            orders.append(Order(1, job.workspace, job.id, place.name, given, sealed_url, start_by_ms))
    admit(backend, job, len(places) * len(tests))
    for unsent in in_parallel(lambda order: _send(backend, order), orders):
        ended += unsent
    backend.tail.write_many([put_part(job, location, part) for location, part in ended])
    return as_of(job, {(location, part.test): part for location, part in ended}, now_ms)


def _needs(target: Target, test: TestName) -> frozenset[str] | None:
    """None if the test means nothing for this target."""
    if test == "trace":
        return frozenset({"traceroute"})
    if test == "dns" and is_address(target.url.host):
        return None
    try:
        return check_of(target.url, test).needs
    except InvalidFields as error:
        raise InvalidFields([FieldProblem(("target",), each.cause) for each in error.problems]) from None


def _places(directory: Directory, workspace: str, named: tuple[str, ...]) -> list[Location]:
    if not named:
        platform = directory.visible_to(None).values()
        return [place for place in platform if not _is_offline(directory, place)][:MAX_LOCATIONS]
    visible = directory.visible_to(workspace)
    for name in named:
        if name not in visible:
            # A monitor may name a region that a local deployment stands in for. A job may not.
            absent = f"this deployment has no location {name!r}; there is {', '.join(visible)}"
            cause = directory.objection(workspace, [name], ()) or absent
            raise InvalidFields([FieldProblem(("locations",), cause)])
    return [visible[name] for name in dict.fromkeys(named)]


def _is_offline(directory: Directory, place: Location) -> bool:
    return not place.can_run(()) or directory.health[place.name].is_silent(directory.now_ms)


def _obstacle(
    directory: Directory, place: Location, test: TestName, needs: frozenset[str] | None
) -> Part | None:
    name = display_name(place.name)
    if needs is None:
        return without_verdict(test, "unsupported", "no_name", "an address has no name to look up")
    if _is_offline(directory, place):
        return without_verdict(test, "failed", "location_offline", f"{name} is inactive, or has gone silent")
    if lacking := sorted(needs - place.abilities):
        return without_verdict(test, "unsupported", f"no_{lacking[0]}", f"{name} has no {lacking[0]}")
    return None


def _send(backend: Backend, order: Order) -> list[tuple[str, Part]]:
    """The parts that failed to go out. One region's outage must not stop the rest."""
    try:
        if is_self_hosted(order.location):
            inbox.post(backend, order.location, [inbox.Letter(JOB_MESSAGE, order, order.start_by_ms)])
        else:
            backend.queues.send(WORK, [Message(msgspec.json.encode(order).decode())], order.location)
    except BackendError:
        detail = f"{display_name(order.location)} could not be reached"
        return [
            (order.location, without_verdict(test, "failed", "location_offline", detail))
            for test in order.tests
        ]
    return []
