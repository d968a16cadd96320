"""The domain expiry monitor."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from farwatch.checks.endpoints import HostName
from farwatch.checks.model import MonitorBase


def _has_a_suffix(host: str) -> str:
    if "." not in host:
        raise ValueError("expected a domain such as example.com")
    return host


class DomainMonitor(MonitorBase):
    unused_fields: ClassVar = ("down_after", "invert")

    type: Literal["domain"] = "domain"
    interval: Annotated[float, MonitorBase.model_fields["interval"]] = 24 * 3600
    spread: Annotated[Literal["all", "rotate"], MonitorBase.model_fields["spread"]] = "rotate"
    host: Annotated[HostName, AfterValidator(_has_a_suffix)] = Field(
        description="A registered domain, or any name under it."
    )

    @model_validator(mode="after")
    def _judges_only_the_date(self) -> Self:
        for name in self.unused_fields:
            if getattr(self, name):
                raise ValueError(f"{name} does not apply to a domain monitor, which asks a registry")
        return self

    @property
    def target(self) -> str:
        return self.host
