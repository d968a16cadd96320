"""The TCP monitor."""

from typing import Literal

from farwatch.checks.endpoints import HANDSHAKE_BYTES, HANDSHAKE_COST_S, OptionalTlsMonitor
from farwatch.checks.exchange import ExchangeMonitor
from farwatch.checks.model import CHECKS_V2


class TcpMonitor(ExchangeMonitor, OptionalTlsMonitor):
    type: Literal["tcp"] = "tcp"

    @property
    def needs(self) -> frozenset[str]:
        newer = self.tls or self.send_base64 or self.expect.contains_base64
        return super().needs | {CHECKS_V2} if newer else super().needs

    @property
    def repeatable(self) -> bool:
        return not self.payload

    @property
    def cpu_cost_s(self) -> float:
        return super().cpu_cost_s + (HANDSHAKE_COST_S if self.tls else 0)

    @property
    def sent_bytes(self) -> int:
        return 220 + len(self.payload) + (HANDSHAKE_BYTES if self.tls else 0)
