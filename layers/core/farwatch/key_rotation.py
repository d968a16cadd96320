"""Rotating the keys that seal secrets.

`rotate_keys` makes new current keys. Each sweep then re-seals a bounded share of what is stored, from a
cursor. Old keys open values until `retire_keys`, which is the operator's decision, as backups need them.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.parallel import chunks_by_weight
from farwatch.backends.table import ABSENT, MAX_TRANSACTION_BYTES, Delete, Item, Key, Put, Write
from farwatch.channels.store import CHANNELS
from farwatch.fields.durations import describe_duration
from farwatch.fields.times import DAY_MS, MINUTE_MS
from farwatch.monitors import shards
from farwatch.monitors.record import Monitor, MonitorRef
from farwatch.monitors.shards import ENTRIES
from farwatch.store import records
from farwatch.store.vault import RING_FRESH_MS, Purpose, Unreadable, vault
from farwatch.workspaces import audit
from farwatch.workspaces.access import Actor
from farwatch.workspaces.audit import PLATFORM
from farwatch.workspaces.billing import SIGNING_SECRET
from farwatch.workspaces.errors import Clash
from farwatch.workspaces.record import list_workspaces

log = logging.getLogger(__name__)

SETTLE_MS = RING_FRESH_MS + 2 * MINUTE_MS
"""By then every process seals under the new key, and whatever it sealed before has been written."""
RETIRE_AFTER_MS = DAY_MS
"""Queued checks, jobs and mail are not re-sealed. They are all done or dropped well within this."""
MONITORS_PER_STEP = 1000
WORKSPACES_PER_STEP = 100

_ROTATION = Key("platform", "rotation")
_LOCK = Key("platform", "rotation-lock")
_MONITORS_PER_TRANSACTION = 32
"""Each writes its record, its entry and, at worst, a shard of its own."""


class Rotation(Struct, omit_defaults=True):
    started_ms: int
    done_with: str | None = None
    """The last workspace that is finished."""
    partway: tuple[str, str] | None = None
    """A workspace, and the last of its monitors that is finished."""
    resealed: int = 0
    finished_ms: int | None = None


def rotate_keys(backend: Backend, operator: Actor) -> Rotation:
    rotation = Rotation(backend.clock.now_ms())
    with _turn(backend):
        # Recorded first: after a crash, there are never old keys that no re-sealing is due for.
        backend.table.write(records.put(_ROTATION, rotation), audit.entry(backend, operator, "keys.rotated"))
        for purpose in get_args(Purpose):
            vault(backend, purpose).rotate()
    return rotation


def load_rotation(backend: Backend) -> Rotation | None:
    stored = records.load(backend.table, _ROTATION, Rotation)
    return stored.value if stored else None


def old_keys(backend: Backend) -> int:
    return sum(vault(backend, purpose).old_keys() for purpose in get_args(Purpose))


def continue_rotation(backend: Backend) -> None:
    """One read when there is nothing to do. Any step may be repeated."""
    stored, now_ms = records.load(backend.table, _ROTATION, Rotation), backend.clock.now_ms()
    if not stored or stored.value.finished_ms or now_ms < stored.value.started_ms + SETTLE_MS:
        return
    rotation, room = stored.value, MONITORS_PER_STEP
    workspaces = list(islice(list_workspaces(backend, rotation.done_with), WORKSPACES_PER_STEP))
    for workspace in workspaces:
        after = rotation.partway[1] if rotation.partway and rotation.partway[0] == workspace.id else None
        items = list(backend.table.query(_monitors_of(workspace.id), after=after, limit=room))
        for some in chunks_by_weight(items, _weight, MAX_TRANSACTION_BYTES):
            rotation.resealed += records.retry_conflicts(partial(_reseal_monitors, backend, some))
        room -= len(items)
        if not room:
            rotation.partway = workspace.id, items[-1].key.sort
            break
        rotation.resealed += records.retry_conflicts(partial(_reseal_channels, backend, workspace.id))
        rotation.done_with, rotation.partway = workspace.id, None
    else:
        if len(workspaces) < WORKSPACES_PER_STEP:
            rotation.resealed += records.retry_conflicts(partial(_reseal_signing_secret, backend))
            rotation.finished_ms = now_ms
    with suppress(Conflict):  # Another step got there first, or a new rotation starts over.
        backend.table.write(records.put(_ROTATION, rotation, stored.version))


def retire_keys(backend: Backend, operator: Actor) -> int:
    """Forget the old keys, having looked that nothing stored still needs one. Returns how many."""
    with _turn(backend):
        if not (count := old_keys(backend)):
            return 0
        rotation = load_rotation(backend)
        if not rotation or not rotation.finished_ms:
            raise Clash("secrets are still being re-sealed, which the running deployment does by itself")
        if (wait_ms := rotation.finished_ms + RETIRE_AFTER_MS - backend.clock.now_ms()) > 0:
            raise Clash(f"queued work may still need the old keys: wait {describe_duration(wait_ms / 1000)}")
        if left := list(islice(_under_old_keys(backend), 10)):
            raise Clash(f"still sealed under an old key (rotate again, or delete them): {', '.join(left)}")
        for purpose in get_args(Purpose):
            vault(backend, purpose).retire()
        audit.log(backend, operator, "keys.retired", keys=count)
    return count


@contextmanager
def _turn(backend: Backend) -> Iterator[None]:
    lock = Put(_LOCK, b"1", ABSENT, backend.clock.now_ms() + 30 * MINUTE_MS)
    try:
        backend.table.write(lock)
    except Conflict:
        raise Clash("someone else is changing the keys: try again later") from None
    try:
        yield
    finally:
        backend.table.write(Delete(_LOCK, lock.version))


def _monitors_of(workspace: str) -> str:
    return MonitorRef(workspace, "").key.partition


def _weight(item: Item) -> int:
    """Its entry repeats its check for each sub-check."""
    return max(6 * len(item.body), MAX_TRANSACTION_BYTES // _MONITORS_PER_TRANSACTION)


def _reseal(backend: Backend, purpose: Purpose, sealed: bytes, workspace: str) -> bytes:
    try:
        return vault(backend, purpose).reseal(sealed, workspace)
    except Unreadable:  # One damaged value must not hold up the rest. `retire_keys` names it.
        log.error("a secret of the workspace %s cannot be opened, so it was not re-sealed", workspace)
        return sealed


def _reseal_monitors(backend: Backend, items: Sequence[Item]) -> int:
    """The revision stays, so no check is repeated or discarded. The stamp moves, for new manifests."""
    known = shards.load_shards(backend)
    writes: dict[Key, Write] = {}
    count = 0
    for item in backend.table.get_many(item.key for item in items).values():
        before = records.decode(item, Monitor).value
        after = replace(before, sealed=_reseal(backend, "checks", before.sealed, before.workspace))
        if before.schedule:
            secret = _reseal(backend, "checks", before.schedule.sealed_secret, before.workspace)
            after.schedule = replace(before.schedule, sealed_secret=secret)
        if after == before:
            continue
        count += 1
        writes[item.key] = records.put(item.key, after, item.version)
        if groups := after.groups():
            key, shard, version = known[after.shard]
            shards.restamp(shard, before, after, backend.clock.now_ms())
            entry = ENTRIES.key(after.shard, after.id)
            writes |= {entry: records.put(entry, groups), key: records.put(key, shard, version)}
    if writes:
        backend.table.write(*writes.values())
    return count


def _reseal_channels(backend: Backend, workspace: str) -> int:
    count = 0
    for key, channel, version in CHANNELS.scan(backend, workspace):
        if (sealed := _reseal(backend, "channels", channel.sealed, workspace)) != channel.sealed:
            backend.table.write(records.put(key, replace(channel, sealed=sealed), version))
            count += 1
    return count


def _reseal_signing_secret(backend: Backend) -> int:
    stored = SIGNING_SECRET.get(backend)
    if not stored or (sealed := _reseal(backend, "channels", stored.value, PLATFORM)) == stored.value:
        return 0
    backend.table.write(SIGNING_SECRET.replace(stored, sealed))
    return 1


def _under_old_keys(backend: Backend) -> Iterator[str]:
    checks, channels = vault(backend, "checks"), vault(backend, "channels")
    for workspace in list_workspaces(backend):
        for item in backend.table.query(_monitors_of(workspace.id)):
            monitor = records.decode(item, Monitor).value
            sealed = [monitor.sealed, *([monitor.schedule.sealed_secret] if monitor.schedule else [])]
            if not all(map(checks.is_current, sealed)):
                yield f"the monitor {workspace.id}/{monitor.id}"
        for _, channel, _ in CHANNELS.scan(backend, workspace.id):
            if not channels.is_current(channel.sealed):
                yield f"the channel {workspace.id}/{channel.id}"
    secret = SIGNING_SECRET.get(backend)
    if secret and not channels.is_current(secret.value):
        yield "the Stripe signing secret"
