"""Creating, editing and removing channels, for someone."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec import Struct

from farwatch.alerts.audience import hears_outages
from farwatch.alerts.settings import alert_settings
from farwatch.backends import Backend
from farwatch.backends.table import Delete, Item, Put
from farwatch.channels.model import CHANNEL_TYPES, MAX_CHANNELS, ChannelBase
from farwatch.channels.store import CHANNEL_COUNT, CHANNELS, Channel, channel_write, open_channel
from farwatch.channels.wake import wake
from farwatch.fields.problems import FieldProblem, InvalidFields
from farwatch.fields.secrecy import Path, field_changes, fields_of, hidden_paths
from farwatch.monitors.listing import Listed, every_line
from farwatch.store import records
from farwatch.store.collection import Stored
from farwatch.workspaces import audit
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import Clash, NotFound, OverLimit, require_version


class Affected(Struct, gc=False):
    monitor: Listed
    silenced: bool
    """No other channel would hear of its outages."""


def find_channel(backend: Backend, actor: Actor, channel: str) -> Stored[Channel]:
    """By its id, or else its name."""
    actor.require(Permission.READ)
    found = [
        one for one in CHANNELS.scan(backend, actor.workspace) if channel in (one.value.id, one.value.name)
    ]
    if not found:
        raise NotFound(f"there is no channel {channel!r}")
    return max(found, key=lambda one: one.value.id == channel)


def objections(workspace: str, spec: ChannelBase) -> list[FieldProblem]:
    """What the operator has not made possible. Sending checks again, because settings change."""
    settings, arn = alert_settings(), getattr(spec, "topic_arn", None)
    if arn and not settings.allows_topic(workspace, arn):
        return [FieldProblem(("topic_arn",), "the operator has not allowed it in FARWATCH_SNS_TOPICS")]
    if spec.type == "email" and not settings.has_mail:
        return [FieldProblem(("type",), "email needs the operator's FARWATCH_MAIL_FROM, and SMTP or SES")]
    return []


def create_channel(backend: Backend, actor: Actor, fields: Mapping[str, Any]) -> Stored[Channel]:
    actor.require(Permission.CHANNELS)
    _refuse([FieldProblem(path, "no value is stored for it") for path in hidden_paths(fields)])
    spec = CHANNEL_TYPES.parse(fields)
    _refuse(objections(actor.workspace, spec))

    def attempt() -> Stored[Channel]:
        counted = records.version_of(backend.table.get(CHANNEL_COUNT.key(actor.workspace)))
        names = [stored.value.name for stored in CHANNELS.scan(backend, actor.workspace)]
        if spec.name in names:
            raise Clash(f"a channel is already named {spec.name!r}")
        if len(names) >= MAX_CHANNELS:
            raise OverLimit(f"a workspace can have at most {MAX_CHANNELS} channels")
        created = _as_stored(put := channel_write(backend, actor.workspace, None, spec, None))
        backend.table.write(
            put,
            records.put(CHANNEL_COUNT.key(actor.workspace), len(names) + 1, counted),
            audit.entry(backend, actor, "channel.created", created.value.id, spec.name, type=spec.type),
        )
        return created

    return records.retry_conflicts(attempt)


def edit_channel(
    backend: Backend, actor: Actor, channel: str, changes: Mapping[str, Any], expect: str | None = None
) -> Stored[Channel]:
    """Fields that are left out stay as they are, as do secrets that are sent back hidden."""
    actor.require(Permission.CHANNELS)

    def attempt() -> Stored[Channel]:
        stored = find_channel(backend, actor, channel)
        require_version(expect, stored.version)
        before = open_channel(backend, stored.value)
        spec = _changed(before, changes)
        _refuse(objections(actor.workspace, spec))
        if spec == before:
            return stored
        put = channel_write(backend, actor.workspace, stored, spec, stored.value.source)
        names = [change.field for change in field_changes(before, spec)]
        backend.table.write(
            put, audit.entry(backend, actor, "channel.edited", stored.value.id, spec.name, fields=names)
        )
        wake(backend, [stored.value.ref])  # What was waiting for a better address goes now.
        return _as_stored(put)

    return records.retry_conflicts(attempt)


def delete_channel(backend: Backend, actor: Actor, channel: str, expect: str | None = None) -> list[Affected]:
    """What it had yet to hear is dropped."""
    actor.require(Permission.CHANNELS)
    stored = find_channel(backend, actor, channel)
    require_version(expect, stored.version)
    affected = affected_by_removal(backend, stored.value)
    entry = audit.entry(
        backend, actor, "channel.deleted", stored.value.id, stored.value.name, monitors=len(affected)
    )
    backend.table.write(Delete(stored.key, stored.version), entry)
    wake(backend, [stored.value.ref])
    return affected


def affected_by_removal(backend: Backend, channel: Channel) -> list[Affected]:
    """Monitors that name it, and those whose outages only it hears. In order of name."""
    others = [
        one.value.route for one in CHANNELS.scan(backend, channel.workspace) if one.value.id != channel.id
    ]
    route = channel.route

    @cache
    def effect(channels: tuple[str, ...] | None, tags: tuple[str, ...]) -> tuple[bool, bool]:
        silenced = not any(hears_outages(other, channels, tags) for other in others)
        relies = silenced and hears_outages(route, channels, tags)
        return relies or channel.name in (channels or ()), silenced

    affected = []
    for line in every_line(backend, channel.workspace)[1]:
        matters, silenced = effect(line.channels, line.tags)
        if matters:
            affected.append(Affected(line, silenced))
    return sorted(affected, key=lambda one: one.monitor.name)


def _changed(before: ChannelBase, changes: Mapping[str, Any]) -> ChannelBase:
    """Whoever may edit a channel may not read its secrets, so they cannot have them sent elsewhere."""
    shown, revealed = fields_of(before), fields_of(before, reveal=True)
    fields = {
        name: dict(value) if isinstance(value, dict) else value
        for name, value in {**shown, **changes}.items()
    }
    kept, stored = list(hidden_paths(fields)), set(hidden_paths(shown))
    _refuse([FieldProblem(path, "no value is stored for it") for path in kept if path not in stored])
    for path in kept:
        _holder(fields, path)[path[-1]] = _holder(revealed, path)[path[-1]]
    if fields["type"] != before.type:
        _refuse([FieldProblem(("type",), "cannot be changed: create another channel")])
    spec = CHANNEL_TYPES.parse(fields)
    if spec.name != before.name:
        _refuse([FieldProblem(("name",), "cannot be changed, because monitors refer to it")])
    if spec.origin != before.origin:
        _refuse([FieldProblem(path, "the host changed, so give this secret again, or null") for path in kept])
    return spec


def _holder(fields: Any, path: Path) -> Any:
    return _holder(fields[path[0]], path[1:]) if len(path) > 1 else fields


def _refuse(problems: list[FieldProblem]) -> None:
    if problems:
        raise InvalidFields(problems)


def _as_stored(put: Put) -> Stored[Channel]:
    return records.decode(Item(put.key, put.body, put.version), Channel)
