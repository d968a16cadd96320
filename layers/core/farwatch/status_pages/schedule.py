"""When pages are published and their mail is sent: soon after a change, and otherwise by the sweeper."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.queues import PAGES, message_at
from farwatch.events.outbox import Event
from farwatch.events.payloads import PageEdit
from farwatch.events.relay import SharedEffect
from farwatch.fields.times import MINUTE_MS, is_before_a_step
from farwatch.locations.directory import load_directory
from farwatch.locations.names import owner_of
from farwatch.status_pages import confirmation
from farwatch.status_pages.confirmation import CONFIRMED, REFRESH_MS, Confirm, Settled
from farwatch.status_pages.mailings import MAILINGS, Mailing, lane_and_number
from farwatch.status_pages.purge import purge_page
from farwatch.status_pages.store import STATUS_PAGES
from farwatch.store.collection import Collection, Stored
from farwatch.store.lease import Lease

LEASE_MS = 45_000
"""Longer than the publish function can run."""
WRITING_MS = 10_000
"""No write is begun with less of the lease left."""
GATHER_MS = 2000
"""Changes within one period of this length share a publication."""
SWEEP_MS = MINUTE_MS

_CLOCK_SKEW_MS = 2000
"""A request is due at least this far ahead, so a publisher whose clock is ahead does not take it as met."""
_MOST_PER_SWEEP = 2000
_SWEPT_HOPS = 10
_SWEEP_JITTER_MS = 15_000
_LATE_SWEEP_MS = REFRESH_MS


class Publish(Struct, tag="publish/1"):
    """Asks for the files to show the state at `due_ms` or later."""

    slug: str
    due_ms: int
    hops: int = 3
    """How many messages may still follow from it. Lambda cuts long chains, so the sweeper takes over."""


class Send(Struct, tag="send/1"):
    lane: str
    hops: int = 2


class Certify(Struct, tag="certify/1"):
    """Asks for the next step in serving a domain through CloudFront, or in ceasing to."""

    domain: str
    round: str
    since_ms: int
    due_ms: int


class Publication(Struct, omit_defaults=True):
    """It exists for as long as the slug may have files. Only the holder of its lease changes them."""

    looked_ms: int = 0
    """When the last run that finished began."""
    published_ms: int = 0
    next_ms: int = 0
    leased_until_ms: int = 0
    unfinished: bool = False
    """A run has begun and not finished, so the files may not be as they are recorded."""
    asked_ms: int = 0
    """When the request of that unfinished run was due."""
    settled: Settled | None = None
    """Set while its files rely on the shared confirmation."""
    outdated: bool = False
    """The sweeper has made its badges and feed say so, and no run has begun since."""

    def as_of(self, now_ms: int) -> "Publication":
        """After the clock is set back its times mean nothing, and the page is due at once."""
        latest_ms = max(self.looked_ms, self.leased_until_ms - LEASE_MS)
        return Publication(next_ms=now_ms, unfinished=True) if is_before_a_step(latest_ms, now_ms) else self


PUBLICATIONS = Collection("status-publications", "{slug}", Publication, "When a slug's files are published")
LEASE = Lease(PUBLICATIONS, LEASE_MS, field="leased_until_ms")
_REQUESTED = Collection("status-due#{workspace}", "due", int, "When the latest request to publish is due")


def enqueue(backend: Backend, messages: Iterable[Publish | Send | Confirm | Certify]) -> None:
    now_ms = backend.clock.now_ms()
    if queued := [message_at(one, getattr(one, "due_ms", 0), now_ms) for one in messages]:
        backend.queues.send(PAGES, queued)


def _due_ms(backend: Backend) -> int:
    return ((backend.clock.now_ms() + _CLOCK_SKEW_MS) // GATHER_MS + 1) * GATHER_MS


def republish(backend: Backend, workspace: str) -> None:
    """Something that a page may show has changed. All but the first call in one period cost one read."""
    due_ms = _due_ms(backend)
    if due_ms <= (_REQUESTED.value(backend, workspace) or 0) < due_ms + 5 * GATHER_MS:
        return
    if slugs := [page.slug for page in STATUS_PAGES.values(backend, workspace) if page.published]:
        # Marked after it is sent: a race or a crash then gives a repeat, which the publisher drops.
        enqueue(backend, [Publish(slug, due_ms) for slug in slugs])
        backend.table.write(_REQUESTED.put(due_ms, workspace, expires_ms=due_ms + MINUTE_MS))


@SharedEffect
def on_change(backend: Backend, events: Sequence[Event]) -> None:
    republish(backend, events[0].workspace)


def on_edited(backend: Backend, event: Event[PageEdit]) -> None:
    edit, due_ms = event.data, _due_ms(backend)
    enqueue(
        backend,
        [
            *(Publish(slug, due_ms) for slug in edit.slugs),
            *([Send(edit.lane)] if edit.lane else []),
            *(Certify(domain, round_, due_ms, due_ms) for domain, round_ in edit.domains.items()),
        ],
    )
    while edit.removed and not purge_page(backend, edit.removed):
        pass


def _losing_a_location(backend: Backend, looked_ms: Mapping[str, int]) -> Iterator[tuple[int, str]]:
    """When a location is about to go stale, and the pages that may then have no data."""
    directory = load_directory(backend)
    for name, health in directory.health.items():
        at_ms = health.stale_at_ms
        if at_ms and -_LATE_SWEEP_MS < at_ms - directory.now_ms < SWEEP_MS + _SWEEP_JITTER_MS:
            owner = owner_of(name)
            slugs = [page.slug for page in STATUS_PAGES.values(backend, owner)] if owner else looked_ms
            yield from ((at_ms, slug) for slug in slugs if looked_ms.get(slug, at_ms) < at_ms)


def _plan(backend: Backend, pages: Mapping[str, Publication], now_ms: int) -> tuple[dict[str, int], bool]:
    """When each page needs its next look, and whether to confirm the settled ones now."""
    confirmed_ms = CONFIRMED.value(backend) or 0
    settled = {slug: page.settled for slug, page in pages.items() if page.settled}
    changes_ms = confirmation.changes_of(backend, settled, now_ms)
    moved = confirmation.with_moved_shards(backend, settled)
    next_ms = {}
    for slug, page in pages.items():
        times_ms = [page.next_ms, changes_ms.get(slug, page.next_ms)]
        if slug in moved:
            times_ms.append(max(now_ms, page.looked_ms + REFRESH_MS))
        if page.settled and not confirmation.is_trusted(confirmed_ms, now_ms):
            times_ms.append(max(now_ms, page.published_ms + REFRESH_MS))
        next_ms[slug] = min(times_ms)
    in_doubt = any(at_ms <= now_ms for at_ms in changes_ms.values()) or any(
        pages[slug].unfinished or pages[slug].next_ms < now_ms - 2 * SWEEP_MS for slug in settled
    )
    return next_ms, not in_doubt and abs(now_ms - confirmed_ms) > REFRESH_MS - _SWEEP_JITTER_MS


def wake_pages(backend: Backend, publications: Iterable[Stored[Publication]]) -> int:
    """For the sweeper: ask for what falls due before its next run. Returns how much was long overdue."""
    now_ms = backend.clock.now_ms()
    pages = {key.sort: found.as_of(now_ms) for key, found, _ in publications}
    next_ms, confirming = _plan(backend, pages, now_ms) if pages else ({}, False)
    looked_ms = {slug: page.looked_ms for slug, page in pages.items()}
    due = sorted(
        (max(at_ms, looked_ms[slug] + 1), slug)
        for slug, at_ms in next_ms.items()
        if at_ms < now_ms + SWEEP_MS
    )[:_MOST_PER_SWEEP]
    losing = sorted(_losing_a_location(backend, looked_ms))[:_MOST_PER_SWEEP] if pages else []
    heads: dict[str, Mailing] = {}
    for key, mailing, _ in MAILINGS.scan(backend, limit=_MOST_PER_SWEEP):
        heads.setdefault(lane_and_number(key)[0], mailing)
    lanes = [lane for lane, mailing in heads.items() if not mailing.is_held(now_ms)]
    enqueue(
        backend,
        [
            *(Publish(slug, at_ms) for at_ms, slug in [*due, *losing]),
            *(Send(lane, _SWEPT_HOPS) for lane in lanes),
            *([Confirm(now_ms)] if confirming else []),
        ],
    )
    return sum(at_ms < now_ms - 2 * SWEEP_MS for at_ms, _ in due)
