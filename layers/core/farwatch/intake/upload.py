"""A node's upload: keep what it may report, and reject the rest by index."""

from collections.abc import Callable, Sequence
from functools import cached_property
from hmac import compare_digest

import msgspec

from farwatch.backends import Backend
from farwatch.fields.base import printable
from farwatch.fields.errors import BadInput
from farwatch.fields.times import MINUTE_MS
from farwatch.intake.accept import accept
from farwatch.intake.plain_text import plain_outcome
from farwatch.intake.plausible import CLOCK_TOLERANCE_MS, flaw
from farwatch.locations import inbox
from farwatch.locations.nodes import Node, sender_name
from farwatch.locations.protocol import (
    IN_THE_FUTURE,
    MAX_UPLOAD_RESULTS,
    UNREADABLE,
    Receipt,
    Rejection,
    Upload,
    UploadEntry,
)
from farwatch.locations.tickets import ticket_for
from farwatch.monitors.node_manifests import monitors_at
from farwatch.monitors.shards import SHARDS, Shard
from farwatch.results.batch import Batch, Result
from farwatch.workspaces.errors import TooLarge

_RUNS_ON_MS = 2 * MINUTE_MS
"""How long after a monitor leaves a node its checks still count, as they do for a region."""
_ENTRY = msgspec.msgpack.Decoder(UploadEntry)


def accept_upload(
    backend: Backend,
    node: Node,
    body: bytes,
    already_kept: Callable[[Backend, Node, Sequence[Result]], list[Result]],
) -> Receipt:
    """Raises `TooLarge`, `BadInput` or `BackendError`, and then acknowledges nothing.

    A result that is dated in the future is acknowledged if it is `already_kept`: its node would redate it.
    """
    entries = _entries(body)
    judge = _Judge(backend, node)
    scheduled: list[Result] = []
    answers: list[Result] = []
    rejected = []
    for index, raw in enumerate(entries):
        verdict = judge.verdict(raw)
        if isinstance(verdict, str):
            rejected.append(Rejection(index, verdict))
        else:
            (scheduled if verdict.recheck is None else answers).append(verdict)
    early = {
        each.index: _ENTRY.decode(entries[each.index]).result
        for each in rejected
        if each.reason == IN_THE_FUTURE
    }
    if early and (kept := already_kept(backend, node, list(early.values()))):
        rejected = [each for each in rejected if early.get(each.index) not in kept]
    # Answers have a queue of their own. An empty upload is kept too: it shows that the node is alive.
    for results in filter(None, (answers, scheduled)) if entries else [[]]:
        accept(backend, Batch(1, sender_name(node), node.location, results))
    return Receipt(len(entries) - len(rejected), rejected, inbox.has_waiting(backend, node.location))


def _entries(body: bytes) -> list[msgspec.Raw]:
    try:
        entries = msgspec.msgpack.decode(body, type=Upload).entries
    except UNREADABLE as error:
        raise BadInput(f"the upload cannot be read: {printable(str(error), 200)}") from None
    if len(entries) > MAX_UPLOAD_RESULTS:
        raise TooLarge(f"an upload holds at most {MAX_UPLOAD_RESULTS} results")
    return entries


class _Judge:
    def __init__(self, backend: Backend, node: Node) -> None:
        self._backend = backend
        self._node = node
        self._now_ms = backend.clock.now_ms()

    def verdict(self, raw: msgspec.Raw) -> Result | str:
        """The result, or why it is rejected."""
        try:
            entry = _ENTRY.decode(raw)
        except UNREADABLE as error:
            return f"it cannot be read: {printable(str(error), 200)}"
        result, now_ms = entry.result, self._now_ms
        if compare_digest(entry.ticket, ticket_for(self._node, result, None)):
            # One that is dated in the future is sent again with a better date, and judged by that.
            if result.outcome.started_ms <= now_ms + CLOCK_TOLERANCE_MS and not self._was_assigned(result):
                return "its monitor had left this node by then"
        elif not compare_digest(entry.ticket, ticket_for(self._node, result, result.slot_ms)):
            return "this node was not given that check"
        elif result.recheck is None and result.outcome.started_ms > now_ms + CLOCK_TOLERANCE_MS:
            # We chose this slot before the clock was set back, and the node cannot change it.
            result.outcome.started_ms, now_ms = result.slot_ms, max(now_ms, result.slot_ms)
        result.outcome = plain_outcome(result.outcome)
        return flaw(result, len(raw), now_ms) or result

    def _was_assigned(self, result: Result) -> bool:
        """A manifest's tickets never expire, because an offline node must be able to go on using them."""
        shard = self._shards.get(result.shard)
        share = shard.shares.get(self._node.location) if shard else None
        if not shard or not share:
            return False
        return result.slot_ms <= share.changed_ms + _RUNS_ON_MS or result.monitor in monitors_at(
            self._backend, self._node.location, shard
        )

    @cached_property
    def _shards(self) -> dict[int, Shard]:
        return {shard.number: shard for shard in SHARDS.values(self._backend)}
