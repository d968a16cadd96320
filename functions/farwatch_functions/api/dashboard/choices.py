"""Offering a workspace's monitors in a form."""

from farwatch.monitors.listing import Search, search
from farwatch_functions.api.request import Request


def monitor_names(request: Request, most: int) -> list[str] | None:
    """None if there are too many to choose from, and the form should take names as text."""
    lines = search(request.backend, request.actor.workspace, Search(), limit=most + 1)
    names = [line.name for line in lines]
    return names if len(names) <= most else None
