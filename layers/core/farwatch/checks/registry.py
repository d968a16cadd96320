"""The check types. Each one's module is imported only when a check of that type runs."""

from collections.abc import Awaitable, Callable
from functools import cache
from importlib import import_module
from typing import Any

from farwatch.checks.session import Session
from farwatch.results.outcome import Outcome

Check = Callable[[Any, Session, float], Awaitable[Outcome]]
"""`check(monitor, session, deadline)`: returns an outcome or raises `Failure`, by the deadline."""

_MODULES = {
    "http": "farwatch.checks.http.check",
    "tcp": "farwatch.checks.tcp.check",
    "tls": "farwatch.checks.tls.check",
    "dns": "farwatch.checks.dns.check",
    "ping": "farwatch.checks.ping.check",
    "domain": "farwatch.checks.domain.check",
}


@cache
def check_for(kind: str) -> Check:
    check: Check = import_module(_MODULES[kind]).check
    return check
