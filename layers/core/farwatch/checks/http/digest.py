"""Answering a Digest challenge (RFC 7616). Imported when one is met."""

import httpx

from farwatch.checks.http.head import Head
from farwatch.checks.http.request import Hop


def digest_authorization(hop: Hop, response: Head) -> str | None:
    """The value of `Authorization` for the first challenge that can be answered."""
    assert hop.request.auth
    for challenge in response.header_values(b"www-authenticate"):
        if challenge.lower().startswith("digest ") and challenge.isprintable():
            try:
                request = httpx.Request(hop.method, f"http://origin{hop.url.path}{hop.url.query}")
                flow = httpx.DigestAuth(*hop.request.auth.pair).auth_flow(request)
                refusal = httpx.Response(
                    401, headers={b"www-authenticate": challenge.encode()}, request=next(flow)
                )
                return flow.send(refusal).headers["authorization"]
            except (httpx.ProtocolError, httpx.InvalidURL, LookupError, NotImplementedError, ValueError):
                continue
    return None
