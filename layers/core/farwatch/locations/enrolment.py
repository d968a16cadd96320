"""Adding nodes, switching them on and off, and giving and revoking their tokens.

An actor in a workspace manages that workspace's private nodes. The operator manages the platform's.
"""

import os
import re

from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.table import ABSENT, Require, Write
from farwatch.events import outbox
from farwatch.fields.errors import BadInput
from farwatch.locations.conditions import CONDITIONS, withdrawal
from farwatch.locations.health import NODE_REPORTS
from farwatch.locations.names import display_name, is_self_hosted, private_name
from farwatch.locations.nodes import NODES, Node, load_nodes, node_id, sender_name
from farwatch.locations.protocol import TOKEN_PREFIX
from farwatch.store.collection import Stored
from farwatch.store.ownership import delete_owned
from farwatch.store.retry import retried
from farwatch.workspaces import audit, bearer
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import Clash, NotFound, OverLimit
from farwatch.workspaces.record import live_workspace, workspace_ids

MAX_PER_WORKSPACE = 50
MAX_PER_DEPLOYMENT = 1000
"""Dispatch, and a drain that changes a state, read them all."""

_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?")


def owner_for(actor: Actor, permission: Permission = Permission.NODES) -> str | None:
    """Whose nodes the actor manages: a workspace's, or with None the platform's."""
    if actor.workspace == audit.PLATFORM:
        return None
    actor.require(permission)
    return actor.workspace


def find_node(backend: Backend, actor: Actor, name: str) -> Stored[Node]:
    location = _location(owner_for(actor), name)
    found = NODES.get(backend, node_id(location)) if _NAME.fullmatch(name) else None
    if not found:
        raise NotFound(f"there is no node {name[:60]!r}")
    return found


@retried
def add_node(backend: Backend, actor: Actor, name: str, *, active: bool = True) -> tuple[Node, str]:
    """The node, and its token, which is never shown again."""
    owner = owner_for(actor)
    if not _NAME.fullmatch(name):
        raise BadInput("a node's name is up to 40 lower-case letters, digits and inner hyphens")
    if not is_self_hosted(name):
        raise BadInput(
            f"{name!r} is kept for the platform's own probes: choose a name unlike an AWS region's"
        )
    location = _location(owner, name)
    token = _new_token(location)
    node = Node(
        location=location,
        created_ms=backend.clock.now_ms(),
        token_sha256=bearer.digest(token),
        ticket_key=os.urandom(32),
        active=active,
    )
    nodes = load_nodes(backend)
    if any(other.location in (location, name) for other in nodes):
        raise Clash(f"there is already a location named {name!r}").about("name")
    if owner and sum(other.workspace == owner for other in nodes) >= MAX_PER_WORKSPACE:
        raise OverLimit(f"a workspace can have {MAX_PER_WORKSPACE} nodes: remove one first")
    if len(nodes) >= MAX_PER_DEPLOYMENT:
        raise OverLimit(f"a deployment can have {MAX_PER_DEPLOYMENT} nodes")
    workspace = live_workspace(backend, owner) if owner else None
    backend.table.write(
        NODES.put(node, node.id, expect=ABSENT),
        audit.entry(backend, actor, "node.added", node.id, name),
        *([Require(workspace.key, workspace.version)] if workspace else []),
    )

    return node, token


def set_active(backend: Backend, actor: Actor, name: str, *, active: bool) -> Node:
    return _edit(backend, actor, name, "node.activated" if active else "node.deactivated", active=active)


def replace_token(backend: Backend, actor: Actor, name: str) -> tuple[Node, str]:
    """The old one stops at once. What the node has spooled can still be uploaded with the new one."""
    token = _new_token(_location(owner_for(actor), name))
    return _edit(backend, actor, name, "node.token_replaced", token_sha256=bearer.digest(token)), token


def revoke_token(backend: Backend, actor: Actor, name: str) -> Node:
    return _edit(backend, actor, name, "node.token_revoked", token_sha256=None)


def erase_node(backend: Backend, node: Node, *also: Write) -> None:
    """The node goes first, so that nothing more is written for it. The other records also expire."""
    known = CONDITIONS.value(backend, node.location)
    news = withdrawal(known, "removed", backend.clock.now_ms())[1] if known and known.trouble else None
    deletes = NODES.delete(node.id), NODE_REPORTS.delete(sender_name(node)), CONDITIONS.delete(node.location)
    outbox.commit(backend, [*deletes, *also], news)
    _republish_pages(backend, node)
    delete_owned(backend, "location", {"location": node.location})


def purge_workspace(backend: Backend, workspace: str) -> bool:
    for node in load_nodes(backend):
        if node.workspace == workspace:
            erase_node(backend, node)
    return True


@retried
def _edit(backend: Backend, actor: Actor, name: str, action: str, **changes: object) -> Node:
    stored = find_node(backend, actor, name)
    if (after := replace(stored.value, **changes)) != stored.value:
        entry = audit.entry(backend, actor, action, after.id, display_name(after.location))
        backend.table.write(NODES.replace(stored, after), entry)
        _republish_pages(backend, after)
    return after


def _republish_pages(backend: Backend, node: Node) -> None:
    """A monitor may have lost its only location, or got it back."""
    outbox.republish_pages(backend, [node.workspace] if node.workspace else workspace_ids(backend))


def _location(owner: str | None, name: str) -> str:
    return private_name(name, owner) if owner else name


def _new_token(location: str) -> str:
    return f"{TOKEN_PREFIX}{node_id(location)}_{bearer.new_secret()}"
