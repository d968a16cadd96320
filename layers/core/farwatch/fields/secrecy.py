"""What may be shown of a spec, and how one that was sent back with its secrets hidden is made whole."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from farwatch.fields.base import HIDDEN, REVEAL, Model
from farwatch.fields.problems import FieldProblem, InvalidFields
from farwatch.fields.urls import as_http, normalise_host, normalise_url, parse_url

Path = tuple[str | int, ...]

_QUERY_PART = re.compile(r"(?<=[?&])(?:([^&=]*)=)?([^&]+)")
_MAX_SHOWN_CHARS = 300


class FieldChange(Struct):
    """Holds no secret. One that changed is hidden on both sides."""

    field: str
    before: Any
    after: Any


def fields_of(spec: Model, *, reveal: bool = False, defaults: bool = False) -> dict[str, Any]:
    fields = spec.model_dump(
        mode="json", by_alias=True, exclude_defaults=not defaults, context=REVEAL if reveal else None
    )
    kind = getattr(spec, "type", None)
    return {"name": fields["name"], "type": kind, **fields} if kind else fields


def public_fields(spec: Model, *, defaults: bool = False) -> dict[str, Any]:
    """With the values of a URL's query hidden too."""
    return _with_query_hidden(fields_of(spec, defaults=defaults))


def _with_query_hidden(fields: dict[str, Any]) -> dict[str, Any]:
    if isinstance(fields.get("url"), str):
        fields["url"] = replace_query_values(fields["url"], lambda _name, _value: HIDDEN)
    return fields


def replace_query_values(url: str, replacement: Callable[[str, str], str]) -> str:
    """`replacement` gets each name and value. A part with no `=` is a value with no name."""

    def replaced(part: re.Match[str]) -> str:
        if part[1] is None and part[2].endswith("=") and part[2].count("=") == 1:
            return part[0]
        return ("" if part[1] is None else f"{part[1]}=") + replacement(part[1] or "", part[2])

    start, mark, query = url.partition("?")
    return start + _QUERY_PART.sub(replaced, mark + query)


def field_changes(before: Model, after: Model) -> list[FieldChange]:
    was, now = vars(before), vars(after)
    if not (names := {name for name in was | now if was.get(name) != now.get(name)}):
        return []

    def leaves(spec: Model, context: object) -> dict[str, Any]:
        fields = spec.model_dump(mode="json", by_alias=True, include=names, context=context)
        return dict(_leaves(fields if context else _with_query_hidden(fields)))

    old, new, shown_old, shown_new = (leaves(spec, way) for way in (REVEAL, None) for spec in (before, after))
    # Compared as text, because 1 equals true in Python.
    return [
        FieldChange(name, _shortened(shown_old.get(name)), _shortened(shown_new.get(name)))
        for name in old | new
        if repr(old.get(name)) != repr(new.get(name))
    ]


def _leaves(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _shortened(value: object) -> object:
    return value if len(text := str(value)) <= _MAX_SHOWN_CHARS else text[:_MAX_SHOWN_CHARS] + "…"


def hidden_paths(fields: Mapping[str, Any], path: Path = ()) -> Iterator[Path]:
    for name, value in fields.items():
        if value == HIDDEN:
            yield (*path, name)
        elif isinstance(value, dict) and len(path) < 2:
            yield from hidden_paths(value, (*path, name))


def with_stored_secrets(fields: Mapping[str, Any], before: Model | None) -> dict[str, Any]:
    """A monitor's fields, with the stored value wherever `HIDDEN` was sent. Raises `InvalidFields`.

    Whoever may edit a monitor may not read its secrets, so they must not be able to have them sent elsewhere.
    """
    stored = fields_of(before, reveal=True) if before else {}
    secret = {_folded(path): path for path in hidden_paths(fields_of(before))} if before else {}
    moved = bool(before) and not _same_destination(stored, fields, secret_url=("url",) in secret.values())
    whole = {name: dict(value) if isinstance(value, dict) else value for name, value in fields.items()}
    cause = "the target changed, so give this secret again" if moved else "no value is stored for it"
    problems = []
    for path in hidden_paths(fields):
        known = secret.get(_folded(path))
        if known and not moved:
            _parent(whole, path)[path[-1]] = _parent(stored, known)[known[-1]]
        elif known or not before or _parent(stored, path).get(path[-1]) != HIDDEN:
            problems.append(FieldProblem(path, cause))
    if isinstance(url := whole.get("url"), str) and HIDDEN in url:
        whole["url"] = _with_stored_query(url, "" if moved else stored.get("url", ""))
        if HIDDEN in whole["url"]:
            problems.append(FieldProblem(("url",), cause))
    if problems:
        raise InvalidFields(problems)
    return whole


def _folded(path: Path) -> str:
    """Header names have no case."""
    return repr(path).lower()


def _parent(fields: Any, path: Path) -> Any:
    for part in path[:-1]:
        fields = fields.get(part) or {}
    return fields


def _with_stored_query(url: str, stored_url: str) -> str:
    stored: dict[str, list[str]] = {}
    for name, value in _QUERY_PART.findall("?" + stored_url.partition("?")[2]):
        stored.setdefault(name, []).append(value)

    def value_of(name: str, value: str) -> str:
        old = stored[name].pop(0) if stored.get(name) else value
        return old if value == HIDDEN else value

    return replace_query_values(url, value_of)


def _same_destination(old: Mapping[str, Any], new: Mapping[str, Any], *, secret_url: bool) -> bool:
    """The same host and port, or the same host moving from plain http to https."""
    if secret_url:
        # A database's URL holds the host as well as the password, so the two cannot be parted.
        same = (new.get("url"), new.get("type")) == (HIDDEN, old.get("type"))
        return same and new.get("verify_tls", True) in (True, old.get("verify_tls", True))
    if old.get("tls") and (new.get("tls") is not True or new.get("server_name") != old.get("server_name")):
        return False
    token_urls = [
        auth.get("token_url") if isinstance(auth := it.get("auth"), dict) else None for it in (old, new)
    ]
    if all(token_urls) and token_urls[0] != token_urls[1]:
        return False
    try:
        if "url" not in old:
            here = (normalise_host(str(new.get("host", ""))), str(new.get("port")).strip())
            return here == (old.get("host"), str(old.get("port")))
        was, now = parse_url(as_http(old["url"])), parse_url(normalise_url(as_http(str(new.get("url", "")))))
    except ValueError:
        return False
    upgraded = (was.scheme, was.port, now.scheme, now.port) == ("http", 80, "https", 443)
    return was.origin == now.origin or (was.host == now.host and upgraded)
