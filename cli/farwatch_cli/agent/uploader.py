"""Emptying the spools: answers to rechecks first, then fresh results, then the backlog."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence

import msgspec

from farwatch.fields.base import printable
from farwatch.locations.protocol import (
    IN_THE_FUTURE,
    MAX_UPLOAD_BYTES,
    MAX_UPLOAD_RESULTS,
    Receipt,
    UploadEntry,
)
from farwatch_cli.agent.clock import DeploymentClock
from farwatch_cli.agent.link import Unreachable, Uplink, UploadTooLarge
from farwatch_cli.agent.spool import Parcel, Spool

log = logging.getLogger(__name__)

UPLOAD_EVERY_MS = 4500
_FIRST_RETRY_MS = 500
_PARCEL_BYTES = MAX_UPLOAD_BYTES // 2
_GROW_AFTER = 50
"""Uploads that must succeed before a batch that was halved is doubled again."""


class Uploader:
    """`step` belongs to one thread. Any other may spool, and ask it to hurry."""

    def __init__(
        self,
        link: Uplink,
        clock: DeploymentClock,
        results: Spool,
        answers: Spool,
        on_mail: Callable[[], None],
    ) -> None:
        self._link = link
        self._clock = clock
        self._uptime = clock.uptime
        self.results = results
        self.answers = answers
        self._on_mail = on_mail
        self._batch_size = MAX_UPLOAD_RESULTS
        self._successes = 0
        self._failures = 0
        self._due_ms = 0
        self._retry_ms = 0
        self._hurried = False
        self._must_upload = False
        self._fresh_from: int | None = None
        """Where the results taken since the link came up begin. None while it is down.

        Those from before go in order, because the drain reads a blind period from its start.
        """
        self.given_up = 0
        self.uploads = 0
        """How many have succeeded."""

    def hurry(self) -> None:
        self._hurried = True

    def show_life(self) -> None:
        """Upload something, even if it is nothing."""
        self._must_upload = self._hurried = True

    def step(self) -> float:
        """Upload one batch, if one is due. Returns how many seconds may pass before the next step."""
        now_ms = self._uptime.now_ms()
        if now_ms < self._retry_ms:
            return (self._retry_ms - now_ms) / 1000
        flush, self._hurried = self._hurried or now_ms >= self._due_ms, False
        spool, parcel = self._next_parcel(flush)
        if not parcel.entries and not self._must_upload:
            self._due_ms = now_ms + UPLOAD_EVERY_MS if flush else self._due_ms
            return (self._due_ms - now_ms) / 1000
        try:
            self._send(spool, parcel)
        except Unreachable as error:
            self._stall(error)
        # A flush lasts until the fresh results are gone, which a short parcel shows.
        if flush and (spool is self.answers or len(parcel.entries) >= self._batch_size or self._failures):
            self._hurried = True
        elif flush:
            self._due_ms = now_ms + UPLOAD_EVERY_MS
        return 0

    def _next_parcel(self, flush: bool) -> tuple[Spool, Parcel]:
        size, fresh_from = self._batch_size, self._fresh_from
        if self.answers.pending:
            return self.answers, self.answers.take(size, _PARCEL_BYTES)
        if fresh_from is not None and (flush or self.results.pending >= size):
            fresh = self.results.take(size, _PARCEL_BYTES, start=fresh_from)
            if len(fresh.entries) == size or (flush and fresh.entries):
                return self.results, fresh
        return self.results, self.results.take(size, _PARCEL_BYTES, stop=fresh_from)

    def _send(self, spool: Spool, parcel: Parcel) -> None:
        try:
            receipt = self._link.upload(parcel.entries)
        except UploadTooLarge:
            self._successes, self._hurried = 0, True
            if len(parcel.entries) > 1:
                self._batch_size = (len(parcel.entries) + 1) // 2
                return
            if not parcel.entries:
                raise Unreachable("even an empty upload is too large") from None
            log.error("dropped a result of %d bytes: it is too large to upload", len(parcel.entries[0]))
            self.given_up += 1
            self._batch_size = MAX_UPLOAD_RESULTS
        else:
            self._succeed(receipt)
            self._handle_rejections(parcel, receipt)
        spool.acknowledge(parcel)

    def _succeed(self, receipt: Receipt) -> None:
        if self._failures:
            log.info("uploading again, with %d results to replay", self.results.pending)
        if self._fresh_from is None:
            self._fresh_from = self.results.mark()
        self._failures, self._must_upload = 0, False
        self._successes += 1
        self.uploads += 1
        if self._successes % _GROW_AFTER == 0:
            self._batch_size = min(2 * self._batch_size, MAX_UPLOAD_RESULTS)
        if receipt.messages_waiting:
            self._on_mail()

    def _handle_rejections(self, parcel: Parcel, receipt: Receipt) -> None:
        """What was dated before the clock was set back is spooled again, by the clock as it is now."""
        early = {rejection.index for rejection in receipt.rejected if rejection.reason == IN_THE_FUTURE}
        redated = {
            index: entry
            for index, old in enumerate(parcel.entries)
            if index in early and (entry := _redated(old, self._clock))
        }
        if redated:
            log.warning("the clock was set back, so %d results are given an earlier date", len(redated))
            self.results.append(list(redated.values()), self._clock.now_ms())
            self.hurry()
        lost = [rejection.reason for rejection in receipt.rejected if rejection.index not in redated]
        self.given_up += len(lost)
        _log_rejections(lost)

    def _stall(self, error: Unreachable) -> None:
        if not self._failures:
            log.warning("cannot upload, so results are spooled: %s", error)
        wait_ms = min(_FIRST_RETRY_MS << min(self._failures, 8), UPLOAD_EVERY_MS)
        self._retry_ms = self._uptime.now_ms() + wait_ms
        self._failures += 1
        self._fresh_from = None


def _redated(encoded: bytes, clock: DeploymentClock) -> bytes | None:
    """None if no step explains its date, or if it answers a recheck, whose ticket fixes its slot."""
    entry = msgspec.msgpack.decode(encoded, type=UploadEntry)
    result = entry.result
    if result.recheck is not None or not (by_ms := clock.set_back_since(result.outcome.started_ms)):
        return None
    result.slot_ms -= by_ms
    result.outcome.started_ms -= by_ms
    return msgspec.msgpack.encode(entry)


def _log_rejections(reasons: Sequence[str]) -> None:
    for reason, count in Counter(reasons).items():
        log.warning("the deployment rejected %d results: %s", count, printable(reason, 300))
