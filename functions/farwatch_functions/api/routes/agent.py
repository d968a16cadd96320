"""What `farwatch agent` calls, with its node's token."""

import os
import re
from dataclasses import replace
from functools import partial

import msgspec

from farwatch.backends import LOCAL
from farwatch.drain.kept import already_kept
from farwatch.fields.errors import BadInput
from farwatch.fields.times import MINUTE_MS
from farwatch.intake.upload import accept_upload
from farwatch.jobs.node_report import accept_report
from farwatch.locations import protocol
from farwatch.locations.nodes import Node, authenticate
from farwatch.locations.protocol import CONTENT_TYPE, Vitals, pack
from farwatch.monitors.node_manifests import build_part
from farwatch.monitors.node_sync import sync_node
from farwatch.results.job import MAX_REPORT_BYTES, REPORTS_PATH
from farwatch.store.collection import Stored
from farwatch.workspaces.errors import NotFound, Unauthenticated
from farwatch.workspaces.throttle import Rate, throttle_cheaply
from farwatch_functions.api.problems import Problem, as_reply
from farwatch_functions.api.reply import Reply
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import Custom, route

_REQUESTS = Rate("requests from this node", 3000, MINUTE_MS)
_LOCAL_SYNC_EVERY_S = 2
"""On one machine a request costs nothing, so rechecks and new monitors need not wait."""
_MESSAGE_ID = re.compile(r"[0-9a-f]{1,32}")


def _node(request: Request) -> Stored[Node]:
    if not (found := authenticate(request.backend, request.bearer or "")):
        raise Unauthenticated("the node's token is wrong or revoked")
    throttle_cheaply(request.backend, f"node:{found.value.id}", _REQUESTS)
    return found


def _time(request: Request) -> dict[str, str]:
    """Sets the agent's clock. It also shows that the reply is from Farwatch, and not from a proxy."""
    return {protocol.TIME_HEADER: str(request.backend.clock.now_ms())}


def _refusal(request: Request, problem: Problem) -> Reply:
    return as_reply(problem, **_time(request))


def _packed(request: Request, value: object) -> Reply:
    return Reply(pack(value), content_type=CONTENT_TYPE, headers=_time(request))


_node_route = partial(route, access=Custom("node token", _node), reply=CONTENT_TYPE, on_error=_refusal)


@_node_route("GET", protocol.SYNC_PATH)
def sync_agent(request: Request) -> Reply:
    """Say that a node is alive, and learn of a new manifest or of messages. 304 if there is neither."""
    query = {name: values[-1] for name, values in request.query.items()}
    abilities = sorted(set(query.get("abilities", "").split(",")) - {""})
    try:
        vitals = msgspec.convert({**query, "abilities": abilities}, Vitals, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"the node's description of itself cannot be read: {error}") from None
    stamp, news = sync_node(
        request.backend,
        request.identity,
        vitals,
        held_stamp=request.headers.get("if-none-match", "").removeprefix("W/").strip('"'),
        held_turns=query.get("turns"),
        acknowledged=_MESSAGE_ID.findall(query.get("ack", ""))[: protocol.MAX_MESSAGES_PER_SYNC],
    )
    # Not `Reply.etag`, which would answer 304 even when there are messages.
    headers = {"ETag": f'"{stamp}"'}
    if LOCAL in request.backend.regions:
        headers[protocol.SYNC_EVERY_HEADER] = str(_LOCAL_SYNC_EVERY_S)
    if direct := os.environ.get("FARWATCH_UPLOAD_URL"):
        headers[protocol.UPLOAD_URL_HEADER] = direct
    reply = _packed(request, news) if news else Reply(status=304)
    return replace(reply, headers=headers | _time(request))


@_node_route("GET", protocol.MANIFEST_PATH + "/{shard}")
def get_manifest_part(request: Request, shard: str) -> Reply:
    """One shard of a node's manifest."""
    if not re.fullmatch(r"[0-9]{1,6}", shard):
        raise NotFound("there is no such shard")
    return _packed(request, build_part(request.backend, request.identity.value, int(shard)))


@_node_route("POST", protocol.UPLOAD_PATH, accepts=CONTENT_TYPE, max_body_bytes=protocol.MAX_UPLOAD_BYTES)
def upload_results(request: Request) -> Reply:
    """Hand in up to 200 results. A 200 means that each is either kept, or rejected by its index."""
    receipt = accept_upload(request.backend, request.identity.value, request.content, already_kept)
    return _packed(request, receipt)


@_node_route("POST", REPORTS_PATH, accepts=CONTENT_TYPE, max_body_bytes=MAX_REPORT_BYTES)
def report_on_job(request: Request) -> Reply:
    """Report on the parts of a job that this node was given."""
    accept_report(request.backend, request.identity.value, request.content)
    return _packed(request, None)
