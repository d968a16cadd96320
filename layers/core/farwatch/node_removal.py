"""Removing a node."""

# Importing these registers their collections, which must be found here.
import farwatch.drain.blindness
import farwatch.drain.past_outages
import farwatch.locations.inbox  # noqa: F401
from farwatch.backends import Backend
from farwatch.locations.enrolment import erase_node, find_node
from farwatch.monitors.record import MONITORS
from farwatch.workspaces import audit
from farwatch.workspaces.access import Actor
from farwatch.workspaces.errors import Clash

_NAMES_SHOWN = 5


def remove_node(backend: Backend, actor: Actor, name: str) -> None:
    """A private node stays while a monitor names it.

    Otherwise the name could come to mean one of the platform's nodes, which would get that monitor's secrets.
    """
    node = find_node(backend, actor, name).value
    users = sorted(
        stored.value.name
        for stored in (list(MONITORS.scan(backend, node.workspace)) if node.workspace else ())
        if node.location in stored.value.cadence.locations and not stored.value.deleted_ms
    )
    if users:
        more = f" and {len(users) - _NAMES_SHOWN} more" if len(users) > _NAMES_SHOWN else ""
        raise Clash(
            f"monitors still name {name!r}: {', '.join(users[:_NAMES_SHOWN])}{more}. "
            "Move or delete them first; revoking the node's token cuts it off at once"
        )
    erase_node(backend, node, audit.entry(backend, actor, "node.removed", node.id, name))
