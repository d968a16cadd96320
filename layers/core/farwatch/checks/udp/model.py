"""The UDP monitor."""

from typing import Literal, Self

from pydantic import model_validator

from farwatch.checks.endpoints import PortMonitor
from farwatch.checks.exchange import ExchangeMonitor
from farwatch.checks.model import CHECKS_V2


class UdpMonitor(ExchangeMonitor, PortMonitor):
    shown_first = ("send", "send_base64", "expect.contains")

    type: Literal["udp"] = "udp"

    @model_validator(mode="after")
    def _sends_something(self) -> Self:
        if not (self.send or self.send_base64):
            raise ValueError("a UDP server only answers what it is sent: give send or send_base64")
        return self

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({CHECKS_V2})

    @property
    def sent_bytes(self) -> int:
        return 28 + len(self.payload)
