"""One httpx request, sent to addresses that the guard has vetted and to no other."""

import asyncio
import contextlib
import ssl
from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

import httpx

from farwatch.checks import USER_AGENT
from farwatch.checks.dialling import lanes
from farwatch.checks.proxy import NoTunnel, open_tunnel, proxy_failed
from farwatch.fields.network import Proxy
from farwatch.fields.urls import Url

_FIRST_CONNECT_S = 2.0

# httpx would import these during its first request, on the event loop.
for _module in ("httpcore", "anyio._backends._asyncio", "anyio.streams.tls"):
    import_module(_module)


class PinnedReply(NamedTuple):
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
    proxy: Proxy | None,
) -> PinnedReply:
    """The caller enforces the deadline. The URL's credentials are not sent."""
    sent = httpx.Headers({"User-Agent": USER_AGENT}, encoding="utf-8")
    sent.update(httpx.Headers(headers, encoding="utf-8"))
    sent.update({"Host": url.origin.partition("://")[2], "Accept-Encoding": "identity"})

    async def ask(address: str, connect_s: float | None) -> PinnedReply:
        async def through_proxy(event: str, info: dict[str, Any]) -> None:
            """httpx's own tunnel would verify the certificate against the address, and not the name."""
            if proxy and event == "connection.connect_tcp.complete":
                stream = info["return_value"]
                try:
                    async with asyncio.timeout(connect_s):
                        await open_tunnel(stream.write, stream.read, proxy, address, url.port)
                except BaseException:
                    await stream.aclose()
                    raise
            elif event == "connection.connect_tcp.failed" and isinstance(info["exception"], Exception):
                raise proxy_failed("cannot be reached")

        host, port = (proxy.host, proxy.port) if proxy else (address, url.port)
        request = httpx.Request(
            method,
            url._replace(host=host, port=port, userinfo="").text,
            headers=sent,
            content=body,
            extensions={"sni_hostname": url.host.removesuffix("."), "timeout": {"connect": connect_s}}
            | ({"trace": through_proxy} if proxy else {}),
        )
        # A bare transport, unlike a client, reads no proxy variable, follows no redirect and logs no URL.
        async with httpx.AsyncHTTPTransport(verify=context, trust_env=False) as transport:
            response = await transport.handle_async_request(request)
            content = bytearray()
            async for chunk in response.aiter_raw():
                content += chunk
                if len(content) > max_bytes:
                    break
            return PinnedReply(response.status_code, response.headers, bytes(content))

    *first, last = (lane[0] for lane in lanes(addresses))
    if first:
        with contextlib.suppress(httpx.ConnectError, httpx.ConnectTimeout, NoTunnel, TimeoutError):
            return await ask(first[0], _FIRST_CONNECT_S)
    return await ask(last, None)
