"""TLS client contexts that accept the certificates that libcurl accepts. Built once, off the event loop."""

import asyncio
import ssl
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from farwatch.checks.trust import trust_store
from farwatch.fields.urls import Url

T = TypeVar("T")

_LEGACY_SERVER_CONNECT = 0x4
"""Browsers talk to servers without secure renegotiation. `ssl` names this option from Python 3.12."""

_builder = ThreadPoolExecutor(1, thread_name_prefix="trust-store")
_built: dict[tuple[object, ...], Future[Any]] = {}


async def built_once(build: Callable[..., T], *arguments: object) -> T:
    """Parsing a trust store is slow, so it is done off the event loop. A build that raised is tried again."""
    building: Future[T] | None = _built.get(key := (build, *arguments))
    if not building or (building.done() and building.exception()):
        building = _built[key] = _builder.submit(build, *arguments)
    return building.result() if building.done() else await asyncio.shield(asyncio.wrap_future(building))


async def verifying_context(ca_file: str | None, *, alpn: str | None = None) -> ssl.SSLContext | None:
    """It checks the chain and the name. None if this node has no trust store."""
    return await built_once(_build, trust_store(ca_file), alpn)


async def context_for(url: Url, ca_file: str | None) -> ssl.SSLContext | None:
    """A plain http URL needs no trust store."""
    return await verifying_context(ca_file) if url.scheme == "https" else trusting_context()


@cache
def trusting_context(alpn: str | None = None) -> ssl.SSLContext:
    """Accepts any certificate."""
    context = _new_context(alpn)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def _build(path: str, alpn: str | None) -> ssl.SSLContext | None:
    context = _new_context(alpn)
    try:
        context.load_verify_locations(path)
    except (FileNotFoundError, PermissionError, ssl.SSLError):
        return None
    return context


def _new_context(alpn: str | None) -> ssl.SSLContext:
    # Not `create_default_context`: from Python 3.13 it is stricter than libcurl and browsers.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.options |= _LEGACY_SERVER_CONNECT
    context.set_ciphers("DEFAULT:@SECLEVEL=2")
    if alpn:
        context.set_alpn_protocols([alpn])
    return context
