"""The client's address, when `farwatch serve` is behind a reverse proxy."""

import argparse
import re
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from farwatch.fields.errors import BadInput

Networks = Sequence[IPv4Network | IPv6Network]

_LOOPBACK = (ip_network("127.0.0.0/8"), ip_network("::1"))
_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


def add_proxy_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trusted-proxy",
        metavar="CIDR",
        action="append",
        default=[],
        help="believe X-Forwarded-For and X-Forwarded-Proto from this range (repeatable)",
    )


def trusted_proxies(ranges: Sequence[str], host: str) -> Networks:
    """Loopback is trusted too while we listen only there, because any other client must come by a proxy."""
    try:
        named = [ip_network(text, strict=False) for text in ranges]
    except ValueError as error:
        raise BadInput(f"--trusted-proxy: {error}") from None
    return [*named, *_LOOPBACK] if host == "localhost" or _is_among(host, _LOOPBACK) else named


def behind(inner: WSGIApplication, proxies: Networks) -> WSGIApplication:
    """Believes X-Forwarded-For and X-Forwarded-Proto from these proxies, and drops them from anyone else."""

    def outer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        peer, forwarded = environ["REMOTE_ADDR"], environ.pop("HTTP_X_FORWARDED_FOR", "")
        if not _is_among(peer, proxies):
            environ.pop("HTTP_X_FORWARDED_PROTO", None)
        environ["REMOTE_ADDR"] = client_address(peer, forwarded, proxies)
        return inner(environ, start_response)

    return outer


def client_address(peer: str, forwarded_for: str, proxies: Networks) -> str:
    """Each proxy appends the address that it saw. Those before the last untrusted one may be false."""
    client = peer
    for hop in reversed(forwarded_for.split(",")):
        if not _is_among(client, proxies) or not (address := _address(hop)):
            break
        client = str(address)
    return client


def _is_among(text: str, networks: Networks) -> bool:
    address = _address(text)
    return address is not None and any(address in network for network in networks)


def _address(text: str) -> IPv4Address | IPv6Address | None:
    with_port = _WITH_PORT.fullmatch(text := text.strip())
    try:
        address = ip_address(with_port[1] or with_port[2] if with_port else text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
