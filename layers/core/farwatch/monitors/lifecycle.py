"""Pausing, deleting, restoring and tagging monitors. `expect` is the version that was read, or None."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal

from farwatch.backends import Backend
from farwatch.backends.parallel import chunks
from farwatch.fields.errors import BadInput
from farwatch.monitors.record import MONITORS, Monitor, MonitorRef
from farwatch.monitors.resource import MONITOR_RESOURCE
from farwatch.monitors.store import Change, save_monitors, spec_of
from farwatch.monitors.trash import can_be_restored
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import Clash, NotFound

Action = Literal["pause", "resume", "delete", "restore", "tag", "untag"]

_TRIED_TOGETHER = 12


def get_monitor(
    backend: Backend, actor: Actor, monitor_id: str, *, deleted_too: bool = False
) -> Stored[Monitor]:
    return MONITOR_RESOURCE.find(backend, actor, monitor_id, deleted_too=deleted_too)


def act_on_monitor(
    backend: Backend, actor: Actor, monitor_id: str, action: Action, expect: str | None = None
) -> Stored[Monitor]:
    return _change(backend, actor, monitor_id, expect, lambda stored: _decided(backend, stored, action, ()))


def restore_monitor(
    backend: Backend, actor: Actor, monitor_id: str, *, name: str | None = None, paused: bool = False
) -> Stored[Monitor]:
    """Under a new `name` if its own has been taken, and `paused` if its plan no longer allows it to run."""

    def decide(stored: Stored[Monitor]) -> Change:
        change = _decided(backend, stored, "restore", ())
        spec = MONITOR_RESOURCE.parse({"name": name}, change.spec, merge=True) if name else change.spec
        paused_by = change.paused_by or ("user" if paused else None)
        return Change(stored, spec, change.source, paused_by, vetted=not paused_by)

    return _change(backend, actor, monitor_id, None, decide)


def act_on_many(
    backend: Backend, actor: Actor, monitor_ids: Sequence[str], action: Action, tags: Sequence[str] = ()
) -> dict[str, str | None]:
    """For each id, why it was refused, or None. One refusal does not stop the others."""
    actor.require(Permission.MONITORS)
    refusals: dict[str, str | None] = dict.fromkeys(monitor_ids)

    def attempt(ids: Sequence[str]) -> None:
        refs = [MonitorRef(actor.workspace, monitor_id) for monitor_id in ids]
        found = MONITORS.get_many(backend, refs)
        changes = [_decided(backend, found.get(ref), action, tags) for ref in refs]
        save_monitors(backend, actor, changes)

    # A group this small is one transaction, so if one is refused, none of the group has changed.
    for some in chunks(list(refusals), _TRIED_TOGETHER):
        with suppress(BadInput):
            attempt(some)
            continue
        for monitor_id in some:
            try:
                attempt([monitor_id])
            except BadInput as refusal:
                refusals[monitor_id] = str(refusal)
    return refusals


def _decided(backend: Backend, stored: Stored[Monitor] | None, action: Action, tags: Sequence[str]) -> Change:
    if not stored or (stored.value.deleted_ms and action != "restore"):
        raise NotFound("there is no such monitor")
    monitor = stored.value
    match action:
        case "pause":
            return Change.of(backend, stored, paused_by="user", vetted=False)
        case "resume":
            return Change.of(backend, stored, paused_by=None)
        case "delete":
            return Change.of(backend, stored, deleted_ms=backend.clock.now_ms(), vetted=False)
        case "restore":
            if not monitor.deleted_ms:
                raise Clash("the monitor is not deleted")
            if not can_be_restored(backend, monitor):
                raise Clash("the monitor was deleted too long ago to be restored")
            return Change.of(backend, stored, deleted_ms=None, vetted=not monitor.paused_by)
    wanted = [*monitor.tags, *tags] if action == "tag" else [tag for tag in monitor.tags if tag not in tags]
    spec = MONITOR_RESOURCE.parse(
        {"tags": list(dict.fromkeys(wanted))}, spec_of(backend, monitor), merge=True
    )
    return Change.of(backend, stored, spec=spec, vetted=False)


def _change(
    backend: Backend,
    actor: Actor,
    monitor_id: str,
    expect: str | None,
    decide: Callable[[Stored[Monitor]], Change],
) -> Stored[Monitor]:
    actor.require(Permission.MONITORS)
    return MONITOR_RESOURCE.update(
        lambda: get_monitor(backend, actor, monitor_id, deleted_too=True),
        expect,
        lambda stored: save_monitors(backend, actor, [decide(stored)])[0],
    )
