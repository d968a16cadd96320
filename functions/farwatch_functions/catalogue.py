"""The one list of functions, from which the CDK app and the local server both run them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Function:
    """Its handler is `farwatch_functions.<name>.handler`. `farwatch.backends.queues` says what feeds it."""

    timeout_s: int
    memory_mb: int
    every_minutes: int | None = None
    regional: bool = False
    duckdb: bool = False


FUNCTIONS = {
    "api": Function(timeout_s=29, memory_mb=1024),
    "tick": Function(timeout_s=120, memory_mb=256, every_minutes=1),
    "probe": Function(timeout_s=180, memory_mb=512, regional=True),
    "drain": Function(timeout_s=120, memory_mb=512),
    "notify": Function(timeout_s=120, memory_mb=512),
    "publish": Function(timeout_s=40, memory_mb=512),
    "compact": Function(timeout_s=600, memory_mb=1769, every_minutes=5, duckdb=True),
}

TICK_STEPS = ("dispatch", "canary", "sweep")
"""The handlers that `tick` calls. The local server gives each a schedule of its own."""


def function_for(handler: str) -> Function:
    return FUNCTIONS["tick" if handler in TICK_STEPS else handler]
