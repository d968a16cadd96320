"""Putting extracted values into a step, each escaped for its place."""

import html
import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from pydantic import SecretStr

from farwatch.checks.failure import Failure
from farwatch.checks.flow.extract import Value
from farwatch.checks.flow.model import PLACEHOLDER, FlowRequest
from farwatch.checks.http.model import FORM, MAX_BODY_CHARS, MAX_HEADER_CHARS, HttpExpect
from farwatch.checks.http.request import media_type
from farwatch.fields.base import one_line
from farwatch.fields.urls import MAX_URL_CHARS, parse_url

Values = Mapping[str, Value]

_JSON_PART = re.compile(rf'{PLACEHOLDER.pattern}|"(?:[^"\\]|\\.)*+"?')
"""A placeholder outside any string, or else a string."""


def filled(request: FlowRequest, values: Values) -> FlowRequest:
    """Raises `Failure` if a value cannot go where it is wanted."""
    if not values:
        return request
    changes: dict[str, Any] = {"url": _url(request.url, values), "expect": _expect(request.expect, values)}
    headers = changes["headers"] = {
        name: _header(name, value, values) for name, value in (request.headers or {}).items()
    }
    if request.body and PLACEHOLDER.search(body := request.body.get_secret_value()):
        if not (declared := next((name for name in headers if name.lower() == "content-type"), None)):
            # The type follows from what was written, so that no value can change it.
            declared = "Content-Type"
            headers[declared] = SecretStr(_written_type(body))
        changes["body"] = SecretStr(_body(body, headers[declared].get_secret_value().lower(), values))
    if auth := request.auth:
        given = {"username": auth.username, "password": auth.password, "bearer": auth.bearer}
        changes["auth"] = auth.model_copy(
            update={field: _header(field, text, values) for field, text in given.items() if text}
        )
    return request.model_copy(update=changes)


def _replaced(text: str, values: Values, escape: Callable[[str], str], limit: int, place: str) -> str:
    """A name that has no value stays as it is written. Only `expect` can have one."""
    room = limit - len(text)

    def replacement(match: re.Match[str]) -> str:
        nonlocal room
        try:
            new = escape(values[match[1]].text) if match[1] in values else match[0]
        except ValueError:
            raise _unusable(f"{match[1]} has a character that {place} cannot hold") from None
        if (room := room - len(new) + len(match[0])) < 0:
            raise _unusable(f"with {match[1]}, {place} is over {limit} characters long")
        return new

    return PLACEHOLDER.sub(replacement, text)


def _unusable(reason: str) -> Failure:
    return Failure("unusable_value", reason)


def _url(written: str, values: Values) -> str:
    url = _replaced(written, values, lambda text: quote(text, safe=""), MAX_URL_CHARS, "the URL")
    if parse_url(url).text != url:
        # No escape keeps a server from reading `..` as the folder above.
        raise _unusable("an extracted value is . or .., which would change the URL's path")
    return url


def _header(name: str, written: SecretStr, values: Values) -> SecretStr:
    """A header has no way to escape a character, so a value that would break out of its place is refused."""
    separator = {"cookie": ";", "username": ":"}.get(name.lower())

    def checked(text: str) -> str:
        if separator and separator in text:
            raise ValueError
        return one_line(text)

    return SecretStr(_replaced(written.get_secret_value(), values, checked, MAX_HEADER_CHARS, name))


def _written_type(body: str) -> str:
    # Text such as `{"id": {{id}}}` is JSON only once something stands in the place of its value.
    return media_type(PLACEHOLDER.sub("0", body))


def _body(written: str, kind: str, values: Values) -> str:
    if "json" in kind:
        return _json(written, values)
    escape: Callable[[str], str] = quote_plus if FORM in kind else html.escape if "xml" in kind else str
    return _replaced(written, values, escape, MAX_BODY_CHARS, "the body")


def _in_string(text: str) -> str:
    return json.dumps(text)[1:-1]


def _json(written: str, values: Values) -> str:
    _replaced(written, values, _in_string, MAX_BODY_CHARS, "the body")  # Checks the length of the whole.
    return _JSON_PART.sub(
        lambda part: (
            values[part[1]].as_json
            if part[1]
            else _replaced(part[0], values, _in_string, MAX_BODY_CHARS, "the body")
        ),
        written,
    )


def _expect(expect: HttpExpect, values: Values) -> HttpExpect:
    def keyword(text: str | None) -> str | None:
        return text and _replaced(text, values, str, MAX_HEADER_CHARS, "the expected text")

    def operand(text: str | None) -> str | None:
        """It is JSON. A string that is only a placeholder takes the type of its value."""
        whole = text and PLACEHOLDER.fullmatch(text.strip('"'))
        return values[whole[1]].as_json if whole and whole[1] in values else text and _json(text, values)

    assertions = tuple(
        each.model_copy(update={"equals": operand(each.equals), "not_equals": operand(each.not_equals)})
        for each in expect.json
    )
    keywords = {"contains": keyword(expect.contains), "not_contains": keyword(expect.not_contains)}
    return expect.model_copy(update={**keywords, "json": assertions})
