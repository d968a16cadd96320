"""Every route and page: those that the modules declare, and the standard ones of each resource."""

import pkgutil
import threading
from functools import cache
from importlib import import_module

from farwatch_functions.api import dashboard, routes
from farwatch_functions.api.pages.standard import add_standard_pages
from farwatch_functions.api.routing import ROUTES, Route
from farwatch_functions.api.standard_routes import add_standard_routes

_BUILDING = threading.Lock()


def all_routes() -> list[Route]:
    # `cache` alone would let two threads build the table at once, and a route can be added only once.
    with _BUILDING:
        return _build()


@cache
def _build() -> list[Route]:
    for package in (routes, dashboard):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    add_standard_routes()
    add_standard_pages()
    return sorted(ROUTES.values(), key=lambda found: (found.path, found.method))
