"""The workspace of a live check. It has no members and no limits, and no list shows it.

It comes with a target and an alert receiver, which the API serves at one secret path for half an hour.
"""

from secrets import token_hex

from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.table import ABSENT
from farwatch.fields.times import MINUTE_MS
from farwatch.store.collection import Collection, Stored
from farwatch.store.retry import retry_conflicts
from farwatch.workspaces import bearer
from farwatch.workspaces.errors import NotFound
from farwatch.workspaces.record import SCRATCH_PREFIX, WORKSPACES, Workspace

LIFETIME_MS = 30 * MINUTE_MS
PATH = "/live-check/{workspace}/{secret}"

_NO_PLAN = "(no limits)"
"""No plan can be defined under this name."""


class LiveTarget(Struct):
    digest: str
    expires_ms: int
    failing: bool = False
    heard: list[str] = []
    """The types of the alerts that have arrived since `failing` last changed, each once."""


LIVE_TARGETS = Collection(
    "live-check#{workspace}", "target", LiveTarget, "The target of a live check, for half an hour"
)


def create_scratch_workspace(backend: Backend) -> tuple[str, str]:
    """Its id, and the secret in the path of its target."""
    now_ms, secret = backend.clock.now_ms(), bearer.new_secret()
    workspace = Workspace(SCRATCH_PREFIX + token_hex(8), "Live check", now_ms, plan=_NO_PLAN)
    target = LiveTarget(bearer.digest(secret), now_ms + LIFETIME_MS)
    backend.table.write(
        WORKSPACES.put(workspace, workspace.id, expect=ABSENT),
        LIVE_TARGETS.put(target, workspace.id, expires_ms=target.expires_ms),
    )
    return workspace.id, secret


def find_target(backend: Backend, workspace: str, secret: str) -> Stored[LiveTarget]:
    stored = LIVE_TARGETS.get(backend, workspace)
    if not stored or not bearer.matches(secret, stored.value.digest):
        raise NotFound("there is no such live check")
    return stored


def set_failing(backend: Backend, workspace: str, *, failing: bool) -> None:
    def attempt() -> None:
        if stored := LIVE_TARGETS.get(backend, workspace):
            _save(backend, stored, replace(stored.value, failing=failing, heard=[]))

    retry_conflicts(attempt)


def note_alert(backend: Backend, workspace: str, kind: str) -> None:
    def attempt() -> None:
        if (stored := LIVE_TARGETS.get(backend, workspace)) and kind not in stored.value.heard:
            _save(backend, stored, replace(stored.value, heard=[*stored.value.heard, kind]))

    retry_conflicts(attempt)


def _save(backend: Backend, stored: Stored[LiveTarget], target: LiveTarget) -> None:
    backend.table.write(LIVE_TARGETS.replace(stored, target, target.expires_ms))
