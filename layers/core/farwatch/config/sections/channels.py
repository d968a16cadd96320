"""The `channels` section."""

from collections.abc import Sequence

import msgspec

from farwatch.alerts import manage
from farwatch.backends import Backend
from farwatch.backends.table import Key, Put
from farwatch.channels.model import MAX_CHANNELS, ChannelBase
from farwatch.channels.store import CHANNEL_COUNT, CHANNELS, Channel, channel_write, open_channel
from farwatch.channels.wake import wake
from farwatch.fields.problems import FieldProblem, InvalidFields
from farwatch.fields.secrecy import field_changes
from farwatch.store import records
from farwatch.store.collection import Stored
from farwatch.workspaces import audit
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import OverLimit

RECORD = Channel
PERMISSION = Permission.CHANNELS
spec_of = open_channel


def folder(workspace: str) -> Key:
    return CHANNELS.key(workspace, "")


def room(backend: Backend, workspace: str) -> int:
    return MAX_CHANNELS - len(list(CHANNELS.scan(backend, workspace)))


def objections(_backend: Backend, workspace: str, specs: Sequence[ChannelBase]) -> list[list[FieldProblem]]:
    return [manage.objections(workspace, spec) for spec in specs]


def write(
    backend: Backend, actor: Actor, changes: Sequence[tuple[Stored[Channel] | None, ChannelBase, str | None]]
) -> None:
    for before, spec, source in changes:
        if problems := manage.objections(actor.workspace, spec):
            raise InvalidFields(problems)
        put = channel_write(backend, actor.workspace, before, spec, source)
        channel = msgspec.json.decode(put.body, type=Channel)
        changed = field_changes(open_channel(backend, before.value), spec) if before else []
        action, fields = "channel.edited" if before else "channel.created", [each.field for each in changed]
        entry = audit.entry(backend, actor, action, channel.id, spec.name, source=source, fields=fields)
        backend.table.write(put, entry, *([] if before else [_place(backend, actor.workspace)]))
        wake(backend, [channel.ref] if before else [])


def remove(backend: Backend, actor: Actor, found: Sequence[Stored[Channel]]) -> None:
    for stored in found:
        manage.delete_channel(backend, actor, stored.value.id, stored.version)


def _place(backend: Backend, workspace: str) -> Put:
    counted = records.version_of(backend.table.get(CHANNEL_COUNT.key(workspace)))
    if (free := room(backend, workspace)) < 1:
        raise OverLimit(f"a workspace can have at most {MAX_CHANNELS} channels")
    return records.put(CHANNEL_COUNT.key(workspace), MAX_CHANNELS - free + 1, counted)
