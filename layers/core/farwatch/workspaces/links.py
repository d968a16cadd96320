"""One-time links, and the outbox event that has one mailed."""

import base64
from typing import Literal, NamedTuple

from farwatch.backends import Backend
from farwatch.events import outbox
from farwatch.store.collection import Collection
from farwatch.store.vault import vault
from farwatch.workspaces.errors import NotFound
from farwatch.workspaces.record import workspace_event

MAIL_LINK = "link.mail"
Kind = Literal["setup", "join", "reset"]

_ADDRESS = Collection("platform", "address", str, "The public URL of `farwatch serve`")


class Link(NamedTuple):
    kind: Kind
    secret: str
    expires_ms: int

    def url(self, public_url: str) -> str:
        return f"{public_url}/{self.kind}/{self.secret}"


def dead_link() -> NotFound:
    return NotFound("this link is wrong, expired or already used: ask for a new one")


def mail_event(backend: Backend, workspace: str, to: str | None, link: Link, **words: str) -> outbox.Event:
    """With no `to`, the event costs the same to write and sends nothing."""
    sealed = base64.b64encode(vault(backend, "channels").seal(link.secret.encode(), workspace)).decode()
    data = {"to": to, "link": link.kind, "sealed": sealed, "expires_ms": link.expires_ms, **words}
    return workspace_event(backend, workspace, MAIL_LINK, **data)


def mailed_link(backend: Backend, event: outbox.Event) -> Link:
    secret = vault(backend, "channels").open(base64.b64decode(event.data["sealed"]), event.workspace).decode()
    return Link(event.data["link"], secret, event.data["expires_ms"])


def remember_address(backend: Backend, public_url: str) -> None:
    """So that a command with only the data folder can print a whole link."""
    backend.table.write(_ADDRESS.put(public_url))


def remembered_address(backend: Backend) -> str | None:
    return _ADDRESS.value(backend)
