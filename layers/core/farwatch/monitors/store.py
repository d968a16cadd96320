"""Creating and changing monitors. Every change goes through `save_monitors`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.table import (
    ABSENT,
    ANY,
    MAX_TRANSACTION_BYTES,
    MAX_TRANSACTION_WRITES,
    Delete,
    Key,
    Put,
    Require,
    Write,
)
from farwatch.checks.model import MonitorBase
from farwatch.events import outbox
from farwatch.events.payloads import MonitorStopped
from farwatch.events.timers import commit_rerouting
from farwatch.events.types import STOPPED
from farwatch.fields.problems import refuse
from farwatch.fields.secrecy import field_changes
from farwatch.locations.directory import Directory, load_directory
from farwatch.monitors import admission, shards
from farwatch.monitors.dispatch import dispatch_saved
from farwatch.monitors.earlier import overflow_writes
from farwatch.monitors.listing import LISTING, NAMES, OWN_IDS, listed
from farwatch.monitors.moves import note_moves
from farwatch.monitors.record import MONITORS, Monitor, PausedBy, open_spec
from farwatch.monitors.revise import revise
from farwatch.monitors.shards import ENTRIES, SHARDS, Shard
from farwatch.monitors.trash import trash_writes
from farwatch.monitors.usage import USAGE, load_usage
from farwatch.monitors.watch import WATCHED, Watched
from farwatch.store.collection import Stored, version_of
from farwatch.store.retry import retried
from farwatch.workspaces import audit
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import Clash, NotFound, Stale
from farwatch.workspaces.plans import plan_for
from farwatch.workspaces.record import WORKSPACES, Workspace, load_workspace

_SPARE_WRITES = 4
"""The workspace, its usage, its routing timer, and the shard that the next change may add."""
_FULL_AT_BYTES = MAX_TRANSACTION_BYTES // 2
_CHANGES_AUDITED = 30


@dataclass(frozen=True)
class Change:
    """The whole wanted state of one monitor."""

    before: Stored[Monitor] | None
    spec: MonitorBase
    source: str | None = None
    paused_by: PausedBy | None = None
    deleted_ms: int | None = None
    pruned: bool = False
    vetted: bool = True
    """False for what must always be possible, such as pausing. The plan's count holds either way."""

    @classmethod
    def of(cls, backend: Backend, before: Stored[Monitor], **wanted: Any) -> "Change":
        """Whatever is not given stays as it is."""
        monitor = before.value
        spec = wanted.pop("spec", None) or spec_of(backend, monitor)
        return replace(cls(before, spec, monitor.source, monitor.paused_by, monitor.deleted_ms), **wanted)


def spec_of(backend: Backend, monitor: Monitor) -> MonitorBase:
    return open_spec(backend, monitor.workspace, monitor.sealed, monitor.settings)


