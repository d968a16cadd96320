"""The `status_pages` section."""

from collections import Counter
from collections.abc import Sequence

from farwatch.backends import Backend
from farwatch.backends.table import Key
from farwatch.fields.problems import FieldProblem
from farwatch.status_pages import pages
from farwatch.status_pages.model import StatusPage
from farwatch.status_pages.store import SLUGS, STATUS_PAGES, Page, PageRef
from farwatch.store import records
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Actor, Permission

RECORD = Page
PERMISSION = Permission.STATUS_PAGES
spec_of = pages.spec_of

_SLUG_TAKEN = FieldProblem(("slug",), "another status page has this slug")


def folder(workspace: str) -> Key:
    return STATUS_PAGES.key(workspace, "")


def room(backend: Backend, workspace: str) -> int:
    return pages.MAX_PAGES - len(list(STATUS_PAGES.scan(backend, workspace)))


def objections(backend: Backend, workspace: str, specs: Sequence[StatusPage]) -> list[list[FieldProblem]]:
    """A slug that the workspace itself has is no objection: that page is the one that the entry changes."""
    holders = Counter(spec.slug for spec in specs)
    for key, item in backend.table.get_many(map(SLUGS.key, holders)).items():
        holders[key.sort] += records.decode(item, PageRef).value.workspace != workspace
    return [[_SLUG_TAKEN] if holders[spec.slug] > 1 else [] for spec in specs]


def write(
    backend: Backend, actor: Actor, changes: Sequence[tuple[Stored[Page] | None, StatusPage, str | None]]
) -> None:
    for before, spec, source in changes:
        pages.save_page(backend, actor, before, spec, source)


def remove(backend: Backend, actor: Actor, found: Sequence[Stored[Page]]) -> None:
    for stored in found:
        pages.remove_page(backend, actor, stored)
