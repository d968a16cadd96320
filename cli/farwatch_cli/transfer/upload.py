"""Filling a deployment that has no data yet, while its functions run."""

from typing import Any, get_args

from farwatch.alerts.inbox import INBOXES
from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.backends.table import Delete, Key
from farwatch.channels.store import CHANNELS
from farwatch.events.outbox import OUTBOX
from farwatch.events.timers import TIMERS
from farwatch.fields.errors import BadInput
from farwatch.heartbeats.listening import INTAKE
from farwatch.intake.accept import PAYLOADS, point_at
from farwatch.locations.nodes import NODES
from farwatch.maintenance.windows import WINDOWS
from farwatch.monitors.manifests import MANIFESTS
from farwatch.monitors.record import MONITORS
from farwatch.monitors.shards import SHARDS
from farwatch.monitors.trash import PURGES
from farwatch.schedules.store import SCHEDULES
from farwatch.status_pages import files
from farwatch.status_pages.mailings import MAILINGS
from farwatch.status_pages.schedule import PUBLICATIONS
from farwatch.status_pages.store import STATUS_PAGES
from farwatch.store.changes import CHANGES, LAST_COPY
from farwatch.store.collection import Collection
from farwatch.store.vault import Purpose, vault
from farwatch.workspaces.billing import SIGNING_SECRET
from farwatch.workspaces.people import PEOPLE
from farwatch.workspaces.plans import PLANS
from farwatch.workspaces.record import WORKSPACES, is_scratch
from farwatch.workspaces.sessions import SESSIONS
from farwatch.workspaces.tokens import TOKENS
from farwatch_cli.transfer.download import marks_without_queues, write_all

_RESTORING = Collection("platform", "restoring", str, "The digest of a backup, until it is wholly restored")

_MADE_BY_PEOPLE: dict[str, Collection[Any]] = {
    "accounts": PEOPLE,
    "workspaces": WORKSPACES,
    "monitors": MONITORS,
    "channels": CHANNELS,
    "status pages": STATUS_PAGES,
    "maintenance windows": WINDOWS,
    "schedules": SCHEDULES,
    "nodes": NODES,
    "API tokens": TOKENS,
    "plans": PLANS,
    "a Stripe secret": SIGNING_SECRET,
}
_LAST: tuple[Collection[Any], ...] = (
    INTAKE,
    SHARDS,
    *(OUTBOX, INBOXES, TIMERS, PUBLICATIONS, MAILINGS, PURGES),
    *(NODES, TOKENS, SESSIONS),
)
"""These start work or let callers in, so they are written when all the rest is there, in this order."""


def upload(source: Backend, target: Backend, digest: str) -> None:
    """`digest` identifies the backup. Only that one can finish a restore that was cut short."""
    if _RESTORING.value(target) != digest:
        _require_no_data(target)
    target.table.write(_RESTORING.put(digest))
    _clear(target)
    for purpose in get_args(Purpose):
        vault(target, purpose).adopt(vault(source, purpose))
    keys = [blob.key for blob in source.blobs.list("") if not blob.key.startswith(MANIFESTS)]
    in_parallel(
        lambda key: _copy_blob(source, target, key), [key for key in keys if not key.startswith(PAYLOADS)]
    )
    write_all(target.tail, source.tail.scan())
    write_all(
        target.table, (put for put in source.table.scan() if not _is_own(put.key) and not _is_last(put.key))
    )
    target.table.write_many(marks_without_queues(source))
    last = [put for put in source.table.scan() if _is_last(put.key)]
    for collection in _LAST:
        write_all(target.table, (put for put in last if collection.parts_of(put.key) is not None))
    payloads = sorted(source.blobs.list(PAYLOADS), key=lambda blob: blob.modified_ms)
    for payload in payloads:
        _copy_blob(source, target, payload.key)
        point_at(target, payload.key, attempt=target.clock.now_ms(), stored_ms=payload.modified_ms)
    target.table.write(_RESTORING.delete())


def _require_no_data(target: Backend) -> None:
    """What a live check has left does not count."""
    for put in target.table.scan():
        for what, collection in _MADE_BY_PEOPLE.items():
            if (parts := collection.parts_of(put.key)) is not None:
                owner = NODES.decode(put).value.workspace if collection is NODES else parts.get("workspace")
                if not is_scratch(owner or ""):
                    raise BadInput(
                        f"the deployment already has {what}, and a restore replaces nothing: "
                        "deploy under a new `name`, and restore before you use it"
                    )


def _clear(target: Backend) -> None:
    """The shards go first, which stops the dispatcher and the compactor."""
    while not SHARDS.clear(target):
        pass
    target.table.write_many([Delete(put.key) for put in target.table.scan() if not _is_own(put.key)])
    target.tail.write_many([Delete(put.key) for put in target.tail.scan()])


def _is_own(key: Key) -> bool:
    """It describes the running deployment, and not the data in it."""
    return (
        key.partition in (INTAKE.partition, CHANGES.partition, LAST_COPY.partition) or key == _RESTORING.key()
    )


def _is_last(key: Key) -> bool:
    return any(collection.parts_of(key) is not None for collection in _LAST)


def _copy_blob(source: Backend, target: Backend, key: str) -> None:
    body = source.blobs.get(key) or b""
    if key.startswith(files.PREFIX):
        target.blobs.put(key, body, content_type=files.content_type(key), cache_control=files.CACHE_CONTROL)
    else:
        target.blobs.put(key, body)
