"""One httpx request, sent to addresses that the guard has vetted and to no other."""

import contextlib
import ssl
from collections.abc import Mapping
from importlib import import_module
from typing import NamedTuple

import httpx

from farwatch.checks import USER_AGENT
from farwatch.checks.dialling import lanes
from farwatch.fields.urls import Url

_FIRST_CONNECT_S = 2.0

# httpx would import these during its first request, on the event loop.
for _module in ("httpcore", "anyio._backends._asyncio", "anyio.streams.tls"):
    import_module(_module)


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes
    """Longer than `max_bytes` only if it was cut short."""


async def pinned_request(
    method: str,
    url: Url,
    addresses: tuple[str, ...],
    context: ssl.SSLContext,
    *,
    headers: Mapping[str, str],
    body: bytes | None = None,
    max_bytes: int,
) -> Reply:
    """The caller enforces the deadline. The URL's credentials are not sent."""
    sent = httpx.Headers({"User-Agent": USER_AGENT}, encoding="utf-8")
    sent.update(httpx.Headers(headers, encoding="utf-8"))
    sent.update({"Host": url.origin.partition("://")[2], "Accept-Encoding": "identity"})

    async def ask(address: str, connect_s: float | None) -> Reply:
        request = httpx.Request(
            method,
            url._replace(host=address, userinfo="").text,
            headers=sent,
            content=body,
            extensions={"sni_hostname": url.host.removesuffix("."), "timeout": {"connect": connect_s}},
        )
        # A bare transport, unlike a client, reads no proxy variable, follows no redirect and logs no URL.
        async with httpx.AsyncHTTPTransport(verify=context, trust_env=False) as transport:
            response = await transport.handle_async_request(request)
            content = bytearray()
            async for chunk in response.aiter_raw():
                content += chunk
                if len(content) > max_bytes:
                    break
            return Reply(response.status_code, response.headers, bytes(content))

    *first, last = (lane[0] for lane in lanes(addresses))
    if first:
        with contextlib.suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await ask(first[0], _FIRST_CONNECT_S)
    return await ask(last, None)
