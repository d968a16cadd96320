"""Status pages, their logos and their subscribers."""

from typing import Any

from farwatch.fields.times import format_time
from farwatch.status_pages import logo, pages, subscribers
from farwatch.status_pages.model import StatusPage
from farwatch.status_pages.store import Page as StoredPage
from farwatch.status_pages.subscribers import Subscriber
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Permission
from farwatch_functions.api.paging import Page, PageQuery, paginate, paginate_all
from farwatch_functions.api.reply import Out, Reply, etag_of
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import route

PAGES = "/api/v1/status-pages"
PAGE = PAGES + "/{page}"
EDIT = Permission.STATUS_PAGES

StatusPageOut = dict[str, Any]
"""The page's fields, with `id`, `url`, `has_logo`, `source` and `created_at`."""


class StatusPageLine(Out):
    id: str
    name: str
    slug: str
    url: str
    published: bool

    @classmethod
    def of(cls, page: StoredPage) -> "StatusPageLine":
        return cls(id=page.id, name=page.name, slug=page.slug, url=page.url, published=page.published)


class SubscriberOut(Out):
    id: str
    email: str
    created_at: str
    confirmed_at: str | None

    @classmethod
    def of(cls, found: Subscriber) -> "SubscriberOut":
        confirmed_at = format_time(found.confirmed_ms) if found.confirmed_ms else None
        return cls(
            id=found.id,
            email=found.email,
            created_at=format_time(found.created_ms),
            confirmed_at=confirmed_at,
        )


def _reply(request: Request, stored: Stored[StoredPage]) -> Reply:
    page = stored.value
    shown = {
        "id": page.id,
        **pages.spec_of(request.backend, page).model_dump(mode="json"),
        "url": page.url,
        "has_logo": page.logo is not None,
        "source": page.source,
        "created_at": format_time(page.created_ms),
    }
    return Reply(shown, etag=f"{stored.version}.{etag_of(shown)[:8]}")


def _to_change(request: Request, page: str) -> Stored[StoredPage]:
    stored = pages.find_page(request.backend, request.actor, page, EDIT)
    request.require_match(stored.version)
    return stored


@route("GET", PAGES, Permission.READ)
def list_status_pages(request: Request, query: PageQuery) -> Page[StatusPageLine]:
    """List status pages."""
    found = [stored.value for stored in pages.list_pages(request.backend, request.actor)]
    return paginate_all(found, query, lambda page: page.slug, StatusPageLine.of)


@route("POST", PAGES, EDIT, status=201, reply=StatusPageOut)
def create_status_page(request: Request, body: StatusPage) -> Reply:
    """Create a status page."""
    return _reply(request, pages.save_page(request.backend, request.actor, None, body))


@route("GET", PAGE, Permission.READ, reply=StatusPageOut)
def get_status_page(request: Request, page: str) -> Reply:
    """Read a status page."""
    return _reply(request, pages.find_page(request.backend, request.actor, page))


@route("PUT", PAGE, EDIT, reply=StatusPageOut, read_only=("id", "url", "has_logo", "source", "created_at"))
def replace_status_page(request: Request, page: str, body: StatusPage) -> Reply:
    """Replace a status page's fields. Its logo, incidents and subscribers stay."""
    before = _to_change(request, page)
    return _reply(request, pages.save_page(request.backend, request.actor, before, body, before.value.source))


@route("DELETE", PAGE, EDIT)
def delete_status_page(request: Request, page: str) -> None:
    """Delete a status page, with its files, incidents and subscribers."""
    pages.remove_page(request.backend, request.actor, _to_change(request, page))


@route("POST", PAGE + "/publish", EDIT, reply=StatusPageOut)
def publish_status_page(request: Request, page: str) -> Reply:
    """Publish a status page."""
    return _reply(
        request, pages.set_published(request.backend, request.actor, _to_change(request, page), True)
    )


@route("POST", PAGE + "/unpublish", EDIT, reply=StatusPageOut)
def unpublish_status_page(request: Request, page: str) -> Reply:
    """Remove a status page's files, and keep everything else."""
    return _reply(
        request, pages.set_published(request.backend, request.actor, _to_change(request, page), False)
    )


@route("GET", PAGE + "/logo", Permission.READ, reply="image/png")
def get_status_page_logo(request: Request, page: str) -> Reply:
    """Read a status page's logo."""
    stored = pages.find_page(request.backend, request.actor, page)
    return Reply(logo.load_logo(request.backend, stored.value), content_type="image/png")


@route(
    "PUT",
    PAGE + "/logo",
    EDIT,
    accepts="image/png",
    reply=StatusPageOut,
    max_body_bytes=logo.MAX_UPLOAD_BYTES,
)
def set_status_page_logo(request: Request, page: str) -> Reply:
    """Set a status page's logo. The body is a PNG, JPEG, WebP or GIF image."""
    return _reply(
        request, logo.set_logo(request.backend, request.actor, _to_change(request, page), request.content)
    )


@route("DELETE", PAGE + "/logo", EDIT)
def delete_status_page_logo(request: Request, page: str) -> None:
    """Remove a status page's logo."""
    logo.remove_logo(request.backend, request.actor, _to_change(request, page))


@route("GET", PAGE + "/subscribers", EDIT)
def list_subscribers(request: Request, page: str, query: PageQuery) -> Page[SubscriberOut]:
    """List a status page's subscribers, with those who have yet to confirm."""
    found = subscribers.list_subscribers(request.backend, request.actor, page, query.after, query.limit + 1)
    return paginate(found, query, lambda subscriber: subscriber.id, SubscriberOut.of)


@route("DELETE", PAGE + "/subscribers/{subscriber}", EDIT)
def delete_subscriber(request: Request, page: str, subscriber: str) -> None:
    """Remove a subscriber."""
    subscribers.remove_subscriber(request.backend, request.actor, page, subscriber)
