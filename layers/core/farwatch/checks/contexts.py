"""TLS client contexts that accept the certificates that libcurl accepts. Built once, off the event loop."""

import asyncio
import ssl
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from farwatch.checks.trust import trust_store

_LEGACY_SERVER_CONNECT = 0x4
"""Browsers talk to servers without secure renegotiation. `ssl` names this option from Python 3.12."""

_builder = ThreadPoolExecutor(1, thread_name_prefix="trust-store")
_built: dict[tuple[str, bool, str | None], Future[ssl.SSLContext | None]] = {}


async def verifying_context(
    ca_file: str | None, *, check_hostname: bool, alpn: str | None = None
) -> ssl.SSLContext | None:
    """None if this node has no trust store."""
    key = (trust_store(ca_file), check_hostname, alpn)
    building = _built.get(key)
    if not building or (building.done() and building.exception()):
        building = _built[key] = _builder.submit(_build, *key)
    return building.result() if building.done() else await asyncio.shield(asyncio.wrap_future(building))


@cache
def trusting_context(alpn: str | None = None) -> ssl.SSLContext:
    """Accepts any certificate."""
    context = _new_context(check_hostname=False, alpn=alpn)
    context.verify_mode = ssl.CERT_NONE
    return context


def _build(path: str, check_hostname: bool, alpn: str | None) -> ssl.SSLContext | None:
    context = _new_context(check_hostname, alpn)
    try:
        context.load_verify_locations(path)
    except (FileNotFoundError, PermissionError, ssl.SSLError):
        return None
    return context


def _new_context(check_hostname: bool, alpn: str | None) -> ssl.SSLContext:
    # Not `create_default_context`: from Python 3.13 it is stricter than libcurl and browsers.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = check_hostname
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.options |= _LEGACY_SERVER_CONNECT
    context.set_ciphers("DEFAULT:@SECLEVEL=2")
    if alpn:
        context.set_alpn_protocols([alpn])
    return context
