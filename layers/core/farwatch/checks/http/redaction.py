"""Keeping secrets out of what a failure stores, even when the target echoes them."""

import asyncio
import html
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from urllib.parse import quote, quote_plus, unquote_plus

from farwatch.checks.http.model import HttpRequest
from farwatch.checks.http.request import monitor_url
from farwatch.fields.base import HIDDEN, printable

_MIN_SECRET_CHARS = 3
_MIN_PART_CHARS = 6
"""Shorter parts of a query, header or body are ordinary words and numbers."""
_MAX_PARTS = 500
_YIELD_AFTER_BYTES = 1024 * 1024
_PUBLIC_HEADERS = re.compile(r"accept.*|content-.*|host|origin|cache-control|pragma|connection|upgrade")
_SECRET_HEADERS = re.compile(r"authorization|auth-|-auth$|token|secret|session|password|key|cookie|csrf|jwt")
_URL_HEADERS = ("location", "content-location", "refresh", "link")
_URL_SECRETS = re.compile(r"(?<=//)[^/?#]*@|[?#][^>]*")
# Values in JSON, between XML tags, and in a form, query or cookie.
_VALUES = re.compile(r'"((?:[^"\\]|\\.)*+)"?(\s*+:)?|>([^<>]++)<|=([^&;\s"]++)|:\s*+(\d++)')
_MASK = "\0"
_MASKED = re.compile(f"{_MASK}+")


def shown_header(name: str, value: str) -> str:
    """A response header's value without the secrets that the target itself may have put there."""
    if name == "set-cookie":
        pair, semicolon, attributes = value.partition(";")
        return f"{pair[: pair.find('=') + 1]}{HIDDEN}{semicolon}{attributes}"
    if name in _URL_HEADERS:
        return _URL_SECRETS.sub("", value)
    return HIDDEN if _SECRET_HEADERS.search(name) else value


class Redactor:
    """Hides a monitor's secrets, as they are or as URLs, JSON and HTML would spell them."""

    def __init__(self, request: HttpRequest, others: Sequence[str] = ()) -> None:
        spelt = {spelling for secret in set(secrets_of(request, others)) for spelling in spellings(secret)}
        self._secrets = sorted(spelt, key=len, reverse=True)
        self._longest = len(self._secrets[0]) if spelt else 0

    def text(self, text: str, limit: int) -> str:
        """One printable line."""
        # Masking keeps the length, so a secret that straddles the limit is found before it is cut.
        window = text[: limit + self._longest].replace(_MASK, " ")
        for secret in self._secrets:
            if secret in window:
                window = window.replace(secret, _MASK * len(secret))
        shown = _MASKED.sub(HIDDEN, window[:limit]) + ("…" if len(text) > limit else "")
        return printable(shown.encode(errors="replace").decode(), limit)

    async def body(self, body: bytes, codec: str | None, *, cut: bool) -> bytes:
        """The end of a body that was `cut` may be the start of a secret, so it goes."""
        charsets = {"utf_8", codec or "cp1252"}
        secrets = {
            secret.encode(charset, errors="replace") for secret in self._secrets for charset in charsets
        }
        scanned = 0
        for secret in sorted(secrets, key=len, reverse=True):
            body = body.replace(secret, HIDDEN.encode()[: len(secret)])
            if (scanned := scanned + len(body)) > _YIELD_AFTER_BYTES:
                scanned = 0
                await asyncio.sleep(0)
        return body[: -max(map(len, secrets))] if cut and secrets else body


def secrets_of(request: HttpRequest, others: Sequence[str] = ()) -> Iterator[str]:
    wholes, compounds = [*others], [monitor_url(request.url).query[1:], *others]
    if auth := request.auth:
        given = (auth.username, auth.password, auth.bearer, auth.client_secret)
        wholes += [part.get_secret_value() for part in given if part]
        wholes.append((auth.header or "").partition(" ")[2].rstrip("="))
    for name, value in (request.headers or {}).items():
        if not _PUBLIC_HEADERS.fullmatch(name.lower()):
            text = value.get_secret_value()
            wholes.append(text)
            compounds += [text, text.rpartition(" ")[2]]  # The token after a scheme's name.
    if request.body:
        compounds.append(request.body.get_secret_value().strip())
    yield from (whole for whole in wholes if len(whole) >= _MIN_SECRET_CHARS)
    parts = (part for compound in compounds for part in _parts(compound) if len(part) >= _MIN_PART_CHARS)
    yield from islice(parts, _MAX_PARTS)


def _parts(compound: str) -> Iterator[str]:
    yield compound
    for match in _VALUES.finditer(compound):
        quoted, is_key, tagged, assigned, number = match.groups()
        if quoted and not is_key:
            yield from {quoted, _unescaped(quoted)}
        elif tagged:
            yield from {tagged.strip(), html.unescape(tagged.strip())}
        elif assigned:
            yield from {assigned, unquote_plus(assigned)}
        elif number:
            yield number


def _unescaped(quoted: str) -> str:
    try:
        return str(json.loads(f'"{quoted}"')).encode(errors="replace").decode()
    except ValueError:
        return quoted


def spellings(secret: str) -> set[str]:
    in_json, in_html = json.dumps(secret)[1:-1], html.escape(secret)
    return {
        secret,
        repr(secret)[1:-1],  # As a finding quotes a keyword.
        quote(secret),
        quote(secret, safe=""),
        quote_plus(secret),
        in_json,
        in_json.replace("/", "\\/"),
        json.dumps(secret, ensure_ascii=False)[1:-1],
        in_html,
        in_html.replace("&#x27;", "&#39;"),
    }
