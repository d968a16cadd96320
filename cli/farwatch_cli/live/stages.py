"""The stages of a live check, in order. Each works through the public address, as a user would."""

from collections.abc import Callable
from secrets import token_hex
from typing import Any, NamedTuple

import msgspec

from farwatch import __version__
from farwatch.backends.clock import SystemClock
from farwatch.config.entries import parse_entry
from farwatch.config.plan import FileEntry
from farwatch.events.types import DOWN, RECOVERED
from farwatch.fields.times import format_time
from farwatch.locations.protocol import UploadEntry, Vitals
from farwatch.monitors.record import MONITORS
from farwatch.monitors.section import MONITOR_SECTION
from farwatch.monitors.shards import MARKS
from farwatch.results.batch import Result
from farwatch.results.outcome import Outcome
from farwatch.workspaces.scratch import set_failing
from farwatch_cli.agent.clock import DeploymentClock
from farwatch_cli.agent.link import Uplink
from farwatch_cli.live.session import LiveSession, StageFailed, StageSkipped
from farwatch_cli.remote_workspace import RemoteWorkspace

_MONITORS = "/api/v1/monitors"
_CHANNELS = "/api/v1/channels"
_WITHIN_S = 90
_SCHEDULED_WITHIN_S = 240
"""A tick sends work up to two minutes ahead, and may come a minute late."""
_APPLIED = 100
_SIMULATOR = "success@simulator.amazonses.com"
"""SES takes mail for this address, also in its sandbox, and delivers it to no one."""


def reach_api(session: LiveSession) -> None:
    def lacking() -> None:
        session.api.get(_MONITORS)

    # The name of a new distribution can take a while to resolve.
    session.wait(_WITHIN_S if session.opened.settings else 0, lacking)


def check_from_every_region(session: LiveSession) -> None:
    monitor = {
        "name": "target",
        "url": session.target_url,
        "interval": "10s",
        "locations": session.backend.regions,
        "failure_threshold": 1,
    }
    made = session.made["monitor"] = session.api.post(_MONITORS, monitor)
    saved = MONITORS.value(session.backend, session.workspace, made["id"])
    mark = MARKS.value(session.backend, saved.shard) if saved else None
    session.made["dispatched_ms"] = max(mark.through_ms if mark else 0, session.backend.clock.now_ms() + 1)
    session.wait(_WITHIN_S, lambda: _regions_without_a_pass(session, since_ms=0))


def apply_many(session: LiveSession) -> None:
    """Heartbeats, since they send no request. The text is random, so it stays large when compressed."""
    wanted = {f"applied-{number}": token_hex(200) for number in range(_APPLIED)}
    fields = (
        {"name": name, "type": "heartbeat", "period": "30d", "description": text}
        for name, text in wanted.items()
    )
    entries = [FileEntry(parse_entry(MONITOR_SECTION, each), None, None, []) for each in fields]
    RemoteWorkspace(session.api).write(MONITOR_SECTION, entries)
    saved = MONITORS.values(session.backend, session.workspace)
    if lost := wanted.items() - {(each.name, each.settings.get("description")) for each in saved}:
        raise StageFailed(f"{len(lost)} of {_APPLIED} monitors were not saved as they were sent")


def upload_as_an_agent(session: LiveSession) -> None:
    api = session.api
    token = api.post("/api/v1/nodes", {"name": "live-check"})["token"]
    fields = {"name": "uploaded", "url": session.target_url, "interval": "24h", "locations": ["live-check"]}
    monitor = api.post(_MONITORS, fields)

    def uplink() -> Uplink:
        """A new one each time: after a sync, it would upload straight to API Gateway."""
        return Uplink(api.client, api.url, token, DeploymentClock(session.backend.clock, SystemClock()))

    _, news = uplink().sync(Vitals(__version__), "", "", ())
    parts = [uplink().part(shard)[1] for shard in (news.stamps if news else ())]
    assigned = [each for part in parts for group in part.groups for each in group.assignments]
    if not assigned:
        raise StageFailed("the node was not given its monitor")
    task, now_ms = assigned[0].task, session.backend.clock.now_ms()
    result = Result(task.monitor, task.workspace, task.shard, task.revision, now_ms, Outcome("up", now_ms))
    receipt = uplink().upload([msgspec.msgpack.encode(UploadEntry(assigned[0].ticket, result))])
    if receipt.rejected:
        raise StageFailed(f"the result was rejected: {receipt.rejected[0].reason}")
    session.wait(_WITHIN_S, lambda: None if _log(session, monitor) else "the result is not in the check log")


