"""People who get a page's news by mail. No one is subscribed until they confirm it from their own inbox."""

import hashlib
import hmac
import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from farwatch.alerts.settings import alert_settings
from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.table import ABSENT, Delete, Key
from farwatch.events.payloads import PageEdit
from farwatch.fields.base import Model
from farwatch.fields.times import DAY_MS, HOUR_MS
from farwatch.status_pages.mailings import lane_of, mailing_write
from farwatch.status_pages.model import SLUG
from farwatch.status_pages.pages import change, find_page
from farwatch.status_pages.store import Page, PageRef, commit, page_at
from farwatch.store import records
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.bearer import new_secret
from farwatch.workspaces.errors import NotFound, OverLimit, Throttled
from farwatch.workspaces.forms import Email
from farwatch.workspaces.throttle import Rate, address_scope, throttle

MAX_SUBSCRIBERS = 1000
CONFIRM_WITHIN_MS = DAY_MS
PER_VISITOR = Rate("requests to subscribe", 20, HOUR_MS)
PER_WORKSPACE = Rate("new subscribers", 100, HOUR_MS)
PER_INBOX = Rate("requests to confirm", 3, DAY_MS)

_ASKING = "Someone asked for this address to get the status updates of {name}."


class Subscribe(Model):
    email: Email


class Subscriber(Struct, omit_defaults=True):
    id: str
    page: PageRef
    email: str
    secret: str
    """It is in the links of their mail, and is shown nowhere else."""
    created_ms: int
    confirmed_ms: int | None = None

    def link(self, action: str) -> str:
        """Never on a custom domain, whose owner could then confirm for anyone."""
        return f"{alert_settings().public_url}/subscriptions/{self.page.id}/{self.id}/{self.secret}/{action}"


def subscriber_key(page: str, subscriber: str) -> Key:
    return Key(f"status-subscribers#{page}", subscriber)


def page_subscribers(
    backend: Backend, page: str, after: str | None = None, limit: int | None = None
) -> Iterator[Subscriber]:
    """In order of id, with those who have yet to confirm."""
    items = backend.table.query(subscriber_key(page, "").partition, after=after, limit=limit)
    return (records.decode(item, Subscriber).value for item in items)


def list_subscribers(
    backend: Backend, actor: Actor, page_id: str, after: str | None = None, limit: int | None = None
) -> list[Subscriber]:
    page = find_page(backend, actor, page_id, Permission.STATUS_PAGES).value
    return list(page_subscribers(backend, page.id, after, limit))


def remove_subscriber(backend: Backend, actor: Actor, page_id: str, subscriber_id: str) -> None:
    page = find_page(backend, actor, page_id, Permission.STATUS_PAGES).value
    if not backend.table.get(key := subscriber_key(page.id, subscriber_id)):
        raise NotFound("this status page has no such subscriber")
    change(backend, actor, "subscriber_removed", page, [Delete(key)], PageEdit())


def subscribe(backend: Backend, slug: str, form: Subscribe, address: str) -> Page:
    """Ask an inbox to confirm. The caller never learns whether it was already known, or was mailed."""
    page = page_at(backend, slug) if re.fullmatch(SLUG, slug) else None
    if not page or not page.sends_mail:
        raise NotFound("this status page takes no subscribers")
    throttle(backend, address_scope(address), PER_VISITOR)
    throttle(backend, page.workspace, PER_WORKSPACE)
    key, now_ms = subscriber_key(page.id, _fingerprint(page.id + form.email)), backend.clock.now_ms()
    if backend.table.get(key):
        return page
    subscriber = Subscriber(key.sort, PageRef(page.workspace, page.id), form.email, new_secret(), now_ms)
    writes = [
        records.put(key, subscriber, ABSENT, now_ms + CONFIRM_WITHIN_MS),
        mailing_write(backend, page, "Confirm your subscription", _ASKING.format(name=page.name), key.sort),
    ]
    with suppress(Throttled, Conflict):
        throttle(backend, f"inbox:{_fingerprint(_inbox(form.email))}", PER_INBOX)
        commit(backend, page.workspace, writes, PageEdit(lane=lane_of(page, key.sort)))
    return page


def find_subscription(backend: Backend, page: str, subscriber: str, secret: str) -> Stored[Subscriber]:
    """By the parts of a mailed link."""
    stored = records.load(backend.table, subscriber_key(page, subscriber), Subscriber)
    if not stored or not hmac.compare_digest(secret.encode(), stored.value.secret.encode()):
        raise NotFound("this link is wrong or has expired, or the subscription has already ended")
    return stored


def confirm(backend: Backend, stored: Stored[Subscriber]) -> None:
    if stored.value.confirmed_ms:
        return
    if (
        sum(bool(each.confirmed_ms) for each in page_subscribers(backend, stored.value.page.id))
        >= MAX_SUBSCRIBERS
    ):
        raise OverLimit(f"this status page already has {MAX_SUBSCRIBERS} subscribers: use its feed instead")
    confirmed = replace(stored.value, confirmed_ms=backend.clock.now_ms())
    try:
        backend.table.write(records.put(stored.key, confirmed, stored.version))
    except Conflict:  # A second click is no error, and a removal is.
        find_subscription(backend, confirmed.page.id, confirmed.id, confirmed.secret)


def unsubscribe(backend: Backend, stored: Stored[Subscriber]) -> None:
    backend.table.write(Delete(stored.key))


def _inbox(email: str) -> str:
    """Many providers deliver a.b+anything@ to ab@."""
    local, _, domain = email.partition("@")
    return f"{local.partition('+')[0].replace('.', '')}@{domain}"


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
