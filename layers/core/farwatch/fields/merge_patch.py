"""JSON merge patch (RFC 7386)."""

from collections.abc import Mapping
from typing import Any


def merged(fields: object, patch: Mapping[str, Any]) -> dict[str, Any]:
    whole = dict(fields) if isinstance(fields, dict) else {}
    for name, value in patch.items():
        if value is None:
            whole.pop(name, None)
        else:
            whole[name] = merged(whole.get(name), value) if isinstance(value, dict) else value
    return whole
