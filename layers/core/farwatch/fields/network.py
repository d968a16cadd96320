"""The operator's network settings. No tenant can change them."""

import ipaddress
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from farwatch.fields.errors import BadInput
from farwatch.fields.urls import Url, basic_authorization, parse_url

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

IANA_RDAP_BOOTSTRAP = "https://data.iana.org/rdap/dns.json"


@dataclass(frozen=True)
class Proxy:
    host: str
    port: int
    userinfo: str = field(default="", repr=False)
    """`user:password`, percent-encoded."""

    @property
    def url(self) -> str:
        """With the credentials."""
        return Url("http", self.userinfo, self.host, self.port, "", "").text

    @property
    def authorization(self) -> str | None:
        return basic_authorization(self.userinfo) if self.userinfo.partition(":")[0] else None


@dataclass(frozen=True)
class NetworkSettings:
    allow_net: tuple[Network, ...] = ()
    """Private ranges that checks and alerts may reach."""
    ca_file: str | None = None
    """Certificate authorities to trust as well as the public ones."""
    resolver: str | None = None
    """`IP:PORT` of the name server to use instead of the system's."""
    reference: str | None = None
    """`IP:PORT` that always accepts connections. A node that cannot reach it is blind."""
    rdap_bootstrap: str = IANA_RDAP_BOOTSTRAP
    """The URL of the list that says which RDAP server knows each suffix."""
    proxy: Proxy | None = None
    no_proxy: tuple[Network, ...] = ()
    """Ranges that are reached directly."""

    def proxy_for(self, address: str) -> Proxy | None:
        direct = self.proxy and any(ipaddress.ip_address(address) in network for network in self.no_proxy)
        return None if direct else self.proxy

    @classmethod
    def parse(
        cls,
        allow_net: list[str],
        ca_file: str | None,
        resolver: str | None,
        reference: str | None,
        rdap_bootstrap: str | None = None,
        proxy: str | None = None,
        no_proxy: Sequence[str] = (),
    ) -> "NetworkSettings":
        return cls(
            _networks("--allow-net", allow_net),
            _ca_file(ca_file) if ca_file else None,
            _endpoint("--resolver", resolver, 53) if resolver else None,
            _endpoint("--reference", reference, 443) if reference else None,
            _rdap_bootstrap(rdap_bootstrap) if rdap_bootstrap else IANA_RDAP_BOOTSTRAP,
            _proxy(proxy) if proxy else None,
            _networks("--no-proxy", no_proxy),
        )

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "NetworkSettings":
        return cls.parse(
            [environment.get("FARWATCH_ALLOW_NET", "")],
            environment.get("FARWATCH_CA_FILE"),
            environment.get("FARWATCH_RESOLVER"),
            environment.get("FARWATCH_REFERENCE"),
            environment.get("FARWATCH_RDAP_BOOTSTRAP"),
            environment.get("FARWATCH_PROXY"),
            [environment.get("FARWATCH_NO_PROXY", "")],
        )

    def to_environment(self) -> dict[str, str]:
        return {
            "FARWATCH_ALLOW_NET": ",".join(map(str, self.allow_net)),
            "FARWATCH_CA_FILE": self.ca_file or "",
            "FARWATCH_RESOLVER": self.resolver or "",
            "FARWATCH_REFERENCE": self.reference or "",
            "FARWATCH_RDAP_BOOTSTRAP": self.rdap_bootstrap,
            "FARWATCH_PROXY": self.proxy.url if self.proxy else "",
            "FARWATCH_NO_PROXY": ",".join(map(str, self.no_proxy)),
        }


def split_endpoint(endpoint: str) -> tuple[str, int]:
    """The address and port of a `resolver`, `reference` or `name_server`."""
    address, _, port = endpoint.rpartition(":")
    return address.strip("[]"), int(port)


def _proxy(text: str) -> Proxy:
    """The error repeats nothing, because a mistyped password could be read as any part of the URL."""
    text = text.strip()
    with suppress(ValueError):
        url = parse_url(text if "://" in text else f"http://{text}")
        if url.scheme == "http" and url.path == "/" and not (url.query or "#" in text):
            return Proxy(url.host, url.port, url.userinfo)
    raise BadInput(
        "--proxy: expected http://HOST:PORT, or http://USER:PASSWORD@HOST:PORT with both percent-encoded"
    )


def _networks(option: str, entries: Sequence[str]) -> tuple[Network, ...]:
    return tuple(_network(option, text) for entry in entries for text in entry.replace(",", " ").split())


def _network(option: str, text: str) -> Network:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise BadInput(f"{option}: {text!r} is not an address range such as 10.0.0.0/8") from None


def _ca_file(path: str) -> str:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise BadInput(f"--ca-file: {path} holds no PEM certificate") from None
    except OSError as error:
        raise BadInput(f"--ca-file: cannot read {path}: {error.strerror}") from None
    return path


def _rdap_bootstrap(text: str) -> str:
    try:
        url = parse_url(text.strip())
    except ValueError as error:
        raise BadInput(f"--rdap-bootstrap: {error}") from None
    if url.userinfo:
        raise BadInput("--rdap-bootstrap: the URL cannot have credentials")
    return url.text


def _endpoint(option: str, text: str, default_port: int) -> str:
    try:
        parts = urlsplit(f"//[{text}]" if text.count(":") > 1 and "[" not in text else f"//{text}")
        address = ipaddress.ip_address(parts.hostname or "")
        port = parts.port or default_port
    except ValueError:
        raise BadInput(
            f"{option}: expected IP:PORT, such as 192.0.2.1:{default_port}, not {text!r}"
        ) from None
    return f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
