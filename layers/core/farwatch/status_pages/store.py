"""Status pages as they are stored, and the one way in which any of it is changed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from farwatch.alerts.settings import alert_settings
from farwatch.backends import Backend
from farwatch.backends.table import Key, Write
from farwatch.events import outbox
from farwatch.mail.settings import mail_configured
from farwatch.store import records
from farwatch.store.collection import Stored
from farwatch.workspaces.record import is_deleted, workspace_event

EDITED = "status_page.edited"


class Shown(Struct, array_like=True):
    """A component. It holds the monitor's id, so it follows a rename and never shows a namesake."""

    monitor: str
    name: str
    group: str | None


class Logo(Struct):
    file: str
    """Named by its content."""
    width: int
    height: int


class Page(Struct, kw_only=True):
    id: str
    workspace: str
    name: str
    slug: str
    description: str | None
    components: list[Shown]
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
        return (f"https://{self.domain}" if self.domain else alert_settings().public_url) + self.path

    @property
    def sends_mail(self) -> bool:
        return self.published and self.subscriptions and mail_configured()

    @property
    def settings(self) -> dict[str, Any]:
        """What a plan matches a file's entry by."""
        return {"id": self.slug}


class PageRef(NamedTuple):
    workspace: str
    id: str

    @property
    def key(self) -> Key:
        return Key(f"status-pages#{self.workspace}", self.id)


class Edit(Struct, omit_defaults=True):
    """The data of an `EDITED` event: what is left to do once a change has committed."""

    slugs: list[str] = []
    """To publish again, or to take down."""
    lane: str | None = None
    """Mail is waiting in it."""
    removed: str | None = None
    """The id of a page whose incidents and subscribers must follow it."""


def slug_key(slug: str) -> Key:
    """Holds the `PageRef` of the page that has it."""
    return Key("status-slugs", slug)


def logo_key(page: str) -> Key:
    return Key(f"status-page#{page}", "logo")


def workspace_pages(backend: Backend, workspace: str) -> list[Stored[Page]]:
    return [records.decode(item, Page) for item in backend.table.query(PageRef(workspace, "").key.partition)]


def public_page(backend: Backend, ref: PageRef) -> Page | None:
    """None unless it is published, and its workspace is alive."""
    stored = records.load(backend.table, ref.key, Page)
    if not stored or not stored.value.published or is_deleted(backend, ref.workspace):
        return None
    return stored.value


def page_at(backend: Backend, slug: str) -> Page | None:
    claim = records.load(backend.table, slug_key(slug), PageRef)
    page = public_page(backend, claim.value) if claim else None
    return page if page and page.slug == slug else None


def commit(backend: Backend, workspace: str, writes: Sequence[Write], edit: Edit) -> None:
    """Raises `Conflict`."""
    event = workspace_event(backend, workspace, EDITED, **msgspec.to_builtins(edit))
    backend.table.write(*writes, outbox.record(event))
    outbox.announce(backend, [event.subject])
