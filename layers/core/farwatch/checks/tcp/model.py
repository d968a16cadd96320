"""The TCP monitor."""

from typing import Literal

from pydantic import Field

from farwatch.checks.endpoints import PortMonitor
from farwatch.fields.base import Model, Secret

MAX_SEND_CHARS = 4096


class TcpExpect(Model):
    contains: str | None = Field(
        None, min_length=1, max_length=1000, description="Text that the server must send, in any case."
    )


class TcpMonitor(PortMonitor):
    type: Literal["tcp"] = "tcp"
    send: Secret | None = Field(None, max_length=MAX_SEND_CHARS, description="Text to send once connected.")
    expect: TcpExpect = TcpExpect.model_construct()

    @property
    def repeatable(self) -> bool:
        return not self.send