def send_mail(session: LiveSession) -> None:
    settings = session.opened.settings
    if not settings:
        raise StageSkipped("only SES has an address that reaches no one")
    if not (settings.alerts.mail_from and settings.alerts.delivery):
        raise StageSkipped("this deployment sends no mail")
    from farwatch_infra.inspection import mail_problems

    if found := next(mail_problems(settings), None):
        raise StageFailed(*found)
    channel = session.api.post(_CHANNELS, {"name": "mail", "type": "email", "to": _SIMULATOR})
    attempt = session.api.post(f"{_CHANNELS}/{channel['id']}/test")
    session.api.delete(f"{_CHANNELS}/{channel['id']}")
    if attempt["result"] != "delivered":
        raise StageFailed(f"a test mail was not sent: {attempt['error']}")


def publish_page(session: LiveSession) -> None:
    page = {
        "name": "Live check",
        "slug": f"live-check-{token_hex(16)}",
        "components": [{"monitor": "target", "name": "Target"}],
        "subscriptions": False,
    }
    session.made["page"] = session.api.post("/api/v1/status-pages", page)

    def lacking() -> str | None:
        reply = session.api.client.get(f"/status/{page['slug']}/")
        if reply.is_success and "html" in reply.headers.get("content-type", "") and "Target" in reply.text:
            return None
        return f"the page is not there: its address answers {reply.status_code}"

    session.wait(_WITHIN_S, lacking)


def check_on_schedule(session: LiveSession) -> None:
    """Saving the monitor sent its checks up to its shard's mark. Only the dispatcher sends later ones."""
    since_ms = session.made["dispatched_ms"]
    session.wait(_SCHEDULED_WITHIN_S, lambda: _regions_without_a_pass(session, since_ms))


def open_incident(session: LiveSession) -> None:
    channel = {"name": "receiver", "type": "webhook", "url": session.target_url}
    session.made["channel"] = session.api.post(_CHANNELS, channel)
    _change_target(session, "up", failing=False)
    _change_target(session, "down", failing=True)


def hear_of_outage(session: LiveSession) -> None:
    if (settings := session.opened.settings) and not settings.alerts.delivery:
        raise StageSkipped("delivery is switched off")
    _hear(session, DOWN)
    session.made["alert"] = DOWN


def show_outage(session: LiveSession) -> None:
    def lacking() -> str | None:
        reply = session.api.client.get(f"/status/{session.made['page']['slug']}/status.json")
        if not reply.is_success:
            return f"the page's status.json answers {reply.status_code}"
        shown = reply.json()["components"][0]["status"]
        return None if shown == "down" else f"the page shows the target as {shown}"

    session.wait(_WITHIN_S, lacking)


def recover(session: LiveSession) -> None:
    _change_target(session, "up", failing=False)
    if "alert" in session.made:
        _hear(session, RECOVERED)


def _log(session: LiveSession, monitor: dict[str, Any]) -> list[dict[str, Any]]:
    checks: list[dict[str, Any]] = session.api.get(f"{_MONITORS}/{monitor['id']}/checks", limit=1000)["items"]
    return checks


