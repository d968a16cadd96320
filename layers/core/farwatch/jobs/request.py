"""What someone asks a job to do, and the check that each of its tests stands for."""

import ipaddress
import re
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from farwatch.checks.endpoints import is_address, join_endpoint
from farwatch.checks.model import MAX_LOCATIONS, LocationName, MonitorBase
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.base import Model, OneOrMore, lowered
from farwatch.fields.urls import DEFAULT_PORTS, MAX_URL_CHARS, Url, normalise_url, parse_url
from farwatch.results.job import CHECK_TIMEOUT_S, TestName

_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:/?#@]+):\d+")


class Target(NamedTuple):
    url: Url
    """With https, if it was given without a scheme."""
    is_service: bool
    """Given as `host:port`, so there may be no web server."""

    @property
    def display(self) -> str:
        """With nothing secret in it."""
        return join_endpoint(self.url.host, self.url.port) if self.is_service else self.url.display

    @property
    def usual_tests(self) -> tuple[TestName, ...]:
        lookup: tuple[TestName, ...] = () if is_address(self.url.host) else ("dns",)
        if self.is_service:
            return (*lookup, "tcp")
        return (*lookup, "tls", "http") if self.url.scheme == "https" else (*lookup, "http")


def parse_target(text: str) -> Target:
    """Raises `ValueError`."""
    text = text.strip()
    with suppress(ValueError):
        text = f"[{ipaddress.IPv6Address(text)}]"
    return Target(parse_url(normalise_url(text)), bool(_HOST_AND_PORT.fullmatch(text)))


def check_of(url: Url, test: TestName, **more: Any) -> MonitorBase:
    """For any test but `trace`. Raises `InvalidFields`."""
    fields: dict[str, Any] = {"url": url.text} if test == "http" else {"host": url.host}
    # The certificate of a plain http site is the one that the same host serves over https.
    if test == "tcp" or (test == "tls" and url.port != DEFAULT_PORTS[url.scheme]):
        fields["port"] = url.port
    return MONITOR_TYPES.parse({"name": test, "type": test, "timeout": CHECK_TIMEOUT_S, **fields, **more})


def _readable(text: str) -> str:
    parse_target(text)
    return text


class JobRequest(Model):
    target: Annotated[str, Field(max_length=MAX_URL_CHARS), AfterValidator(_readable)] = Field(
        description="A URL, a host, or host:port."
    )
    locations: OneOrMore[LocationName] = Field(
        (), max_length=MAX_LOCATIONS, description="Default: every platform location that is working."
    )
    tests: OneOrMore[Annotated[TestName, BeforeValidator(lowered)]] = Field(
        (), max_length=20, description="Default: dns, tls and http; or dns and tcp for host:port."
    )
