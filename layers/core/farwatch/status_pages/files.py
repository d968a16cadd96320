"""Where a page's files are, and the headers with which CloudFront and the local server both send them."""

import re
from pathlib import PurePosixPath

from farwatch.status_pages.model import SLUG

PREFIX = "status/"
CACHE_S = 5
CACHE_CONTROL = f"public, max-age={CACHE_S}"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {"Access-Control-Allow-Origin": "*"}
"""Everything here is public, and other sites read the JSON."""
SHARED = CONFIRMED_JSON, CONFIRMED_CSS = "confirmed.json", "confirmed.css"
"""Stored once, and served in every page's folder: a custom domain's proxy may pass on nothing else."""

_CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json",
    ".atom": "application/atom+xml; charset=utf-8",
    ".svg": "image/svg+xml",
    ".png": "image/png",
}
_PATH = re.compile(rf"({SLUG})(?:/((?:badges/)?[a-z0-9_-]{{1,100}}\.[a-z]{{2,4}})?)?")


def folder(slug: str) -> str:
    return f"{PREFIX}{slug}/"


def key_at(path: str) -> str | None:
    """The blob for what follows /status/ in a URL, or None if no page could have such a file."""
    found = _PATH.fullmatch(path)
    if not found:
        return None
    return PREFIX + found[2] if found[2] in SHARED else folder(found[1]) + (found[2] or "index.html")


def content_type(name: str) -> str:
    return _CONTENT_TYPES[PurePosixPath(name).suffix]
