"""The registry of check types. A type's model.py and check.py are imported only when they are needed."""

from collections.abc import Awaitable, Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from farwatch.checks.model import MonitorBase
from farwatch.fields.type_registry import TypeRegistry

if TYPE_CHECKING:
    from farwatch.checks.session import CheckSession
    from farwatch.results.outcome import Outcome

MONITOR_TYPES: TypeRegistry[MonitorBase] = TypeRegistry(
    {
        "http": "farwatch.checks.http.model:HttpMonitor",
        "flow": "farwatch.checks.flow.model:FlowMonitor",
        "tcp": "farwatch.checks.tcp.model:TcpMonitor",
        "tls": "farwatch.checks.tls.model:TlsMonitor",
        "dns": "farwatch.checks.dns.model:DnsMonitor",
        "ping": "farwatch.checks.ping.model:PingMonitor",
        "domain": "farwatch.checks.domain.model:DomainMonitor",
        "grpc": "farwatch.checks.grpc.model:GrpcMonitor",
        "websocket": "farwatch.checks.websocket.model:WebsocketMonitor",
        "udp": "farwatch.checks.udp.model:UdpMonitor",
        "postgres": "farwatch.checks.postgres.model:PostgresMonitor",
        "mysql": "farwatch.checks.mysql.model:MysqlMonitor",
        "redis": "farwatch.checks.redis.model:RedisMonitor",
        "heartbeat": "farwatch.checks.heartbeat.model:HeartbeatMonitor",
    },
    default="http",
)

SUB_CHECK_TYPES = {"certificate": "tls", "dns": "dns", "domain": "domain"}


@cache
def check_for(kind: str) -> "Callable[[Any, CheckSession, float], Awaitable[Outcome]]":
    """`check(monitor, session, deadline)` returns an outcome or raises `Failure`, by the deadline."""
    package = MONITOR_TYPES.model(kind).__module__.rpartition(".")[0]
    return import_module(f"{package}.check").check  # type: ignore[no-any-return]


@cache
def is_self_reporting(kind: str) -> bool:
    return MONITOR_TYPES.model(kind).self_reporting
