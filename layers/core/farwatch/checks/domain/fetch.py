"""A GET to an RDAP server: each hop through the guard, pinned to its address, and read up to a cap."""

import asyncio
import dataclasses

import httpx

from farwatch.checks.contexts import verifying_context
from farwatch.checks.failure import Failure, Unobserved
from farwatch.checks.pinned import Reply, pinned_request
from farwatch.checks.session import Session
from farwatch.model.monitor import MAX_TIMEOUT_S
from farwatch.model.urls import parse_url

MAX_BODY_BYTES = 1024 * 1024
_MAX_REDIRECTS = 5
_HEADERS = {"Accept": "application/rdap+json, application/json"}


def unavailable(url: str, reason: str) -> Unobserved:
    return Unobserved("rdap_unavailable", f"could not ask {parse_url(url).origin}: {reason}")


async def fetch(url: str, session: Session) -> Reply:
    """Any failure is `Unobserved`: a registry's trouble says nothing about a domain."""
    context = await verifying_context(session.settings.ca_file, check_hostname=True)
    if not context:
        raise Unobserved("no_trust_store", "this location has no trust store to verify the registry with")
    # The request may outlive the batch that began it, and so that batch's resolver.
    session = dataclasses.replace(session, resolver=session.lookups.shared_resolver())
    deadline = session.now() + MAX_TIMEOUT_S
    hop = parse_url(url)
    try:
        async with asyncio.timeout_at(deadline):
            for _ in range(_MAX_REDIRECTS + 1):
                addresses = await session.locate(hop.host, deadline)
                reply = await pinned_request(
                    "GET", hop, addresses, context, headers=_HEADERS, max_bytes=MAX_BODY_BYTES
                )
                if len(reply.body) > MAX_BODY_BYTES:
                    raise ValueError(f"its reply is over {MAX_BODY_BYTES // 1024} KB")
                if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                    return reply
                hop = hop.follow(reply.headers["location"])
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        raise unavailable(url, str(error) or type(error).__name__) from None
    except Failure as failure:
        raise unavailable(url, failure.detail) from None
    finally:
        session.resolver.close()
    raise unavailable(url, f"it redirects more than {_MAX_REDIRECTS} times")
