"""Hosts and ports, for the monitors that have no URL."""

from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from farwatch.checks.model import MonitorBase
from farwatch.fields.urls import normalise_host

SMTP_PORT = 25
MAX_NAME_CHARS = 253


@lru_cache(maxsize=32768)
def is_address(host: str) -> bool:
    """For a host that `normalise_host` has seen."""
    return ":" in host or host.rpartition(".")[2].isdigit()


def _name_only(host: str) -> str:
    if is_address(host):
        raise ValueError("expected a name, not an IP address")
    if len(name := host.removesuffix(".")) > MAX_NAME_CHARS:
        raise ValueError(f"a name can have at most {MAX_NAME_CHARS} characters")
    return name


def join_endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


Host = Annotated[str, StringConstraints(min_length=1, max_length=300), AfterValidator(normalise_host)]
HostName = Annotated[Host, AfterValidator(_name_only)]
"""Never an address, and with no trailing dot."""
Port = Annotated[int, Field(ge=1, le=65535)]


class PortMonitor(MonitorBase):
    """A monitor that connects to a TCP port."""

    host: Host = Field(description="A host name or an IP address.")
    port: Port

    @property
    def target(self) -> str:
        return join_endpoint(self.host, self.port)

    @property
    def needs(self) -> frozenset[str]:
        """Clouds block outgoing connections to port 25."""
        return frozenset({"smtp"} if self.port == SMTP_PORT else ())
