"""A GET to a third party: each hop through the guard, pinned to its address, and read up to a cap."""

import asyncio
import dataclasses

import httpx

from farwatch.checks.contexts import context_for
from farwatch.checks.failure import Failure, Unobserved
from farwatch.checks.model import MAX_TIMEOUT_S
from farwatch.checks.pinned import PinnedReply, pinned_request
from farwatch.checks.session import CheckSession
from farwatch.fields.urls import Url, parse_url

_MAX_REDIRECTS = 5


def unavailable(error: str, url: str, reason: str) -> Unobserved:
    return Unobserved(error, f"could not ask {parse_url(url).origin}: {reason}")


async def download(
    url: str, session: CheckSession, *, error: str, max_bytes: int, accept: str = "*/*"
) -> PinnedReply:
    """Any failure is `Unobserved`, with the code `error`: it says nothing about a monitor's target."""
    try:
        hop = parse_url(url)
    except ValueError as problem:
        raise Unobserved(error, str(problem)) from None
    # The request may outlive the check that began it, and so its batch's resolver.
    session = dataclasses.replace(session, resolver=session.lookups.shared_resolver(), known={})
    deadline = session.now() + MAX_TIMEOUT_S
    try:
        async with asyncio.timeout_at(deadline):
            for _ in range(_MAX_REDIRECTS + 1):
                reply = await _get(hop, session, deadline, accept, max_bytes)
                if len(reply.body) > max_bytes:
                    raise ValueError(f"its reply is over {max_bytes // 1024} KB")
                if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                    return reply
                hop = hop.follow(reply.headers["location"])
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as problem:
        raise unavailable(error, url, str(problem) or type(problem).__name__) from None
    except Failure as failure:
        if failure.error == "no_trust_store":
            raise
        raise unavailable(error, url, failure.detail) from None
    finally:
        session.resolver.close()
    raise unavailable(error, url, f"it redirects more than {_MAX_REDIRECTS} times")


async def _get(url: Url, session: CheckSession, deadline: float, accept: str, max_bytes: int) -> PinnedReply:
    if not (context := await context_for(url, session.settings.ca_file)):
        raise Unobserved("no_trust_store", f"this location has no trust store to verify {url.origin} with")
    addresses = await session.locate(url.host, deadline)
    headers, proxy = {"Accept": accept}, session.proxy_for(addresses)
    return await pinned_request(
        "GET", url, addresses, context, headers=headers, max_bytes=max_bytes, proxy=proxy
    )
