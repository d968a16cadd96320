"""Bringing the files at one slug into line with its page.

A run holds a lease and reads only after taking it, so an older look never overwrites a newer one.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError, Conflict
from farwatch.backends.parallel import in_parallel
from farwatch.backends.table import Delete, Key, Write
from farwatch.fields.times import MINUTE_MS
from farwatch.status_pages import files, wording
from farwatch.status_pages.logo import load_logo
from farwatch.status_pages.mailings import lane_of, mailing_write
from farwatch.status_pages.past import load_past
from farwatch.status_pages.present import Look, look_at
from farwatch.status_pages.render import INDEX, render
from farwatch.status_pages.schedule import (
    LEASE_MS,
    REFRESH_MS,
    SWEEP_MS,
    Publication,
    Publish,
    Send,
    enqueue,
    publication_key,
)
from farwatch.status_pages.store import Page, page_at
from farwatch.store import records
from farwatch.store.collection import Stored

OUTAGE_MAIL_EVERY_MS = 5 * MINUTE_MS

_WRITING_MS = 10_000
"""No write is begun with less of the lease left."""


class Published(Struct):
    page: str = ""
    present: str = ""
    """A digest of what was shown, apart from history and the time."""
    files: dict[str, str] = {}
    """Digests, by name."""
    told: list[str] = []
    """The monitors that subscribers believe to be down."""
    told_ms: int = 0


def publish(backend: Backend, asked: Publish) -> None:
    """Raises `BackendError` while an earlier run has the lease, so that the message comes again."""
    if run := records.retry_conflicts(lambda: _begin(backend, asked)):
        try:
            run.finish()
        except Exception:
            with suppress(BackendError, Conflict):
                released = replace(run.held.value, next_ms=run.now_ms, leased_until_ms=0, unfinished=True)
                backend.table.write(records.put(run.held.key, released, run.held.version))
            raise


def _begin(backend: Backend, asked: Publish) -> "_Run | None":
    """None if another run began late enough to do instead. Should that one die, the sweeper asks again."""
    key, now_ms = publication_key(asked.slug), backend.clock.now_ms()
    stored = records.load(backend.table, key, Publication)
    last = stored.value.as_of(now_ms) if stored else Publication()
    running = last.leased_until_ms > now_ms
    if (last.leased_until_ms - LEASE_MS if running else last.looked_ms) >= asked.due_ms:
        return None
    if running:
        raise BackendError(f"the status page {asked.slug!r} is being published by another run")
    leased = replace(last, next_ms=now_ms, leased_until_ms=now_ms + LEASE_MS, unfinished=True)
    backend.table.write(lease := records.put(key, leased, records.version_of(stored)))
    return _Run(backend, asked, Stored(key, last, lease.version), now_ms)


class _Run:
    def __init__(self, backend: Backend, asked: Publish, held: Stored[Publication], now_ms: int) -> None:
        self.backend, self.asked, self.held, self.now_ms = backend, asked, held, now_ms
        self.folder = files.folder(asked.slug)
        self.key = Key(f"status-files#{asked.slug}", "files")

    def finish(self) -> None:
        backend, last, now_ms = self.backend, self.held.value, self.now_ms
        stored = records.load(backend.table, self.key, Published)
        before = stored.value if stored else Published()
        page = page_at(backend, self.asked.slug)
        if last.unfinished or not stored or not page:
            # A restored table, or a run that was cut short, knows nothing certain about the files.
            found = (blob.key.removeprefix(self.folder) for blob in backend.blobs.list(self.folder))
            before = replace(before, present="", files=dict.fromkeys(found, ""))
        if not page:
            self._write({}, before.files)
            backend.table.write(Delete(self.held.key, self.held.version), Delete(self.key))
            return
        look = look_at(backend, page, now_ms)
        after = replace(
            before, page=page.id, present=_digest(msgspec.json.encode([look.present, look.outages]))
        )
        published_ms = last.published_ms
        if after.present != before.present or now_ms >= published_ms + REFRESH_MS:
            past = load_past(backend, [shown for shown, _ in look.present.components], look.monitors, now_ms)
            rendered = render(look.present, past, now_ms)
            if page.logo:
                rendered[page.logo.file] = load_logo(backend, page)
            after.files, published_ms = self._write(rendered, before.files), now_ms
        mail, mail_ms = self._outage_mail(page, look, after, known=before.page == page.id)
        next_ms = min(filter(None, (published_ms + REFRESH_MS, look.changes_ms, mail_ms)))
        backend.table.write(
            records.put(self.held.key, Publication(now_ms, published_ms, next_ms), self.held.version),
            *([] if stored and after == stored.value else [records.put(self.key, after)]),
            *mail,
        )
        follow: list[Publish | Send] = [Send(lane_of(page))] if mail else []
        if self.asked.hops and next_ms < now_ms + SWEEP_MS:
            follow.append(Publish(page.slug, next_ms, self.asked.hops - 1))
        enqueue(backend, follow)

    def _write(self, rendered: Mapping[str, bytes], known: Mapping[str, str]) -> dict[str, str]:
        """Only what differs. The page goes after what it refers to, and before what it no longer does."""
        digests = {name: _digest(body) for name, body in rendered.items()}
        changed = [name for name in digests if digests[name] != known.get(name)]

        def write(name: str) -> None:
            if self.backend.clock.now_ms() > self.now_ms + LEASE_MS - _WRITING_MS:
                raise BackendError(f"publishing {self.asked.slug!r} has outlasted its lease")
            if name not in rendered:
                self.backend.blobs.delete(self.folder + name)
                return
            self.backend.blobs.put(
                self.folder + name,
                rendered[name],
                content_type=files.content_type(name),
                cache_control=files.CACHE_CONTROL,
            )

        in_parallel(write, [name for name in changed if name != INDEX and not name.startswith("badges/")])
        in_parallel(write, sorted(name for name in changed if name == INDEX))
        in_parallel(
            write, [name for name in changed if name.startswith("badges/")] + [*known.keys() - digests]
        )
        return digests

    def _outage_mail(
        self, page: Page, look: Look, state: Published, *, known: bool
    ) -> tuple[list[Write], int | None]:
        """One mail for all that has changed since the last, or when to come back. Updates `state`."""
        down = [shown.monitor for shown in look.outages]
        if not (known and page.sends_mail and page.mail_outages):
            state.told = down
            return [], None
        failed = [shown.name for shown in look.outages if shown.monitor not in state.told]
        # A paused monitor has not recovered: it is only no longer watched.
        back = [
            shown.name
            for shown, shows in look.present.components
            if shown.monitor in state.told and shown.monitor not in down and shows != "paused"
        ]
        if (failed or back) and self.now_ms < state.told_ms + OUTAGE_MAIL_EVERY_MS:
            return [], state.told_ms + OUTAGE_MAIL_EVERY_MS
        state.told = down
        if not failed and not back:
            return [], None
        state.told_ms = self.now_ms
        subject = f"Down: {wording.some(failed)}" if failed else f"Recovered: {wording.some(back)}"
        still = [shown.name for shown in look.outages if shown.name not in failed]
        lists = {"Down": failed, "Still down": still, "Recovered": back}
        lines = [f"{label}: {', '.join(names)}" for label, names in lists.items() if names]
        text = "\n".join([f"As of {wording.moment(self.now_ms)}:", "", *lines])
        return [mailing_write(self.backend, page, subject, text)], None


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()
