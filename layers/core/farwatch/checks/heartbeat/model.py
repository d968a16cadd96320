"""The heartbeat monitor: a job calls us, and silence is the failure."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from farwatch.checks.model import MonitorBase
from farwatch.fields.base import Duration, between
from farwatch.fields.calendar import Cron, TimeZone

FOR_PROBES = (
    "timeout",
    "locations",
    "spread",
    "failure_threshold",
    "retry_after",
    "degraded_after",
    "down_after",
    "invert",
    "recovery_threshold",
    "warn_days",
)


class HeartbeatMonitor(MonitorBase):
    unused_fields: ClassVar = ("interval", *FOR_PROBES)

    type: Literal["heartbeat"] = "heartbeat"
    period: Annotated[Duration, between("10s", "366d")] | None = Field(
        None, description="Time between pings."
    )
    cron: Cron | None = Field(None, description="When the job runs, instead of a period.")
    timezone: TimeZone = Field("UTC", description="Of the cron expression.")
    grace: Annotated[Duration, between("1s", "30d")] = Field(
        60, description="How late a ping may be, and how long a job may take after its start signal."
    )

    @model_validator(mode="after")
    def _has_one_schedule(self) -> Self:
        for name in self.unused_fields:
            if getattr(self, name) != MonitorBase.model_fields[name].default:
                raise ValueError(f"{name} does not apply to a heartbeat, which has period or cron, and grace")
        if (self.period is None) == (self.cron is None):
            raise ValueError("a heartbeat needs either period or cron")
        return self

    @property
    def target(self) -> str:
        return "heartbeat"
