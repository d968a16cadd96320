"""What a route answers, and how that is put on the wire."""

import base64
import gzip
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec
from aws_lambda_powertools.shared.cookies import Cookie
from pydantic import BaseModel, ConfigDict

from farwatch.fields.times import format_time
from farwatch.workspaces.errors import TooLarge

JSON = "application/json"
MAX_REPLY_BYTES = 4_500_000
"""What fits Lambda's 6 MB once it is in base64."""

_GZIP_FROM_BYTES = 1024
_COMPRESSIBLE = ("json", "text/", "xml", "yaml", "javascript")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "Strict-Transport-Security": "max-age=31536000",
    "X-Content-Type-Options": "nosniff",
}


class Out(BaseModel):
    """The base of a reply's model. Clients must allow for new fields."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def of(cls, record: object, /, **given: object) -> Self:
        """A field that is not given is the record's attribute of the same name.

        A time that the record has in milliseconds is written out: `created_at` comes from `created_ms`.
        """
        for name in cls.model_fields.keys() - given.keys():
            if hasattr(record, name):
                given[name] = getattr(record, name)
            elif hasattr(record, in_ms := name.removesuffix("_at") + "_ms"):
                given[name] = optional_time(getattr(record, in_ms))
        return cls.model_validate(given)


def optional_time(at_ms: int | None) -> str | None:
    return format_time(at_ms) if at_ms else None


@dataclass
class Reply:
    body: Any = None
    """Text or bytes are sent as they are, and anything else as JSON."""
    status: int | None = None
    """By default the route's own, or 204 with no body."""
    content_type: str = JSON
    etag: str | None = None
    """A version, without quotes. A GET whose If-None-Match names it gets a 304."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """These replace the defaults of the same name, such as Content-Security-Policy or Cache-Control."""
    cookies: Sequence[Cookie | str] = ()

    def content(self) -> bytes:
        if self.body is None or isinstance(self.body, bytes):
            return self.body or b""
        return self.body.encode() if isinstance(self.body, str) else _ENCODER.encode(self.body)


class NotModified(Exception):
    def __init__(self, etag: str) -> None:
        self.etag = etag


def redirect(location: str, cookies: Sequence[Cookie | str] = ()) -> Reply:
    return Reply(status=303, headers={"Location": location}, cookies=cookies)


def etag_of(*parts: object) -> str:
    """One version from several values, each of which has a stable `repr`."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def to_response(reply: Reply, *, gzip_accepted: bool = False) -> dict[str, Any]:
    """In API Gateway's payload format 2.0."""
    content, headers = reply.content(), dict(_HEADERS)
    if reply.status == 304:  # A browser would put this policy in the place of the page's own.
        del headers["Content-Security-Policy"]
    if reply.etag:
        headers |= {"ETag": f'"{reply.etag}"', "Cache-Control": "private, no-cache"}
    if len(content) >= _GZIP_FROM_BYTES and any(kind in reply.content_type for kind in _COMPRESSIBLE):
        headers["Vary"] = "Accept-Encoding"
        if gzip_accepted and "Content-Encoding" not in reply.headers:
            content, headers["Content-Encoding"] = gzip.compress(content, 3, mtime=0), "gzip"
    if len(content) > MAX_REPLY_BYTES:
        raise TooLarge(f"the reply would be over {MAX_REPLY_BYTES} bytes: ask for less, or accept gzip")
    if reply.body is not None:
        headers["Content-Type"] = reply.content_type
    return {
        "statusCode": reply.status or 200,
        "headers": headers | dict(reply.headers),
        "cookies": list(map(str, reply.cookies)),
        "body": base64.b64encode(content).decode(),
        "isBase64Encoded": True,
    }


def _model_as_json(value: object) -> msgspec.Raw:
    if not isinstance(value, BaseModel):
        raise NotImplementedError(f"a {type(value).__name__} cannot be sent as JSON")
    return msgspec.Raw(value.model_dump_json(by_alias=True))


_ENCODER = msgspec.json.Encoder(enc_hook=_model_as_json)
