"""Why a check failed."""

from msgspec import Struct


class Assertion(Struct):
    """One expectation, and what became of it."""

    subject: str
    """`status`, `body`, `header NAME` or `json PATH`."""
    expected: str
    actual: str
    passed: bool


class Diagnosis(Struct, omit_defaults=True):
    """What someone would want to know about a failure. Never holds a secret. At most 4 KB without `body`."""

    address: str | None = None
    redirects: list[str] = []
    http_version: str | None = None
    headers: list[tuple[str, str]] = []
    assertions: list[Assertion] = []
    """Those that failed come first."""
    body: bytes | None = None
    """Kept by a recheck only. The drain moves it to a blob, so it is never in a stored record."""
