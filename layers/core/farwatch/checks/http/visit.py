"""Fetching a monitor's URL: redirects are followed hop by hop, each through the guard."""

import asyncio
import math
import socket
import time

import pycurl

from farwatch.checks.failure import Failure
from farwatch.checks.guard import is_public
from farwatch.checks.http import lenient
from farwatch.checks.http.errors import is_fussy, is_harmless, transfer_failure
from farwatch.checks.http.request import (
    build_request,
    is_plain,
    may_repeat,
    monitor_url,
    set_request,
    set_tls,
    shares_credentials,
)
from farwatch.checks.http.response import Response
from farwatch.checks.session import Session
from farwatch.model.endpoints import is_address
from farwatch.model.http import HttpMonitor
from farwatch.model.outcome import Timings
from farwatch.model.urls import UnsupportedScheme, Url

MAX_REDIRECTS = 20
_FAMILIES = {None: socket.AF_UNSPEC, 4: socket.AF_INET, 6: socket.AF_INET6}


class Visit:
    def __init__(self, monitor: HttpMonitor, session: Session, deadline: float) -> None:
        self.redirects: list[str] = []
        self.address: str | None = None
        """Of the last hop."""
        self.response: Response | None = None
        self.note: str | None = None
        """What the result must say, whether it passes or fails."""
        self._monitor, self._session, self._deadline = monitor, session, deadline
        self._handle = session.curl.acquire()
        self._plain = is_plain(monitor)
        self._phases: list[int | None] = [None] * 5
        self._total_us = 0

    def timings(self) -> Timings:
        dns, connect, tls, first_byte, download = self._phases
        return Timings(dns, connect, tls, first_byte, download, self._total_us)

    def close(self) -> None:
        self._session.curl.release(self._handle, reusable=self._plain)
        if self.response:
            self.response.close()

    async def fetch(self) -> Response:
        """The last response. Raises `Failure`."""
        monitor = self._monitor
        url = monitor_url(monitor.url)
        method: str = monitor.method
        while True:
            response = await self._hop(url, method, await self._locate(url.host))
            location = monitor.follow_redirects and response.location
            if not location:
                return response
            url = self._next(url, location)
            if (response.status == 303 and method != "HEAD") or (response.status < 303 and method == "POST"):
                method = "GET"
            if (
                monitor.body
                and method == monitor.method
                and not shares_credentials(monitor_url(monitor.url), url)
            ):
                self.note = f"the body was not sent on to {url.origin}, which is another origin"

    def _next(self, url: Url, location: str) -> Url:
        if len(self.redirects) == MAX_REDIRECTS:
            raise Failure("redirect_loop", f"still redirecting after {MAX_REDIRECTS} hops, at {url.display}")
        try:
            url = url.follow(location)
        except UnsupportedScheme as error:
            raise Failure("unsupported_scheme", f"{url.display} redirects elsewhere, but {error}") from None
        except ValueError:
            raise Failure("bad_redirect", f"{url.display} redirects to something that is not a URL") from None
        self.redirects.append(url.display)
        return url

    async def _locate(self, host: str) -> tuple[str, ...]:
        version = self._monitor.ip_version
        self.address = None
        if version and is_address(host) and (":" in host) != (version == 6):
            raise Failure("bad_redirect", f"redirected to {host}, which is not an IPv{version} address")
        began = time.monotonic()
        try:
            return await self._session.locate(host, self._deadline, _FAMILIES[version])
        finally:
            lookup_us = round((time.monotonic() - began) * 1e6)
            self._phases[0] = (self._phases[0] or 0) + lookup_us
            self._total_us += lookup_us

    async def _hop(self, url: Url, method: str, addresses: tuple[str, ...]) -> Response:
        handle, response = self._handle, self._new_response()
        if self._plain:
            self._aim(handle, url)
        else:
            request = build_request(self._monitor, url, method)
            set_request(handle, request)
            self._aim(handle, request.url)
        handle.setopt(pycurl.WRITEFUNCTION, response.write)
        handle.setopt(pycurl.HEADERFUNCTION, response.header_line)
        code, message = await self._session.curl.perform(handle, addresses, url.port)
        self.address = handle.getinfo(pycurl.PRIMARY_IP) or addresses[0]
        failed = code and not (response.stopped or response.capped_at or is_harmless(code, message, response))
        if not response.status:
            response.end_head()
        if (
            (failed and is_fussy(code, message, response))
            or response.layered
            or not (failed or response.status)
        ):
            if may_repeat(self._monitor, method) or not handle.getinfo(pycurl.REQUEST_SIZE):
                return await self._hop_leniently(url, method, addresses)
            response.unread = bool(response.status)
            failed = not response.unread
        first_byte_us = handle.getinfo(pycurl.STARTTRANSFER_TIME_T) if response.status else 0
        self._record(handle, first_byte_us, handle.getinfo(pycurl.TOTAL_TIME_T), response)
        if failed:
            raise transfer_failure(handle, code, message, url.origin, is_public(addresses[0]))
        return response

    async def _hop_leniently(self, url: Url, method: str, addresses: tuple[str, ...]) -> Response:
        """Ask again. Only this attempt is timed, since a browser would have needed one."""
        curl, public = self._session.curl, is_public(addresses[0])
        request, response = build_request(self._monitor, url, method), self._new_response()
        handle = curl.acquire()
        exchange = lenient.Exchange(handle, self._handle, request, response)
        began = time.monotonic()
        try:
            lenient.prepare(handle)
            set_tls(handle, request)
            self._aim(handle, request.url)
            async with curl.connect(handle, addresses, url.port) as (code, message):
                if code:
                    raise transfer_failure(handle, code, message, url.origin, public)
                async with asyncio.timeout_at(self._deadline):
                    await exchange.run()
        except TimeoutError:
            if not (response.capped_at or response.accept_timeout()):
                detail = f"timed out reading the response from {url.origin}"
                raise Failure("timeout", detail, doubtful=public) from None
        except Failure:
            if not response.capped_at:
                raise
        finally:
            first_byte_us = max(0, round((exchange.first_byte_at - began) * 1e6))
            self._record(handle, first_byte_us, round((time.monotonic() - began) * 1e6), response)
            curl.release(handle, reusable=False)
        return response

    def _new_response(self) -> Response:
        if self.response:
            self.response.close()
        self.response = Response(
            stops_at_redirect=self._monitor.follow_redirects,
            needs_body=self._monitor.expect.reads_body,
            needs_whole=bool(self._monitor.expect.json),
            recheck=self._session.recheck,
        )
        return self.response

    def _aim(self, handle: pycurl.Curl, url: Url) -> None:
        handle.setopt(pycurl.URL, url.text)
        handle.setopt(pycurl.TIMEOUT_MS, max(1, math.ceil((self._deadline - self._session.now()) * 1000)))

    def _record(self, handle: pycurl.Curl, first_byte_us: int, total_us: int, response: Response) -> None:
        """libcurl gives each phase's end, counted from the start, or 0 if it was not reached."""
        if response.capped_at and self._session.recheck:
            # Reading on for the diagnosis is no part of the target's latency.
            total_us = max(first_byte_us, total_us - round((time.monotonic() - response.capped_at) * 1e6))
        connect_us, tls_us = handle.getinfo(pycurl.CONNECT_TIME_T), handle.getinfo(pycurl.APPCONNECT_TIME_T)
        phases, previous = self._phases, 0
        for phase, end in enumerate((connect_us, tls_us, first_byte_us, first_byte_us and total_us), 1):
            if end:
                phases[phase] = (phases[phase] or 0) + max(0, end - previous)
                previous = end
        self._total_us += total_us
