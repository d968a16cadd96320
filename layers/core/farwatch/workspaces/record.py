"""The workspace record.

`default` exists before anything is written about it, so that `farwatch serve -f` needs no sign-up.
"""

from collections.abc import Callable, Iterator
from functools import partial
from secrets import token_hex

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.table import ABSENT, Item
from farwatch.events import outbox
from farwatch.events.payloads import Payload
from farwatch.store.collection import Collection, Stored
from farwatch.store.rounds import Job, take_turn
from farwatch.workspaces.errors import NotFound

DEFAULT = "default"
SCRATCH_PREFIX = "scratch-"
"""Of the id of a live check's workspace."""


class Workspace(Struct, omit_defaults=True):
    id: str
    name: str
    created_ms: int = 0
    deleted_ms: int | None = None
    plan: str | None = None
    trial_plan: str | None = None
    trial_ends_ms: int = 0
    require_sso: str | None = None
    """The name of the provider that every session in it must come from."""
    require_second_factor: bool = False


def trial_end_ms(workspace: Workspace, now_ms: int) -> int | None:
    """None unless a trial is running."""
    return workspace.trial_ends_ms if now_ms < workspace.trial_ends_ms else None


WORKSPACES = Collection("workspaces", "{workspace}", Workspace, "A workspace and its plan")


def decode_workspace(workspace: str, item: Item | None) -> Stored[Workspace] | None:
    if item:
        return WORKSPACES.decode(item)
    default = Stored(WORKSPACES.key(DEFAULT), Workspace(DEFAULT, "Default"), ABSENT)
    return default if workspace == DEFAULT else None


def load_workspace(backend: Backend, workspace: str) -> Stored[Workspace] | None:
    """A deleted one too, until it has been purged."""
    return decode_workspace(workspace, backend.table.get(WORKSPACES.key(workspace)))


def live_workspace(backend: Backend, workspace: str) -> Stored[Workspace]:
    stored = load_workspace(backend, workspace)
    if not stored or stored.value.deleted_ms:
        raise NotFound(f"there is no workspace {workspace!r}")
    return stored


def is_deleted(backend: Backend, workspace: str) -> bool:
    """True from its deletion until the end of its purge, which removes the record."""
    stored = load_workspace(backend, workspace)
    return bool(stored and stored.value.deleted_ms)


def list_workspaces(backend: Backend, after: str | None = None) -> Iterator[Workspace]:
    """In order of id, lazily. Includes `default`, and deleted ones that are not yet purged."""
    default = load_workspace(backend, DEFAULT) if (after or "") < DEFAULT else None
    for item in WORKSPACES.items(backend, after=after):
        if default and item.key.sort >= DEFAULT:
            yield default.value
            default = None
        if item.key.sort != DEFAULT:
            yield WORKSPACES.decode(item).value
    if default:
        yield default.value


def workspace_ids(backend: Backend) -> list[str]:
    return [workspace.id for workspace in list_workspaces(backend)]


def is_scratch(workspace: str) -> bool:
    return workspace.startswith(SCRATCH_PREFIX)


def list_tenants(backend: Backend, after: str | None = None) -> Iterator[Workspace]:
    """The workspaces that the operator is shown."""
    return (found for found in list_workspaces(backend, after) if not is_scratch(found.id))


def visit_workspaces(
    backend: Backend, name: str, every_ms: int, work: Callable[[Backend, str], None]
) -> None:
    """A round of background work with one job for each workspace."""

    def jobs_after(after: str | None) -> Iterator[Job]:
        return ((found.id, partial(work, backend, found.id)) for found in list_workspaces(backend, after))

    take_turn(backend, name, every_ms, jobs_after)


def workspace_event(backend: Backend, workspace: str, kind: str, data: Payload | None = None) -> outbox.Event:
    """An event that has an effect, goes to no channel, and is ordered with no other."""
    return outbox.Event(
        workspace, f"ws-{token_hex(8)}", 1, kind, backend.clock.now_ms(), data or Payload(), channels=()
    )
