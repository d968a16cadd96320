"""Status pages as they are stored, and the one way in which any of it is changed."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.table import Write
from farwatch.events import outbox
from farwatch.events.payloads import PageEdit
from farwatch.events.types import PAGE_EDITED
from farwatch.mail.settings import mail_configured, mail_settings
from farwatch.store.collection import Collection
from farwatch.workspaces.record import is_deleted, workspace_event


class PageComponent(Struct, array_like=True):
    """A component. It holds the monitor's id, so it follows a rename and never shows a namesake."""

    monitor: str
    name: str
    group: str | None


class Logo(Struct):
    file: str
    """Named by its content."""
    width: int
    height: int


class PageRecord(Struct, kw_only=True):
    id: str
    workspace: str
    name: str
    slug: str
    description: str | None
    components: list[PageComponent]
    color: str | None
    domain: str | None
    published: bool
    subscriptions: bool
    mail_outages: bool
    show_maintenance_names: bool
    created_ms: int
    logo: Logo | None = None
    source: str | None = None

    @property
    def path(self) -> str:
        return f"/status/{self.slug}/"

    @property
    def url(self) -> str:
        return (f"https://{self.domain}" if self.domain else mail_settings().public_url) + self.path

    @property
    def sends_mail(self) -> bool:
        return self.published and self.subscriptions and mail_configured()


class PageRef(NamedTuple):
    workspace: str
    id: str


STATUS_PAGES = Collection("status-pages#{workspace}", "{page}", PageRecord, "A status page")
PAGE_COUNT = Collection("status-page-count#{workspace}", "count", int, "Makes new status pages take turns")
SLUGS = Collection("status-slugs", "{slug}", PageRef, "The status page that has a slug")
LOGOS = Collection("status-page#{page}", "logo", msgspec.Raw, "A status page's logo, as a PNG")


def public_page(backend: Backend, ref: PageRef) -> PageRecord | None:
    """None unless it is published, and its workspace is alive."""
    stored = STATUS_PAGES.get(backend, *ref)
    if not stored or not stored.value.published or is_deleted(backend, ref.workspace):
        return None
    return stored.value


def page_at(backend: Backend, slug: str) -> PageRecord | None:
    claim = SLUGS.get(backend, slug)
    page = public_page(backend, claim.value) if claim else None
    return page if page and page.slug == slug else None


def commit(backend: Backend, workspace: str, writes: Sequence[Write], edit: PageEdit) -> None:
    """Raises `Conflict`."""
    outbox.commit(backend, writes, workspace_event(backend, workspace, PAGE_EDITED, edit))
