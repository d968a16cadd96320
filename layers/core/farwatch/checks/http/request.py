"""What one hop of a check sends."""

import contextlib
import json
import re
from functools import lru_cache
from typing import NamedTuple

from farwatch.checks.curl_handle import Handle
from farwatch.checks.endpoints import is_address
from farwatch.checks.http.credentials import ClientCertificate
from farwatch.checks.http.model import FOR_ANY_ORIGIN, FORM, HttpRequest
from farwatch.checks.libcurl import CurlOpt
from farwatch.fields.urls import Url, parse_url

BROWSER_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_IDEMPOTENT = ("GET", "HEAD", "OPTIONS", "PUT", "DELETE", "TRACE", "QUERY", "PROPFIND", "REPORT", "SEARCH")
_ABOUT_THE_BODY = ("content-type", "content-encoding", "content-language", "content-location")
_DECODABLE = re.compile(r"\s*(?:gzip|deflate|br|zstd|identity)\s*(?:;|$)", re.IGNORECASE)
_FORM_TEXT = re.compile(r"[^\s=&]+=[^\s&]*(?:&[^\s&]*)*")

monitor_url = lru_cache(maxsize=32768)(parse_url)


class Hop(NamedTuple):
    """A request, at one point of its chain of redirects."""

    request: HttpRequest
    url: Url
    method: str
    """It differs from the request's once a redirect has turned that into a GET."""
    own_origin: bool
    """Whether the request's secrets may go there."""
    authorization: str | None
    accept: str | None = None
    verified_key: bytes | None = None
    """The server's key, if its chain has just been verified on another connection."""

    @property
    def is_plain(self) -> bool:
        """Whether a libcurl handle needs nothing but the URL to run it."""
        request = self.request
        return (
            request.method == "GET"
            and request.verify_tls
            and not (request.headers or request.body or request.auth or request.client_certificate)
            and not (self.accept or self.verified_key)
        )

    @property
    def may_repeat(self) -> bool:
        """Whether it may be sent again within one check, after the server has seen it."""
        keyed = any(name.lower() == "idempotency-key" for name in self.request.headers or ())
        return (keyed and self.own_origin) or self.method in _IDEMPOTENT


class Replica(NamedTuple):
    """The site's name and port, for a request that reaches one of its servers by address and `Host`."""

    name: str
    port: int


class HttpMessage(NamedTuple):
    method: str
    url: Url
    """Its host is the name for TLS. Where the connection goes is pinned apart from it."""
    headers: dict[str, tuple[str, str]]
    """Name and value, by the name in lower case."""
    body: bytes | None
    certificate: ClientCertificate | None
    verify_tls: bool
    verified_key: bytes | None


def replica_of(request: HttpRequest) -> Replica | None:
    for name, value in (request.headers or {}).items():
        if name.lower() == "host" and is_address((url := monitor_url(request.url)).host):
            with contextlib.suppress(ValueError):
                named = parse_url(f"{url.scheme}://{value.get_secret_value()}")
                return Replica(named.host, named.port)
    return None


def build_message(hop: Hop) -> HttpMessage:
    request, url, method, own_origin = hop[:4]
    sends_body = own_origin and method == request.method
    body = request.body.get_secret_value() if request.body and sends_body else None
    headers = {"accept-language": ("Accept-Language", "*")} | {
        key: (name, value.get_secret_value())
        for name, value in (request.headers or {}).items()
        if ((key := name.lower()) in FOR_ANY_ORIGIN or own_origin)
        and (sends_body or key not in _ABOUT_THE_BODY)
    }
    if offer := headers.get("accept-encoding"):
        # A header copied from a browser may offer codings that we cannot undo.
        known = ",".join(filter(_DECODABLE.match, offer[1].split(","))).strip()
        headers["accept-encoding"] = (offer[0], known or "identity")
    if hop.accept:
        headers["accept"] = ("Accept", hop.accept)
    if hop.authorization and own_origin:
        headers["authorization"] = ("Authorization", hop.authorization)
    if body and "content-type" not in headers:
        headers["content-type"] = ("Content-Type", media_type(body))
    if own_origin and (replica := replica_of(request)):
        url = url._replace(host=replica.name)  # It must be asked for, and prove, the site's name.
    content = (body or "").encode() if body or method in ("POST", "PUT", "PATCH") else None
    certificate = request.client_certificate if own_origin else None
    return HttpMessage(method, url, headers, content, certificate, request.verify_tls, hop.verified_key)


