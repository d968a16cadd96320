"""Removing what belongs to a page, and the pages of a deleted workspace. The publisher removes the files."""

from farwatch.backends import Backend
from farwatch.backends.table import Delete
from farwatch.events.payloads import PageEdit
from farwatch.status_pages.mailings import MAILINGS
from farwatch.status_pages.store import LOGOS, SLUGS, STATUS_PAGES, commit
from farwatch.status_pages.subscribers import subscriber_key

_MOST_PER_CALL = 500
_PAGES_PER_CALL = 10


def purge_page(backend: Backend, page: str) -> bool:
    """Its logo, incidents, subscribers and unsent mail. True when nothing is left."""
    folders = [(LOGOS.key(page).partition, ""), (subscriber_key(page, "").partition, ""), (MAILINGS, page)]
    found = [
        [item.key for item in backend.table.query(partition, prefix=prefix, limit=_MOST_PER_CALL)]
        for partition, prefix in folders
    ]
    backend.table.write_many([Delete(key) for keys in found for key in keys])
    return max(map(len, found)) < _MOST_PER_CALL


def purge_workspace(backend: Backend, workspace: str) -> bool:
    pages = list(STATUS_PAGES.scan(backend, workspace))
    for key, page, version in pages[:_PAGES_PER_CALL]:
        if not purge_page(backend, page.id):
            return False
        commit(
            backend, workspace, [Delete(key, version), Delete(SLUGS.key(page.slug))], PageEdit([page.slug])
        )
    return len(pages) <= _PAGES_PER_CALL
