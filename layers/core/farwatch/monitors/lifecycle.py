"""What people do to monitors. `expect` is the version that they read, or None if they do not mind."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.parallel import chunks
from farwatch.checks.model import MonitorBase
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.errors import BadInput
from farwatch.fields.secrecy import fields_of, with_stored_secrets
from farwatch.monitors.listing import monitors_using
from farwatch.monitors.record import MONITORS, Monitor, MonitorRef
from farwatch.monitors.store import Change, save_monitors, spec_of
from farwatch.monitors.trash import can_be_restored
from farwatch.store import records
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import Clash, NotFound, Stale, require_version

Action = Literal["pause", "resume", "delete", "restore", "tag", "untag"]

_TRIED_TOGETHER = 12


def get_monitor(
    backend: Backend, actor: Actor, monitor_id: str, *, deleted_too: bool = False
) -> Stored[Monitor]:
    actor.require(Permission.READ)
    stored = records.load(backend.table, MonitorRef(actor.workspace, monitor_id).key, Monitor)
    return _found(stored, deleted_too=deleted_too)


def parse_monitor(
    fields: Mapping[str, Any], before: MonitorBase | None = None, *, merge: bool = False
) -> MonitorBase:
    """With `merge`, `fields` are a JSON merge patch of `before`. Raises `InvalidFields`."""
    whole = _merged(fields_of(before), fields) if before and merge else fields
    return MONITOR_TYPES.parse(with_stored_secrets(whole, before))


def create_monitor(
    backend: Backend, actor: Actor, fields: Mapping[str, Any], *, paused: bool = False
) -> Stored[Monitor]:
    return save_monitors(
        backend, actor, [Change(None, parse_monitor(fields), None, "user" if paused else None)]
    )[0]


def edit_monitor(
    backend: Backend,
    actor: Actor,
    monitor_id: str,
    fields: Mapping[str, Any],
    *,
    merge: bool,
    paused: bool | None = None,
    expect: str | None = None,
) -> Stored[Monitor]:
    def decide(stored: Stored[Monitor]) -> Change:
        spec = parse_monitor(fields, spec_of(backend, _found(stored).value), merge=merge)
        paused_by = None if paused is False else stored.value.paused_by or ("user" if paused else None)
        return Change.of(backend, stored, spec=spec, paused_by=paused_by)

    before, after = _change(backend, actor, monitor_id, expect, decide)
    if before.name != after.value.name:
        dependants = monitors_using(backend, actor.workspace, depends_on=before.name)
        follow_rename(backend, actor, before.name, after.value.name, [monitor.id for monitor in dependants])
    return after


def follow_rename(backend: Backend, actor: Actor, old: str, new: str, dependants: Sequence[str]) -> None:
    """If this is cut short, those left depend on nothing, and so alert more rather than less."""

    def attempt() -> None:
        changes = []
        for stored in MONITORS.get_many(
            backend, [MonitorRef(actor.workspace, each) for each in dependants]
        ).values():
            spec = spec_of(backend, stored.value)
            if old in spec.depends_on and not stored.value.deleted_ms:
                names = tuple(dict.fromkeys(new if name == old else name for name in spec.depends_on))
                followed = spec.model_copy(update={"depends_on": names})
                changes.append(Change.of(backend, stored, spec=followed, vetted=False))
        try:
            save_monitors(backend, actor, changes)
        except Stale:
            raise Conflict from None

    records.retry_conflicts(attempt)


def act_on_monitor(
    backend: Backend, actor: Actor, monitor_id: str, action: Action, expect: str | None = None
) -> Stored[Monitor]:
    return _change(backend, actor, monitor_id, expect, lambda stored: _decided(backend, stored, action, ()))[
        1
    ]


def restore_monitor(
    backend: Backend, actor: Actor, monitor_id: str, *, name: str | None = None, paused: bool = False
) -> Stored[Monitor]:
    """Under a new `name` if its own has been taken, and `paused` if its plan no longer allows it to run."""

    def decide(stored: Stored[Monitor]) -> Change:
        change = _decided(backend, stored, "restore", ())
        spec = parse_monitor({"name": name}, change.spec, merge=True) if name else change.spec
        paused_by = change.paused_by or ("user" if paused else None)
        return Change(stored, spec, change.source, paused_by, vetted=not paused_by)

    return _change(backend, actor, monitor_id, None, decide)[1]


def act_on_many(
    backend: Backend, actor: Actor, monitor_ids: Sequence[str], action: Action, tags: Sequence[str] = ()
) -> dict[str, str | None]:
    """For each id, why it was refused, or None. One refusal does not stop the others."""
    actor.require(Permission.MONITORS)
    refusals: dict[str, str | None] = dict.fromkeys(monitor_ids)

    def attempt(ids: Sequence[str]) -> None:
        refs = [MonitorRef(actor.workspace, monitor_id) for monitor_id in ids]
        found = MONITORS.get_many(backend, refs)
        changes = [_decided(backend, _found(found.get(ref), deleted_too=True), action, tags) for ref in refs]
        save_monitors(backend, actor, changes)

    # So few fit one transaction, so a refusal of any has changed none.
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


def _decided(backend: Backend, stored: Stored[Monitor], action: Action, tags: Sequence[str]) -> Change:
    monitor = _found(stored, deleted_too=action == "restore").value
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
    spec = parse_monitor({"tags": list(dict.fromkeys(wanted))}, spec_of(backend, monitor), merge=True)
    return Change.of(backend, stored, spec=spec, vetted=False)


def _change(
    backend: Backend,
    actor: Actor,
    monitor_id: str,
    expect: str | None,
    decide: Callable[[Stored[Monitor]], Change],
) -> tuple[Monitor, Stored[Monitor]]:
    actor.require(Permission.MONITORS)

    def attempt() -> tuple[Monitor, Stored[Monitor]]:
        stored = get_monitor(backend, actor, monitor_id, deleted_too=True)
        require_version(expect, stored.version)
        try:
            return stored.value, save_monitors(backend, actor, [decide(stored)])[0]
        except Stale:
            raise Conflict from None

    return records.retry_conflicts(attempt)


def _found(stored: Stored[Monitor] | None, *, deleted_too: bool = False) -> Stored[Monitor]:
    if not stored or (stored.value.deleted_ms and not deleted_too):
        raise NotFound("there is no such monitor")
    return stored


def _merged(fields: object, patch: Mapping[str, Any]) -> dict[str, Any]:
    """RFC 7386."""
    merged = dict(fields) if isinstance(fields, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = _merged(merged.get(name), value) if isinstance(value, dict) else value
    return merged
