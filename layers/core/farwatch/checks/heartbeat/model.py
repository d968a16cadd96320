"""The heartbeat monitor: a job calls us, and silence is the failure."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from farwatch.checks.model import MonitorBase
from farwatch.fields.base import Duration, between
from farwatch.fields.calendar import Cron, TimeZone

_APPLICABLE = ("name", "id", "type", "tags", "description", "runbook", "channels", "depends_on")


class HeartbeatMonitor(MonitorBase):
    self_reporting = True
    unused_fields = tuple(name for name in MonitorBase.model_fields if name not in _APPLICABLE)
    why_unused = ", which has period or cron, and grace"
    shown_first = ("period", "cron", "timezone", "grace")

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
        if (self.period is None) == (self.cron is None):
            raise ValueError("a heartbeat needs either period or cron")
        return self

    @property
    def target(self) -> str:
        return "heartbeat"