def save_monitors(backend: Backend, actor: Actor, changes: Sequence[Change]) -> list[Stored[Monitor]]:
    """Each monitor is saved and audited atomically. Those whose check changed are then checked at once."""
    actor.require(Permission.MONITORS)
    saved: list[Stored[Monitor]] = []
    directory = load_directory(backend)
    try:
        while rest := changes[len(saved) : len(saved) + MAX_TRANSACTION_WRITES // 2]:
            saved += _commit_some(backend, actor, directory, rest)
    finally:
        pairs = [
            (change.before and change.before.value, after.value)
            for change, after in zip(changes, saved, strict=False)
        ]
        if revised := [after for before, after in pairs if _revised(before, after)]:
            note_moves(backend, directory, pairs)
            dispatch_saved(backend, revised)
        outbox.announce(backend, [_edits_of(after) for before, after in pairs if _stopped(before, after)])
        outbox.republish_pages(
            backend, [after.workspace for before, after in pairs if _shows_differently(before, after)]
        )
    return saved


@retried
def _commit_some(
    backend: Backend, actor: Actor, directory: Directory, changes: Sequence[Change]
) -> list[Stored[Monitor]]:
    """As many of the first changes as fit one transaction."""
    transaction = _Transaction(backend, actor, directory)
    saved = []
    for change in changes:
        if not (stored := transaction.add(change)):
            break
        saved.append(stored)
    transaction.commit()
    return saved


class _Transaction:
    def __init__(self, backend: Backend, actor: Actor, directory: Directory) -> None:
        self._backend, self._actor, self._directory = backend, actor, directory
        workspace = actor.workspace
        self._workspace = load_workspace(backend, workspace)
        self._plan = plan_for(backend, self._workspace.value if self._workspace else Workspace(workspace, ""))
        self._usage = load_usage(backend, workspace)
        self._known = shards.load_shards(backend)
        self._touched: dict[int, Shard] = {}
        self._writes: list[Write] = []
        self._bytes = 0
        self._clashes: dict[Key, str] = {}
        self._names: set[str] = set()
        self._reroutes = False

    def add(self, change: Change) -> Stored[Monitor] | None:
        """None if it has to wait for the next transaction."""
        backend, stored = self._backend, change.before
        before = stored.value if stored else None
        self._actor.require(Permission.MONITORS, before.workspace if before else None)
        if self._workspace and self._workspace.value.deleted_ms and not change.deleted_ms:
            raise NotFound("the workspace has been deleted")
        # Dependencies are judged by what is in the table, so they must not be in this transaction.
        if change.vetted and not self._names.isdisjoint(change.spec.depends_on):
            return None
        after = self._revised(change)
        if after == before:
            return stored
        record = MONITORS.put(after, *after.ref, expect=version_of(stored))
        writes = [
            record,
            *_consequences(backend, before, after),
            _audited(backend, self._actor, change, after),
        ]
        count = len(self._writes) + len(writes) + len(self._touched) + _SPARE_WRITES
        if count > MAX_TRANSACTION_WRITES or self._bytes > _FULL_AT_BYTES:
            return None
        if change.vetted:
            self._vet(change)
        self._usage.value.count(self._plan, before, after)
        if _revised(before, after):
            known = self._known.get(after.shard)
            shard = self._touched.setdefault(after.shard, known.value if known else Shard(after.shard))
            shards.restamp(shard, before, after, backend.clock.now_ms())
        self._writes += writes
        self._bytes += sum(len(write.body) for write in writes if isinstance(write, Put))
        self._clashes |= _claims(after)
        self._names.add(after.name)
        self._reroutes |= bool(before and (before.tags, before.channels) != (after.tags, after.channels))
        return Stored(record.key, after, record.version)

    def commit(self) -> None:
        if not self._writes:
            return
        workspace = self._actor.workspace
        shared: list[Write] = [
            Require(WORKSPACES.key(workspace), version_of(self._workspace)),
            USAGE.replace(self._usage, self._usage.value),
            *(
                SHARDS.put(shard, number, expect=version_of(self._known.get(number)))
                for number, shard in self._touched.items()
            ),
        ]
        try:
            if self._reroutes:
                commit_rerouting(self._backend, workspace, [*self._writes, *shared])
            else:
                self._backend.table.write(*self._writes, *shared)
        except Conflict:
            self._refuse_if_stale()
            raise

    def _vet(self, change: Change) -> None:
        workspace, before = self._actor.workspace, change.before and change.before.value
        problems = list(admission.objections(self._directory, self._plan, workspace, change.spec))
        refuse([*problems, *admission.dependency_problems(self._backend, workspace, before, change.spec)])

    def _revised(self, change: Change) -> Monitor:
        spec, before = change.spec, change.before and change.before.value
        unnamed = not spec.locations and not spec.self_reporting
        fewer = admission.fewer_defaults(self._directory, self._plan, sorted(spec.needs)) if unnamed else ()
        after = revise(
            self._backend,
            self._directory,
            self._actor.workspace,
            before.shard if before else self._shard_with_room(),
            before,
            spec.model_copy(update={"locations": fewer}) if fewer else spec,
            change.source,
            change.paused_by,
            change.deleted_ms,
        )
        after.pruned = change.pruned
        if fewer:
            del after.settings["locations"]  # They are the plan's choice, and not the owner's.
        if before and not _started(before, after):
            after.started_ms = before.started_ms
        elif after.active and not after.self_reporting:
            after.started_ms = self._backend.clock.now_ms()
        return after

    def _shard_with_room(self) -> int:
        every = {number: stored.value for number, stored in self._known.items()} | self._touched
        return next((number for number, shard in every.items() if shard.load < shards.CAPACITY), len(every))

    def _refuse_if_stale(self) -> None:
        """A lost race for a shard is retried. One for a monitor or a name is reported to the caller."""
        workspace = self._actor.workspace
        conditional = [write for write in self._writes if write.expect != ANY]
        found = self._backend.table.get_many(write.key for write in conditional)
        for write in conditional:
            if version_of(found.get(write.key)) != write.expect:
                if write.key in self._clashes:
                    field = "name" if write.key.partition == NAMES.key(workspace, "-").partition else "id"
                    raise Clash(self._clashes[write.key]).about(field)
                raise Stale("the monitor was changed by someone else: read it again")


def _claims(monitor: Monitor | None) -> dict[Key, str]:
    """The keys that make its name and its owner's id unique, and what to say if one is taken."""
    if not monitor or monitor.deleted_ms:
        return {}
    claims = {NAMES.key(monitor.workspace, monitor.name): f"a monitor named {monitor.name!r} already exists"}
    if own := monitor.settings.get("id"):
        claims[OWN_IDS.key(monitor.workspace, own)] = f"another monitor has the id {own!r}"
    return claims


def _index(monitor: Monitor | None) -> dict[Key, Put]:
    if not monitor:
        return {}
    if monitor.deleted_ms:
        return {put.key: put for put in trash_writes(monitor)}
    line = listed(monitor)
    puts = [NAMES.put(monitor.id, monitor.workspace, monitor.name, expect=ABSENT)]
    if own := monitor.settings.get("id"):
        puts.append(OWN_IDS.put(monitor.id, monitor.workspace, own, expect=ABSENT))
    return {put.key: put for put in (*puts, LISTING.put(line, monitor.workspace, line.position))}


def _consequences(backend: Backend, before: Monitor | None, after: Monitor) -> list[Write]:
    old, new = _index(before), _index(after)
    writes: list[Write] = [put for key, put in new.items() if key not in old or old[key].body != put.body]
    writes += [Delete(key) for key in old if key not in new]
    writes += overflow_writes(before, after) if before else ()
    in_shard = after.shard, after.id
    if _revised(before, after):
        writes.append(ENTRIES.put(after.groups(), *in_shard) if after.active else ENTRIES.delete(*in_shard))
    if _started(before, after):
        if after.started_ms:
            pending = Watched(after.id, after.workspace, "up", pending_since_ms=after.started_ms)
            writes.append(WATCHED.put(pending, *in_shard))
        elif before:
            writes.append(WATCHED.delete(*in_shard))
    if _stopped(before, after):
        now_ms, data = backend.clock.now_ms(), MonitorStopped(after.id)
        event = outbox.Event(after.workspace, _edits_of(after), after.revision, STOPPED, now_ms, data)
        writes.append(outbox.record(event))
    return writes


def _audited(backend: Backend, actor: Actor, change: Change, after: Monitor) -> Put:
    before = change.before and change.before.value
    details: dict[str, Any] = {"source": after.source} if after.source else {}
    if not before:
        details = {"type": after.type, "checks": after.target, **details}
        return audit.entry(backend, actor, "monitor.created", after.id, after.name, **details)
    if (before.settings, before.sealed) != (after.settings, after.sealed):
        details["changes"] = field_changes(spec_of(backend, before), change.spec)[:_CHANGES_AUDITED]
    if before.deleted_ms != after.deleted_ms:
        action = "deleted" if after.deleted_ms else "restored"
    elif before.paused_by != after.paused_by:
        action = "paused" if after.paused_by else "resumed"
    else:
        action = "updated"
    return audit.entry(backend, actor, f"monitor.{action}", after.id, after.name, **details)


def _revised(before: Monitor | None, after: Monitor) -> bool:
    return not before or before.revision != after.revision


def _started(before: Monitor | None, after: Monitor) -> bool:
    """Whether what was known about its target no longer holds."""
    return not before or before.target_revision != after.target_revision


def _stopped(before: Monitor | None, after: Monitor) -> bool:
    return before is not None and before.active and before.target_revision != after.target_revision


def _shows_differently(before: Monitor | None, after: Monitor) -> bool:
    """On a status page. Tags decide which maintenance covers it, and which pages show it by its own name."""
    if not before:
        return bool(after.tags)
    fields = ("paused_by", "target_revision", "tags", *(("name", "deleted_ms") if after.tags else ()))
    return any(getattr(before, field) != getattr(after, field) for field in fields)


def _edits_of(monitor: Monitor) -> str:
    """A subject of its own, because these events are numbered by revision."""
    return f"{monitor.id}-edit"
