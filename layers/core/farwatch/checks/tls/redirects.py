"""The other HTTPS hosts that a visitor to a monitor's URL passes through."""

import contextlib

from farwatch.checks.failure import Failure
from farwatch.checks.http.model import HttpMonitor
from farwatch.checks.http.visit import Visit
from farwatch.checks.session import CheckSession
from farwatch.fields.urls import parse_url

MAX_HOSTS = 4


async def redirect_hosts(site: HttpMonitor, session: CheckSession, deadline: float) -> list[tuple[str, int]]:
    """Makes the monitor's own request, unless one more of it could change something at the target."""
    if not site.follow_redirects or site.method not in ("GET", "HEAD"):
        return []
    # A visit that fails, perhaps on a certificate, has still noted where it was going.
    with contextlib.closing(Visit(session, deadline)) as visit, contextlib.suppress(Failure):
        await visit.fetch(site)
    own = parse_url(site.url)
    hosts = dict.fromkeys(
        (url.host, url.port) for url in map(parse_url, visit.redirects) if url.scheme == "https"
    )
    return [host for host in hosts if host != (own.host, own.port)][:MAX_HOSTS]
