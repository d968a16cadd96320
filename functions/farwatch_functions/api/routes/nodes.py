"""Locations, and managing self-hosted nodes: a workspace's own, and for the operator the platform's."""

from typing import Literal

from pydantic import Field

from farwatch import node_removal
from farwatch.fields.times import format_time
from farwatch.locations import enrolment
from farwatch.locations.nodes import Node
from farwatch.locations.overview import LocationOverview, State, list_locations
from farwatch.workspaces.access import Permission
from farwatch.workspaces.errors import NotFound
from farwatch_functions.api.inputs import NewNode, NodeChange
from farwatch_functions.api.paging import Page, PageQuery, paginate_all
from farwatch_functions.api.reply import Out, optional_time
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import OPERATOR, route

_OWN = "/api/v1/nodes"
_PLATFORM = "/api/v1/admin/nodes"


class LocationOut(Out):
    name: str
    kind: Literal["region", "platform_node", "private_node"]
    state: State
    abilities: list[str]
    last_completed_at: str | None


class NodeOut(LocationOut):
    active: bool
    created_at: str
    last_seen_at: str | None = None
    version: str | None = None
    pending_results: int | None = None
    lag_s: float | None = Field(None, description="The age of the oldest result that waits on the node.")
    dropped_results: int | None = Field(None, description="Since the agent started.")
    clock_skew_s: float | None = Field(None, description="How far its machine's clock is ahead.")


class NodeWithToken(NodeOut):
    token: str


def _location(location: LocationOverview) -> LocationOut:
    return LocationOut.of(location, last_completed_at=optional_time(location.completed_ms))


def _show(location: LocationOverview, node: Node) -> NodeOut:
    shown = {"active": node.active, "created_at": format_time(node.created_ms)}
    if node.vitals and node.seen_ms:
        shown |= {
            "last_seen_at": format_time(node.seen_ms),
            "version": node.vitals.version,
            "pending_results": node.vitals.pending,
            "lag_s": node.vitals.lag_ms / 1000,
            "dropped_results": node.vitals.dropped,
            "clock_skew_s": node.vitals.skew_ms / 1000,
        }
    return NodeOut.of(_location(location), **shown)


@route("GET", "/api/v1/locations", Permission.READ)
def get_locations(request: Request, query: PageQuery) -> Page[LocationOut]:
    """List the locations that your monitors can name."""
    found = list_locations(request.backend, request.actor)
    return paginate_all(found, query, lambda location: location.name, _location)


@route("GET", _OWN, Permission.READ)
@route("GET", _PLATFORM, OPERATOR)
def list_nodes(request: Request, query: PageQuery) -> Page[NodeOut]:
    """List self-hosted nodes, with their health."""
    return paginate_all(_nodes(request).values(), query, lambda node: node.name, lambda node: node)


@route("POST", _OWN, Permission.NODES, status=201)
@route("POST", _PLATFORM, OPERATOR, status=201)
def add_node(request: Request, body: NewNode) -> NodeWithToken:
    """Add a node. Only this reply shows its token."""
    _, token = enrolment.add_node(request.backend, request.actor, body.name, active=body.active)
    return NodeWithToken.of(_node(request, body.name), token=token)


@route("GET", _OWN + "/{node}", Permission.READ)
@route("GET", _PLATFORM + "/{node}", OPERATOR)
def get_node(request: Request, node: str) -> NodeOut:
    """Show a node."""
    return _node(request, node)


@route("PATCH", _OWN + "/{node}", Permission.NODES)
@route("PATCH", _PLATFORM + "/{node}", OPERATOR)
def edit_node(request: Request, node: str, body: NodeChange) -> NodeOut:
    """Activate or deactivate a node."""
    enrolment.set_active(request.backend, request.actor, node, active=body.active)
    return _node(request, node)


@route("POST", _OWN + "/{node}/token", Permission.NODES)
@route("POST", _PLATFORM + "/{node}/token", OPERATOR)
def replace_node_token(request: Request, node: str) -> NodeWithToken:
    """Give a node a new token. The old one stops at once."""
    _, token = enrolment.replace_token(request.backend, request.actor, node)
    return NodeWithToken.of(_node(request, node), token=token)


@route("DELETE", _OWN + "/{node}/token", Permission.NODES)
@route("DELETE", _PLATFORM + "/{node}/token", OPERATOR)
def revoke_node_token(request: Request, node: str) -> None:
    """Revoke a node's token. It stops at once."""
    enrolment.revoke_token(request.backend, request.actor, node)


@route("DELETE", _OWN + "/{node}", Permission.NODES)
@route("DELETE", _PLATFORM + "/{node}", OPERATOR)
def remove_node(request: Request, node: str) -> None:
    """Remove a node. A private one must first be taken out of its monitors."""
    node_removal.remove_node(request.backend, request.actor, node)


def _nodes(request: Request) -> dict[str, NodeOut]:
    locations = list_locations(request.backend, request.actor)
    return {found.name: _show(found, found.node) for found in locations if found.node}


def _node(request: Request, name: str) -> NodeOut:
    if not (found := _nodes(request).get(name)):
        raise NotFound(f"there is no node {name[:60]!r}")
    return found