def set_tls(handle: Handle, message: HttpMessage) -> None:
    own = message.certificate
    handle.set_number(CurlOpt.SSL_VERIFYPEER, message.verify_tls and not message.verified_key)
    handle.set_bytes(CurlOpt.PINNEDPUBLICKEY, message.verified_key)
    handle.set_number(CurlOpt.SSL_VERIFYHOST, 2 * message.verify_tls)
    handle.set_bytes(CurlOpt.SSLCERT_BLOB, own.certificate.get_secret_value().encode() if own else None)
    handle.set_bytes(CurlOpt.SSLKEY_BLOB, own.key.get_secret_value().encode() if own else None)


def set_message(handle: Handle, message: HttpMessage) -> None:
    """Leaves nothing of the hop before, except its cookies."""
    set_tls(handle, message)
    handle.set_number(CurlOpt.HTTPGET, 1)
    handle.set_bytes(CurlOpt.CUSTOMREQUEST, message.method.encode())
    if message.method == "HEAD":
        handle.set_number(CurlOpt.NOBODY, 1)
    elif message.body is not None:
        handle.set_bytes(CurlOpt.POSTFIELDS, None)
        handle.set_number(CurlOpt.POSTFIELDSIZE, len(message.body))
        handle.set_bytes(CurlOpt.COPYPOSTFIELDS, message.body)
    # To libcurl, `Name:` removes a header of its own and `Name;` sends an empty one.
    lines = {"expect": "Expect:", "content-type": "Content-Type:"}
    for key, (name, value) in message.headers.items():
        lines[key] = f"{name}: {value}" if value else f"{name};"
    own = []
    if "cookie" in lines and (jar := cookies_for(handle, message)):
        # As a header of its own it would go out as a second `Cookie` line, which few servers read.
        del lines["cookie"]
        own = own_cookies(message, jar)
    handle.set_bytes(CurlOpt.COOKIE, "; ".join(own).encode() or None)
    handle.set_list(CurlOpt.HTTPHEADER, tuple(line.encode() for line in lines.values()))


def cookies_for(handle: Handle, message: HttpMessage) -> dict[str, str]:
    """Those that earlier hops set, and that belong with this request."""
    url, found = message.url, {}
    host = cookie_host(message)
    for line in handle.cookies():
        domain, subdomains, path, secure, _, name, value = line.decode("latin-1").split("\t", 6)
        domain = domain.removeprefix("#HttpOnly_").lstrip(".").lower()
        in_domain = host == domain or (subdomains == "TRUE" and host.endswith(f".{domain}"))
        in_path = url.path == path or url.path.startswith(path.rstrip("/") + "/")
        if in_domain and in_path and (secure != "TRUE" or url.scheme == "https"):
            found[name] = value
    return found


def cookie_host(message: HttpMessage) -> str:
    """libcurl files cookies under the name in `Host`."""
    host = message.headers.get("host")
    return re.sub(r":\d+$", "", host[1].lower()).strip("[]") if host else message.url.host


def own_cookies(message: HttpMessage, jar: dict[str, str]) -> list[str]:
    """The monitor's `name=value` pairs that the site has not replaced."""
    pairs = map(str.strip, message.headers.get("cookie", ("", ""))[1].split(";"))
    return [pair for pair in pairs if pair and pair.partition("=")[0] not in jar]


def media_type(body: str) -> str:
    text = body.strip()
    if text.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            json.loads(text)
            return "application/json"
    if text.startswith("<"):
        return "application/xml"
    return FORM if _FORM_TEXT.fullmatch(text) else "text/plain; charset=utf-8"
