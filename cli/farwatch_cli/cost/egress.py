"""The bytes that a check sends to the internet, packet headers included. What it receives is free."""

from farwatch.checks.http.model import HttpMonitor
from farwatch.checks.model import MonitorBase

HTTP_BYTES = 560
HTTPS_BYTES = 1290
"""Both as `python -m benchmarks cost` measures them. The others follow from their packets."""
_OTHER_BYTES = {"tcp": 220, "tls": 1000, "domain": HTTPS_BYTES, "dns": 100}


def sent_bytes(monitor: MonitorBase) -> int:
    """A ping is not listed, because only self-hosted nodes can send one."""
    if not isinstance(monitor, HttpMonitor):
        return _OTHER_BYTES.get(monitor.type, 0)
    own = len(monitor.url) + len(monitor.body.get_secret_value() if monitor.body else "")
    own += sum(len(name) + len(value.get_secret_value()) for name, value in (monitor.headers or {}).items())
    return own + (HTTPS_BYTES if monitor.url.startswith("https:") else HTTP_BYTES)
