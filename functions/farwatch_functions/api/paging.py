"""Cursor pagination. A cursor is the position of a page's last item, so inserts never shift a page."""

import base64
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, Field

from farwatch.fields.base import Model
from farwatch_functions.api.reply import Out

T = TypeVar("T")
R = TypeVar("R")


def encode_cursor(position: str) -> str:
    return base64.urlsafe_b64encode(position.encode()).decode().rstrip("=")


def _decode_cursor(cursor: str) -> str:
    return base64.b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True).decode()


def _readable(cursor: str) -> str:
    try:
        _decode_cursor(cursor)
    except ValueError:
        raise ValueError("must be the next_cursor of an earlier page") from None
    return cursor


class PageQuery(Model):
    """Subclass it to add filters."""

    limit: int = Field(100, ge=1, le=1000)
    cursor: Annotated[str, Field(max_length=1300), AfterValidator(_readable)] | None = None

    @property
    def after(self) -> str | None:
        """The position of the previous page's last item. It is the caller's text: trust nothing in it."""
        return _decode_cursor(self.cursor) if self.cursor else None


class Page(Out, Generic[T]):
    items: list[T]
    next_cursor: str | None = None


def paginate(
    found: Iterable[T], query: PageQuery, key: Callable[[T], str], show: Callable[[T], R]
) -> Page[R]:
    """`found` already starts after `query.after`. At most `query.limit + 1` items are taken from it."""
    taken = list(islice(found, query.limit + 1))
    cursor = encode_cursor(key(taken[query.limit - 1])) if len(taken) > query.limit else None
    page: Page[Any] = Page(items=[show(item) for item in taken[: query.limit]], next_cursor=cursor)
    return page


def paginate_all(
    everything: Iterable[T], query: PageQuery, key: Callable[[T], str], show: Callable[[T], R]
) -> Page[R]:
    """For a short list that is read whole, in any order. Each `key` is unique."""
    after = query.after or ""
    return paginate(sorted((item for item in everything if key(item) > after), key=key), query, key, show)
