"""Access tokens from OAuth 2.0's client credentials grant (RFC 6749, section 4.4). They stay in memory."""

import json
import re
import time
from hashlib import blake2s
from typing import Any
from urllib.parse import quote_plus, urlencode

from pydantic import SecretStr

from farwatch.checks.failure import Failure
from farwatch.checks.http.credentials import MAX_TOKEN_CHARS, Auth
from farwatch.checks.http.json_assertions import as_number
from farwatch.checks.http.model import FORM, HttpExpect, HttpRequest
from farwatch.checks.http.response import JSON_BYTES
from farwatch.checks.http.visit import Visit
from farwatch.fields.base import REVEAL
from farwatch.fields.urls import parse_url

_MAX_TOKENS = 2048
_DEFAULT_LIFE_S = 300
_MAX_LIFE_S = 24 * 3600
_MARGIN_S = 60
"""A token must outlast the longest check."""
_TOKEN = re.compile(rf"[!-~]{{1,{MAX_TOKEN_CHARS}}}")
_ERRORS = (
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
    "access_denied",
)
"""Nothing else of a refusal is shown, since it may repeat the secret."""
_tokens: dict[bytes, tuple[str, float]] = {}


def cached_token(request: HttpRequest) -> str | None:
    token, good_until = _tokens.get(_key(request), (None, 0.0))
    # A monotonic clock may stand still while Lambda is frozen.
    return token if time.time() < good_until else None


async def new_token(request: HttpRequest, visit: Visit) -> str:
    """Closes `visit`. Raises `Failure`."""
    asked, key = _token_request(request), _key(request)
    _tokens.pop(key, None)
    where = f"no token from {parse_url(asked.url).origin}"
    try:
        response = await visit.fetch(asked, keep_body=True)
        fields = _fields(response.body(JSON_BYTES))
    except Failure as failure:
        failure.detail = f"{where}: {failure.detail}"
        raise
    finally:
        visit.close()
    token = fields.get("access_token")
    if not asked.expect.accepts(response.status):
        error = f" ({fields['error']})" if fields.get("error") in _ERRORS else ""
        raise Failure("token_failed", f"{where}: got status {response.status}{error}")
    if not (isinstance(token, str) and _TOKEN.fullmatch(token)):
        raise Failure("token_failed", f"{where}: the answer has no usable access_token")
    life_s = min(max(as_number(fields.get("expires_in")) or _DEFAULT_LIFE_S, 0), _MAX_LIFE_S)
    if len(_tokens) >= _MAX_TOKENS:
        _tokens.pop(next(iter(_tokens)), None)
    _tokens[key] = (token, time.time() + life_s - _MARGIN_S)
    return token


def _key(request: HttpRequest) -> bytes:
    """It covers the secret, so only a monitor that could have got a token is given one."""
    fields = request.model_dump_json(include={"auth", "verify_tls"}, context=REVEAL)
    return blake2s(fields.encode()).digest()


def _token_request(request: HttpRequest) -> HttpRequest:
    auth = request.auth
    assert auth and auth.token_url and auth.client_id and auth.client_secret  # noqa: PT018
    client = {"client_id": auth.client_id, "client_secret": auth.client_secret.get_secret_value()}
    form = {"grant_type": "client_credentials", "scope": auth.scope, "audience": auth.audience}
    basic = None
    if auth.client_secret_in == "body":
        form |= client
    else:
        username, password = (SecretStr(quote_plus(part)) for part in client.values())
        basic = Auth.model_construct(username=username, password=password)
    return HttpRequest.model_construct(
        url=auth.token_url,
        method="POST",
        headers={"Content-Type": SecretStr(FORM), "Accept": SecretStr("application/json")},
        body=SecretStr(urlencode({name: value for name, value in form.items() if value})),
        auth=basic,
        follow_redirects=False,
        verify_tls=request.verify_tls,
        expect=HttpExpect.model_construct(),
    )


def _fields(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(body) if len(body) <= 8 * MAX_TOKEN_CHARS else None
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}
