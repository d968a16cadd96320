"""Shorthand for tests of the HTTP check."""

import ssl
from urllib.request import parse_http_list, parse_keqv_list

from farwatch.checks.types import MONITOR_TYPES
from tests.support.servers import Reply


def http(url, **fields):
    return MONITOR_TYPES.parse({"name": "x", "url": url, **fields})


def verdict(outcome):
    """`up`, or the status and the error code."""
    return f"{outcome.status} {outcome.error}" if outcome.error else outcome.status


def raw(*headers, body=b"Welcome", status=b"HTTP/1.1 200 OK", length=True):
    """A response exactly as it goes on the wire."""
    lengths = [b"Content-Length: %d" % len(body)] if length else []
    return b"\r\n".join([status, *headers, *lengths, b"", body])


def serving(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context


def digest_route(name, algorithm, username, password):
    """Says "Welcome" to a request that answers its challenge as RFC 7616 says."""

    def hashed(*parts):
        return algorithm(":".join(parts).encode()).hexdigest()

    def route(request):
        scheme, _, rest = request.headers.get("Authorization", "").partition(" ")
        if scheme == "Digest":
            given = parse_keqv_list(parse_http_list(rest))
            secret, asked = hashed(username, "shop", password), hashed(request.method, request.path)
            if given["response"] == hashed(secret, "n0nce", given["nc"], given["cnonce"], "auth", asked):
                return Reply(body="Welcome")
        challenge = f'Digest realm="shop", qop="auth", nonce="n0nce", algorithm={name}'
        return Reply(401, headers={"WWW-Authenticate": challenge})

    return route
