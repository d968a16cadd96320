"""Taking values out of a step's response."""

import html
import json
import re
from typing import Any, NamedTuple

from farwatch.checks.failure import Failure, Unobserved
from farwatch.checks.flow.model import Extraction
from farwatch.checks.http.charsets import as_utf8, is_markup, json_as_text
from farwatch.checks.http.response import JSON_BYTES, Response
from farwatch.checks.http.worker import Unproven, first_match

MAX_VALUE_CHARS = 8192
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_REFERENCE = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|amp|lt|gt|quot|apos);")


class Value(NamedTuple):
    text: str
    as_json: str
    """For a place where JSON has a whole value: a number stays a number."""


async def extract(name: str, source: Extraction, response: Response) -> Value:
    """Raises `Failure`, whose detail holds nothing from the response."""
    if response.unread:
        raise Unobserved("unreadable_response", f"the response was too irregular to extract {name} from")
    if source.header:
        sought, found = f"header {source.header}", _from_header(source.header, response)
    else:
        sought = source.json or f"a match of /{source.regex}/"
        try:
            found = await _from_body(source, response)
        except Unproven as limit:
            # The steps that need the value cannot run, so nothing is known about them.
            raise Unobserved(limit.error, f"cannot extract {name}: {limit.detail}") from None
    if found is None or found == "":
        problem = "is missing or empty"
    elif isinstance(found, dict | list):
        problem = "is a list or an object"
    elif len((value := _value_of(found, typed=bool(source.json))).text) > MAX_VALUE_CHARS:
        problem = f"is over {MAX_VALUE_CHARS} characters long"
    else:
        return value
    raise Failure("extract_failed", f"cannot extract {name}: {sought} {problem}")


def _from_header(name: str, response: Response) -> str | None:
    return next(iter(response.header_values(name.lower().encode())), None)


async def _from_body(source: Extraction, response: Response) -> Any:
    body, kind, found = response.body(JSON_BYTES), response.content_type, None
    if source.json:
        from farwatch.checks.http.json_body import first_value

        found = await first_value(source.json, json_as_text(body, kind))
    elif source.regex and (match := await first_match(source.regex, as_utf8(body, kind))):
        found = match.decode(errors="replace")
        if is_markup(kind):
            # A browser sends the value of a form's field with its character references decoded.
            found = _REFERENCE.sub(lambda reference: html.unescape(reference[0]), found)
    if found is None and response.crowded_out:
        raise Unobserved("overloaded", "this location was reading too many large documents at once")
    if found is None and response.size > len(body):
        raise Unproven("body_too_large", f"the body is over {JSON_BYTES // 2**20} MB")
    return found


def _value_of(found: object, *, typed: bool) -> Value:
    if not isinstance(found, str):
        return Value(json.dumps(found), json.dumps(found))
    text = found.encode(errors="replace").decode()  # Half of a surrogate pair could not be sent.
    return Value(text, text if not typed and _JSON_NUMBER.fullmatch(text) else json.dumps(text))
