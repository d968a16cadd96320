"""Locations as people see them."""

from typing import Literal

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.locations.directory import Directory, Location, load_directory
from farwatch.locations.enrolment import owner_for
from farwatch.locations.names import owner_of
from farwatch.locations.nodes import Node
from farwatch.workspaces.access import Actor, Permission

State = Literal["ok", "waiting", "inactive", "revoked", "silent", "stale", "blind"]


class LocationOverview(Struct):
    name: str
    kind: Literal["region", "platform_node", "private_node"]
    state: State
    abilities: list[str]
    completed_ms: int | None
    node: Node | None
    """Only for one that is the actor's own."""


def list_locations(
    backend: Backend, actor: Actor, directory: Directory | None = None
) -> list[LocationOverview]:
    """Every location that the actor's monitors can name, regions first."""
    owner, directory = owner_for(actor, Permission.READ), directory or load_directory(backend)
    return [
        LocationOverview(
            name,
            "private_node" if owner_of(location.name) else "platform_node" if location.node else "region",
            _state(directory, location),
            sorted(location.abilities),
            directory.health[location.name].completed_ms,
            location.node if owner_of(location.name) == owner else None,
        )
        for name, location in directory.visible_to(owner).items()
    ]


def _state(directory: Directory, location: Location) -> State:
    node, health = location.node, directory.health[location.name]
    if node and not node.working:
        return "inactive" if node.token_sha256 else "revoked"
    if node and not node.seen_ms:
        return "waiting"
    if health.is_silent(directory.now_ms):
        return "silent"
    return "stale" if health.is_stale(directory.now_ms) else "blind" if health.blind else "ok"
