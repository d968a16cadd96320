"""What one hop of a check sends."""

import contextlib
import json
import re
from functools import lru_cache
from typing import NamedTuple

import pycurl

from farwatch.model.credentials import ClientCertificate
from farwatch.model.endpoints import is_address
from farwatch.model.http import FORM, HttpMonitor
from farwatch.model.urls import Url, parse_url

_FOR_ANY_ORIGIN = ("user-agent", "accept", "accept-language", "accept-encoding", "content-type")
_ABOUT_THE_BODY = ("content-type", "content-encoding", "content-language", "content-location")
_DECODABLE = re.compile(r"\s*(?:gzip|deflate|br|identity)\s*(?:;|$)", re.IGNORECASE)
_FORM_TEXT = re.compile(r"[^\s=&]+=[^\s&]*(?:&[^\s&]*)*")

monitor_url = lru_cache(maxsize=32768)(parse_url)


class Request(NamedTuple):
    method: str
    url: Url
    """Its host is the name for TLS. Where the connection goes is pinned apart from it."""
    headers: dict[str, tuple[str, str]]
    """Name and value, by the name in lower case."""
    body: bytes | None
    certificate: ClientCertificate | None
    verify_tls: bool


def is_plain(monitor: HttpMonitor) -> bool:
    """Whether a libcurl handle needs nothing but the URL to run it."""
    return (
        monitor.method == "GET"
        and monitor.verify_tls
        and not (monitor.headers or monitor.body or monitor.auth or monitor.client_certificate)
    )


def may_repeat(monitor: HttpMonitor, method: str) -> bool:
    """Whether a request that the server has seen may be sent again within one check."""
    keyed = any(name.lower() == "idempotency-key" for name in monitor.headers or ())
    return keyed or method not in ("POST", "PATCH")


def build_request(monitor: HttpMonitor, url: Url, method: str) -> Request:
    """`method` differs from the monitor's once a redirect has turned the request into a GET."""
    own_origin = shares_credentials(monitor_url(monitor.url), url)
    sends_body = own_origin and method == monitor.method
    body = monitor.body.get_secret_value() if monitor.body and sends_body else None
    headers = {
        key: (name, value.get_secret_value())
        for name, value in (monitor.headers or {}).items()
        if ((key := name.lower()) in _FOR_ANY_ORIGIN or own_origin)
        and (sends_body or key not in _ABOUT_THE_BODY)
    }
    if offer := headers.get("accept-encoding"):
        # A header copied from a browser offers codings that libcurl cannot undo.
        known = ",".join(filter(_DECODABLE.match, offer[1].split(","))).strip()
        headers["accept-encoding"] = (offer[0], known or "identity")
    if monitor.auth and own_origin:
        headers["authorization"] = ("Authorization", monitor.auth.header)
    if body and "content-type" not in headers:
        headers["content-type"] = ("Content-Type", _media_type(body))
    if "host" in headers and is_address(url.host):
        # One server of a named site: it must be asked for, and prove, that name.
        with contextlib.suppress(ValueError):
            url = url._replace(host=parse_url(f"http://{headers['host'][1]}").host)
    content = (body or "").encode() if body or method in ("POST", "PUT", "PATCH") else None
    certificate = monitor.client_certificate if own_origin else None
    return Request(method, url, headers, content, certificate, monitor.verify_tls)


def set_tls(handle: pycurl.Curl, request: Request) -> None:
    handle.setopt(pycurl.SSL_VERIFYPEER, int(request.verify_tls))
    handle.setopt(pycurl.SSL_VERIFYHOST, 2 * request.verify_tls)
    if request.certificate:
        handle.setopt(pycurl.SSLCERT_BLOB, request.certificate.certificate.get_secret_value().encode())
        handle.setopt(pycurl.SSLKEY_BLOB, request.certificate.key.get_secret_value().encode())
    else:
        handle.unsetopt(pycurl.SSLCERT_BLOB)
        handle.unsetopt(pycurl.SSLKEY_BLOB)


def set_request(handle: pycurl.Curl, request: Request) -> None:
    """Leaves nothing of the hop before, except its cookies."""
    set_tls(handle, request)
    handle.setopt(pycurl.HTTPGET, 1)
    handle.setopt(pycurl.CUSTOMREQUEST, request.method)
    if request.method == "HEAD":
        handle.setopt(pycurl.NOBODY, 1)
    elif request.body is not None:
        handle.setopt(pycurl.POSTFIELDS, request.body)
    # To libcurl, `Name:` removes a header of its own and `Name;` sends an empty one.
    lines = {"expect": "Expect:", "content-type": "Content-Type:"}
    for key, (name, value) in request.headers.items():
        lines[key] = f"{name}: {value}" if value else f"{name};"
    handle.unsetopt(pycurl.COOKIE)
    if "cookie" in lines and (jar := cookies_for(handle, request)):
        # As a header of its own it would go out as a second `Cookie` line, which few servers read.
        del lines["cookie"]
        if own := own_cookies(request, jar):
            handle.setopt(pycurl.COOKIE, "; ".join(own).encode())
    handle.setopt(pycurl.HTTPHEADER, [line.encode() for line in lines.values()])


def cookies_for(handle: pycurl.Curl, request: Request) -> dict[str, str]:
    """Those that earlier hops set, and that belong with this request."""
    url, found = request.url, {}
    host = cookie_host(request)
    for line in handle.getinfo_raw(pycurl.INFO_COOKIELIST):
        domain, subdomains, path, secure, _, name, value = line.decode("latin-1").split("\t", 6)
        domain = domain.removeprefix("#HttpOnly_").lstrip(".").lower()
        in_domain = host == domain or (subdomains == "TRUE" and host.endswith(f".{domain}"))
        if in_domain and url.path.startswith(path) and (secure != "TRUE" or url.scheme == "https"):
            found[name] = value
    return found


def cookie_host(request: Request) -> str:
    """libcurl files cookies under the name in `Host`."""
    host = request.headers.get("host")
    return re.sub(r":\d+$", "", host[1].lower()).strip("[]") if host else request.url.host


def own_cookies(request: Request, jar: dict[str, str]) -> list[str]:
    """The monitor's `name=value` pairs that the site has not replaced."""
    pairs = map(str.strip, request.headers.get("cookie", ("", ""))[1].split(";"))
    return [pair for pair in pairs if pair and pair.partition("=")[0] not in jar]


def shares_credentials(first: Url, url: Url) -> bool:
    """The same origin, or its upgrade from http to https."""
    upgraded = (first.scheme, first.port, url.scheme, url.port) == ("http", 80, "https", 443)
    return url.host == first.host and (upgraded or (url.scheme, url.port) == (first.scheme, first.port))


def _media_type(body: str) -> str:
    text = body.strip()
    if text.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            json.loads(text)
            return "application/json"
    if text.startswith("<"):
        return "application/xml"
    return FORM if _FORM_TEXT.fullmatch(text) else "text/plain; charset=utf-8"
