"""The registry of monitor models."""

from farwatch.checks.model import MonitorBase
from farwatch.fields.type_registry import TypeRegistry

MONITOR_TYPES: TypeRegistry[MonitorBase] = TypeRegistry(
    {
        "http": "farwatch.checks.http.model:HttpMonitor",
        "tcp": "farwatch.checks.tcp.model:TcpMonitor",
        "tls": "farwatch.checks.tls.model:TlsMonitor",
        "dns": "farwatch.checks.dns.model:DnsMonitor",
        "ping": "farwatch.checks.ping.model:PingMonitor",
        "domain": "farwatch.checks.domain.model:DomainMonitor",
        "heartbeat": "farwatch.checks.heartbeat.model:HeartbeatMonitor",
    },
    default="http",
)
