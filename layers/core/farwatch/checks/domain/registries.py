"""Asking registries about domains, as seldom and as gently as will do."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, field

from farwatch.checks.domain.documents import read_bootstrap, read_domain, server_for
from farwatch.checks.download import download, unavailable
from farwatch.checks.failure import Unobserved
from farwatch.checks.pinned import PinnedReply
from farwatch.checks.session import CheckSession
from farwatch.checks.sharing import SharedLookups
from farwatch.fields.urls import parse_url
from farwatch.results.facts import DomainFacts

BOOTSTRAP_KEPT_S = 24 * 3600
ANSWER_KEPT_S = 4 * 3600
BAD_NEWS_KEPT_S = 300
REQUESTS_AT_ONCE = 4
MAX_BODY_BYTES = 1024 * 1024
UNLISTED = dict.fromkeys(("ac", "io", "me", "sh"), "https://rdap.identitydigital.services/rdap/")
"""These registries have RDAP, but have not told IANA. An entry in the bootstrap file comes first."""
_PAUSE_S = range(60, 3601)
_UNAVAILABLE = "rdap_unavailable"


@dataclass
class _Registry:
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(REQUESTS_AT_ONCE))
    paused_until: float = 0


def _now() -> float:
    """The wall clock, which runs on while a function is frozen."""
    return time.time()


def _keep_s(facts: DomainFacts) -> float:
    """Never far past the expiry, so that a renewal is not reported as a lapse."""
    if not facts.registered:
        return BAD_NEWS_KEPT_S
    left_s = ANSWER_KEPT_S if facts.expires is None else facts.expires - _now()
    return min(ANSWER_KEPT_S, left_s) if left_s > 0 else BAD_NEWS_KEPT_S


class Registries:
    """For one event loop."""

    def __init__(self) -> None:
        self._bootstraps = SharedLookups[dict[str, str]](lambda _: BOOTSTRAP_KEPT_S, _now)
        self._domains = SharedLookups(_keep_s, _now)
        self._registries: defaultdict[str, _Registry] = defaultdict(_Registry)

    async def look_up(self, domain: str, session: CheckSession) -> DomainFacts:
        """Raises `Unobserved`. The caller sets the time limit."""
        return await self._domains.get(domain, lambda: self._ask(domain, session))

    async def _ask(self, domain: str, session: CheckSession) -> DomainFacts:
        bootstrap = session.settings.rdap_bootstrap
        server = server_for(
            domain, await self._bootstraps.get(bootstrap, lambda: _servers(bootstrap, session))
        )
        if not server:
            raise Unobserved(
                "rdap_unsupported", f"the registry of .{domain.partition('.')[2]} has no RDAP service"
            )
        reply = await self._in_turn(server, f"domain/{domain}", session)
        if reply.status == 404:
            return DomainFacts(domain, registered=False)
        try:
            return read_domain(domain, _body(server, reply))
        except ValueError as error:
            raise unavailable(_UNAVAILABLE, server, f"its reply cannot be read: {error}") from None

    async def _in_turn(self, server: str, path: str, session: CheckSession) -> PinnedReply:
        origin = parse_url(server).origin
        registry = self._registries[origin]
        async with registry.turns:
            if _now() >= registry.paused_until:
                reply = await _fetch(server + path, session)
                if reply.status != 429:
                    return reply
                registry.paused_until = _now() + _pause_s(reply.headers.get("retry-after", ""))
        raise Unobserved("rdap_rate_limited", f"{origin} is limiting requests from this location")


async def _servers(bootstrap: str, session: CheckSession) -> dict[str, str]:
    try:
        return UNLISTED | read_bootstrap(_body(bootstrap, await _fetch(bootstrap, session)))
    except ValueError as error:
        raise unavailable(
            _UNAVAILABLE, bootstrap, f"its list of registries cannot be read: {error}"
        ) from None


async def _fetch(url: str, session: CheckSession) -> PinnedReply:
    accept = "application/rdap+json, application/json"
    return await download(url, session, error=_UNAVAILABLE, max_bytes=MAX_BODY_BYTES, accept=accept)


def _body(url: str, reply: PinnedReply) -> bytes:
    if reply.status != 200:
        raise unavailable(_UNAVAILABLE, url, f"it answered with status {reply.status}")
    return reply.body


def _pause_s(retry_after: str) -> int:
    asked_s = int(retry_after[:9]) if retry_after.isdecimal() else 0
    return min(max(asked_s, _PAUSE_S[0]), _PAUSE_S[-1])
