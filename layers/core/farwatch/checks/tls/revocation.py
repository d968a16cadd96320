"""Whether a certificate is on its issuer's revocation list (CRL)."""

import asyncio
import time
from array import array
from bisect import bisect_left
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from farwatch.checks.download import download
from farwatch.checks.failure import Unobserved
from farwatch.checks.session import CheckSession
from farwatch.checks.sharing import SharedLookups
from farwatch.checks.tls.certificates import Certificate

MAX_LIST_BYTES = 8 * 1024 * 1024
KEPT_S = 3600
_MAX_LISTS = 256
_DOWNLOADS_AT_ONCE = 2
_WAIT_S = 4.0
_UNUSABLE = (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension)


class _Lists:
    """For one event loop. A list is kept as sorted digests of its serial numbers, eight bytes each."""

    def __init__(self) -> None:
        self._kept = SharedLookups["array[int]"](lambda _: KEPT_S, lambda: time.time(), _MAX_LISTS)
        self._turns = asyncio.Semaphore(_DOWNLOADS_AT_ONCE)

    async def get(self, url: str, issuer: Certificate, session: CheckSession) -> "array[int]":
        return await self._kept.get(f"{issuer.fingerprint} {url}", lambda: self._load(url, issuer, session))

    async def _load(self, url: str, issuer: Certificate, session: CheckSession) -> "array[int]":
        async with self._turns:
            reply = await download(url, session, error="crl_unavailable", max_bytes=MAX_LIST_BYTES)
            try:
                return await asyncio.to_thread(_read, reply.body, issuer)
            except _UNUSABLE as error:
                raise Unobserved("crl_unavailable", str(error)) from None


@lru_cache(maxsize=1)
def _lists(_loop: asyncio.AbstractEventLoop) -> _Lists:
    return _Lists()


async def is_revoked(path: list[Certificate], session: CheckSession, deadline: float) -> bool:
    """`path` has been verified. False if the list cannot be had in time, or cannot be believed."""
    leaf = path[0]
    if len(path) < 2 or not leaf.crl_url:
        return False
    try:
        async with asyncio.timeout_at(min(deadline, session.now() + _WAIT_S)):
            digests = await _lists(asyncio.get_running_loop()).get(leaf.crl_url, path[1], session)
    except (TimeoutError, Unobserved):
        return False
    position = bisect_left(digests, digest := _digest(leaf.serial))
    return position < len(digests) and digests[position] == digest


def _read(body: bytes, issuer: Certificate) -> "array[int]":
    crl = (x509.load_pem_x509_crl if body.startswith(b"-----") else x509.load_der_x509_crl)(body)
    authority = x509.load_der_x509_certificate(issuer.der)
    key: Any = authority.public_key()
    if crl.issuer != authority.subject or not crl.is_signature_valid(key):
        raise ValueError("the issuer did not sign the list")
    if crl.next_update_utc and crl.next_update_utc.timestamp() < time.time():
        raise ValueError("the list is out of date")
    return array("Q", sorted(_digest(entry.serial_number) for entry in crl))


def _digest(serial: int) -> int:
    return int.from_bytes(blake2b(b"%x" % serial, digest_size=8).digest())