def _regions_without_a_pass(session: LiveSession, since_ms: int) -> str | None:
    recent = [
        each for each in _log(session, session.made["monitor"]) if each["slot"] >= format_time(since_ms)
    ]
    problems = []
    for region in session.backend.regions:
        checks = [each for each in recent if each["location"] == region]
        if not checks:
            problems.append(f"no result has come from {region}")
        elif all(each["status"] != "up" for each in checks):
            problems.append(problem := f"the check from {region} did not pass: {checks[0]['detail']}")
            if checks[0]["error"] == "blocked_target":
                raise StageFailed(problem, "The deployment must be allowed to check its own address.")
    return "; ".join(problems)


def _change_target(session: LiveSession, status: str, *, failing: bool) -> None:
    def lacking() -> str | None:
        shown = session.api.get(f"{_MONITORS}/{session.made['monitor']['id']}")
        if shown["status"] == status:
            return None
        return f"the target is {status} and its monitor is {shown['status']}: {shown['status_reason']}"

    set_failing(session.backend, session.workspace, failing=failing)
    session.wait(_WITHIN_S, lacking)


def _hear(session: LiveSession, kind: str) -> None:
    def lacking() -> str | None:
        if kind in session.target.heard:
            return None
        attempts = session.api.get(f"{_CHANNELS}/{session.made['channel']['id']}/deliveries")["items"]
        errors = (each["error"] for each in attempts if each["error"])
        return f"the {kind} alert has not arrived: {next(errors, 'no attempt to send it has failed')}"

    session.wait(_WITHIN_S, lacking)


class Stage(NamedTuple):
    name: str
    run: Callable[[LiveSession], None]
    needs: tuple[str, ...]
    """The stages that must have passed."""
    proves: str
    advice: str


STAGES = (
    Stage(
        "api",
        reach_api,
        (),
        "the API answers at the public address",
        "Check that the address leads to this deployment, or give --url. Then read the api function's log.",
    ),
    Stage(
        "regions",
        check_from_every_region,
        ("api",),
        "every region checks a target, and its results are recorded",
        "Read the probe function's log in that region. If no region has results, read the drain's.",
    ),
    Stage(
        "apply",
        apply_many,
        ("api",),
        f"{_APPLIED} monitors are applied in one compressed request",
        "Look for a proxy or firewall that changes or limits bodies. Then read the api function's log.",
    ),
    Stage(
        "upload",
        upload_as_an_agent,
        ("api",),
        "an agent's upload is recorded",
        "Look for a proxy or firewall that changes bodies. Then read the api and drain functions' logs.",
    ),
    Stage(
        "mail",
        send_mail,
        ("api",),
        "SES takes the deployment's mail, and is out of its sandbox",
        "Check `alerts.mail_from`, and the account's standing in the SES console of the home region.",
    ),
    Stage(
        "status-page",
        publish_page,
        ("regions",),
        "a status page is published and served",
        "Read the logs of the notify and publish functions. If they have no errors, check that "
        "/status/ reaches the bucket.",
    ),
    Stage(
        "schedule",
        check_on_schedule,
        ("regions",),
        "the dispatcher schedules checks in every region",
        "If no region has results, read the dispatcher's log and look for throttles. Otherwise read the "
        "probe function's log in that region.",
    ),
    Stage(
        "outage",
        open_incident,
        ("schedule",),
        "the target fails, and the outage is confirmed",
        "Read the drain function's log, and look for a backlog of rechecks or answers.",
    ),
    Stage(
        "alert",
        hear_of_outage,
        ("outage",),
        "the alert reaches a webhook",
        "Read the notify function's log. On one machine, check that FARWATCH_DELIVERY is not off.",
    ),
    Stage(
        "page-update",
        show_outage,
        ("outage", "status-page"),
        "the status page shows the outage",
        "Read the logs of the notify and publish functions, and look for a cache in front of /status/.",
    ),
    Stage(
        "recovery",
        recover,
        ("outage",),
        "the target recovers, and the incident ends",
        "Read the logs of the drain and notify functions.",
    ),
)
