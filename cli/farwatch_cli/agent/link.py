"""The agent's requests to its deployment."""

import ipaddress
import logging
import ssl
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import httpx
import msgspec

from farwatch import __version__
from farwatch.checks.endpoints import is_address
from farwatch.checks.trust import trust_store
from farwatch.fields.base import printable
from farwatch.fields.errors import BadInput
from farwatch.fields.network import NetworkSettings
from farwatch.locations import protocol
from farwatch.locations.protocol import ManifestPart, Receipt, Sync, Upload, Vitals
from farwatch_cli.agent.clock import DeploymentClock
from farwatch_cli.remote import base_url

log = logging.getLogger(__name__)

T = TypeVar("T")

_TIMEOUT = httpx.Timeout(30, connect=5)
"""The API's own limit. A sync is small, and is given less."""
_SYNC_TIMEOUT = httpx.Timeout(10, connect=5)
_DIRECT_RETRY_MS = 60_000
_PACKED = {"Content-Type": protocol.CONTENT_TYPE, "Content-Encoding": "gzip"}


class Unreachable(Exception):
    """No usable answer came. Nothing is acknowledged, and it is worth trying again."""


class UploadTooLarge(Exception):
    """Worth sending again in halves."""


class TokenRefused(BadInput):
    """The deployment itself does not know this token."""


def check_url(text: str, *, allow_http: bool) -> str:
    """A manifest holds monitors' credentials, so it travels in TLS unless it stays on this machine."""
    url = httpx.URL(address := base_url(text))
    if url.scheme == "http" and not allow_http and not _is_loopback(url.host):
        raise BadInput(
            f"{url} is not encrypted, and monitors' credentials would cross it: use https, "
            "or give --allow-http if the network is already private"
        )
    return address


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def new_client(network: NetworkSettings, url: str) -> httpx.Client:
    """`url` is the operator's own choice, so a proxy may look its name up."""
    host = httpx.URL(url).host
    proxy = network.proxy_for(host) if is_address(host) else network.proxy
    try:
        trusted = ssl.create_default_context(cafile=trust_store(network.ca_file))
    except OSError as error:
        raise BadInput(f"cannot load the certificate authorities: {error}") from None
    return httpx.Client(verify=trusted, trust_env=False, proxy=proxy.url if proxy else None)


class Uplink:
    def __init__(
        self, client: httpx.Client, url: str, token: str, clock: DeploymentClock, *, allow_http: bool = False
    ) -> None:
        self._client = client
        self._url = url
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": f"Farwatch-Agent/{__version__}"}
        self._clock = clock
        self._allow_http = allow_http
        self._direct_url: str | None = None
        self._direct_from_ms = 0
        self.sync_every_s: int = protocol.SYNC_EVERY_S

    def sync(
        self, vitals: Vitals, stamp: str, turns: str, acknowledged: Sequence[str]
    ) -> tuple[str, Sync | None]:
        """The manifest's stamp, and the news, if there is any."""
        query = msgspec.structs.asdict(vitals) | {"turns": turns, "ack": ",".join(acknowledged)}
        query["abilities"] = ",".join(vitals.abilities)
        reply = self._request(
            "GET",
            self._url + protocol.SYNC_PATH,
            {"If-None-Match": f'"{stamp}"'},
            params=query,
            timeout=_SYNC_TIMEOUT,
        )
        self._follow(reply.headers)
        if reply.status_code == 304:
            return stamp, None
        return reply.headers.get("ETag", "").removeprefix("W/").strip('"'), _decode(reply.content, Sync)

    def part(self, shard: int) -> tuple[bytes, ManifestPart]:
        """As it was sent, and decoded."""
        packed = self._request("GET", f"{self._url}{protocol.MANIFEST_PATH}/{shard}", {}).content
        return packed, decode_part(packed)

    def upload(self, entries: Sequence[bytes]) -> Receipt:
        """Raises `UploadTooLarge` only if the main address says so. The direct one may be stricter."""
        body = protocol.pack(Upload(1, [msgspec.Raw(entry) for entry in entries]))
        if (direct := self._direct_url) and self._clock.uptime.now_ms() >= self._direct_from_ms:
            try:
                return self._upload(direct, body, len(entries))
            except (Unreachable, TokenRefused, UploadTooLarge) as error:
                log.warning("uploading to %s, because %s failed: %s", self._url, direct, error)
                self._direct_from_ms = self._clock.uptime.now_ms() + _DIRECT_RETRY_MS
        return self._upload(self._url, body, len(entries))

    def post(self, path: str, value: object) -> None:
        self._request("POST", self._url + path, _PACKED, content=protocol.pack(value), timeout=_SYNC_TIMEOUT)

    def _upload(self, url: str, body: bytes, count: int) -> Receipt:
        reply = self._request("POST", url + protocol.UPLOAD_PATH, _PACKED, content=body)
        receipt = _decode(reply.content, Receipt)
        if receipt.accepted + len(receipt.rejected) != count:
            raise Unreachable("the receipt is for another upload")
        return receipt

    def _request(self, method: str, url: str, headers: Mapping[str, str], **options: Any) -> httpx.Response:
        sent_ms = self._clock.uptime.now_ms()
        options.setdefault("timeout", _TIMEOUT)
        try:
            reply = self._client.request(method, url, headers={**self._headers, **headers}, **options)
        except httpx.HTTPError as error:
            raise Unreachable(printable(str(error) or type(error).__name__, 200)) from None
        their_ms = reply.headers.get(protocol.TIME_HEADER, "")
        ours = their_ms.isdecimal()  # Otherwise a proxy or a captive portal has answered.
        if reply.status_code == 413 and method == "POST":
            raise UploadTooLarge("the upload is too large")
        if reply.status_code == 401 and ours:
            raise TokenRefused(
                "the deployment refuses this node's token: it was revoked, replaced or mistyped"
            )
        if reply.status_code not in (200, 304):
            raise Unreachable(f"the answer was {reply.status_code} {printable(reply.text, 200)}".rstrip())
        if not ours:
            raise Unreachable("the answer did not come from Farwatch")
        self._clock.correct(int(their_ms), sent_ms)
        return reply

    def _follow(self, headers: httpx.Headers) -> None:
        every_s = headers.get(protocol.SYNC_EVERY_HEADER, "")
        self.sync_every_s = min(max(int(every_s), 1), 60) if every_s.isdecimal() else protocol.SYNC_EVERY_S
        try:
            direct = check_url(headers.get(protocol.UPLOAD_URL_HEADER, ""), allow_http=self._allow_http)
        except BadInput:
            direct = self._url
        self._direct_url = None if direct == self._url else direct


def decode_part(packed: bytes) -> ManifestPart:
    return _decode(packed, ManifestPart)


def _decode(packed: bytes, kind: type[T]) -> T:
    try:
        return protocol.unpack(packed, kind)
    except (zlib.error, *protocol.UNREADABLE) as error:
        raise Unreachable(f"the answer cannot be read: {error}") from None
