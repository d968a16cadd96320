"""Updating the files at one slug to match its page.

A run holds a lease and reads only after taking it, so older data never overwrites newer data.
"""

import hashlib
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError
from farwatch.backends.parallel import grouped, in_parallel
from farwatch.backends.table import Write
from farwatch.fields.times import MINUTE_MS
from farwatch.status_pages import files, wording
from farwatch.status_pages.audience import SHOWN
from farwatch.status_pages.confirmation import (
    CONFIRMED,
    REFRESH_MS,
    SETTLED_REFRESH_MS,
    Settled,
    is_trusted,
    settle,
)
from farwatch.status_pages.files import INDEX, JSON
from farwatch.status_pages.logo import load_logo
from farwatch.status_pages.mailings import lane_of, mailing_write
from farwatch.status_pages.past import load_past
from farwatch.status_pages.present import PageSnapshot, look_at
from farwatch.status_pages.published import PUBLISHED, Published
from farwatch.status_pages.render import render, render_signpost
from farwatch.status_pages.schedule import (
    LEASE,
    LEASE_MS,
    PUBLICATIONS,
    SWEEP_MS,
    WRITING_MS,
    Publication,
    Publish,
    Send,
    enqueue,
)
from farwatch.status_pages.store import PageRecord, page_at
from farwatch.store.collection import version_of
from farwatch.store.lease import Hold
from farwatch.store.retry import retry_conflicts

OUTAGE_MAIL_EVERY_MS = 5 * MINUTE_MS


def publish(backend: Backend, asked: Publish) -> None:
    """Raises `BackendError` while an earlier run has the lease, so that the message comes again."""
    if run := retry_conflicts(lambda: _begin(backend, asked)):
        try:
            run.finish()
        except Exception:
            run.hold.give_up(replace(run.hold.stored.value, leased_until_ms=0))
            raise


def _begin(backend: Backend, asked: Publish) -> "_Run | None":
    """None if another run began after the request was due. If that run dies, the sweeper asks again."""
    stored, now_ms = PUBLICATIONS.get(backend, asked.slug), backend.clock.now_ms()
    last = stored.value.as_of(now_ms) if stored else Publication()
    running = LEASE.is_held(last, now_ms)
    if (last.leased_until_ms - LEASE_MS if running else last.looked_ms) >= asked.due_ms:
        return None
    if running:
        raise BackendError(f"the status page {asked.slug!r} is being published by another run")
    # The later request is being retried. If this one were too, each sweep would add to the attempts.
    if asked.due_ms < min(last.asked_ms, last.next_ms):
        return None
    begun = replace(last, next_ms=now_ms, unfinished=True, asked_ms=asked.due_ms, outdated=False)
    return _Run(asked, last, LEASE.take(backend, begun, asked.slug, expect=version_of(stored)))


class _Run:
    def __init__(self, asked: Publish, last: Publication, hold: Hold[Publication]) -> None:
        self.asked, self.last, self.hold = asked, last, hold
        self.backend, self.now_ms, self.folder = hold.backend, hold.taken_ms, files.folder(asked.slug)
        self.private_folder = files.private_folder(asked.slug)

    def finish(self) -> None:
        backend, last, now_ms, slug = self.backend, self.last, self.now_ms, self.asked.slug
        stored = PUBLISHED.get(backend, slug)
        before = stored.value if stored else Published()
        page = page_at(backend, slug)
        if last.unfinished or not stored or not page:
            # A restored table, or a run that was cut short, knows nothing certain about the files.
            public, private = map(self._found_in, (self.folder, self.private_folder))
            before = replace(before, present="", files=public, private_files=private)
        if not page:
            self._write(self.folder, {}, before.files)
            self._write(self.private_folder, {}, before.private_files)
            backend.table.write(self.hold.remove(), PUBLISHED.delete(slug))
            return
        if page.private:  # First, so that no fault in what follows can leave it public.
            signpost = {INDEX: render_signpost(page)}
            before = replace(before, files=self._write(self.folder, signpost, before.files))
        look = look_at(backend, page, now_ms)
        after = replace(
            before, page=page.id, present=_digest(msgspec.json.encode([look.present, look.outages]))
        )
        published_ms, unchanged = last.published_ms, after.present == before.present
        # A page settles only as it is published, because its files say so.
        may_settle = unchanged and bool(last.settled or now_ms >= published_ms + REFRESH_MS)
        settled = self._settled(look) if may_settle else None
        refresh_ms = SETTLED_REFRESH_MS if settled else REFRESH_MS
        if not unchanged or bool(settled) != bool(last.settled) or now_ms >= published_ms + refresh_ms:
            past = load_past(backend, [shown for shown, _ in look.present.components], look.monitors, now_ms)
            rendered = render(look.present, past, now_ms, bool(settled))
            if page.logo:
                rendered[page.logo.file] = load_logo(backend, page)
            if not page.private:
                after.files = self._write(self.folder, rendered, before.files)
            # Only the API shows a private page, and the standby has none.
            kept = page.private and backend.role != "standby"
            hidden = {f"{page.id}/{name}": body for name, body in rendered.items() if kept}
            after.private_files = self._write(self.private_folder, hidden, before.private_files)
            published_ms = now_ms
        mail, mail_ms = self._outage_mail(page, look, after, known=before.page == page.id)
        # The sweeper watches the monitors of a settled page, which leaves its maintenance.
        changes_ms = [work.opens_ms for work in look.present.works] if settled else [look.changes_ms]
        next_ms = min(filter(None, (published_ms + refresh_ms, *changes_ms, mail_ms)))
        shown_ids = [monitor.id for monitor in look.monitors]
        backend.table.write(
            self.hold.release(Publication(now_ms, published_ms, next_ms, settled=settled)),
            *([] if stored and after == stored.value else [PUBLISHED.put(after, slug)]),
            *([SHOWN.put(shown_ids, page.id)] if after.private_files and not unchanged else []),
            *mail,
        )
        follow: list[Publish | Send] = [Send(lane_of(page))] if mail else []
        if self.asked.hops and next_ms < now_ms + SWEEP_MS:
            follow.append(Publish(page.slug, next_ms, self.asked.hops - 1))
        enqueue(backend, follow)

    def _settled(self, look: PageSnapshot) -> Settled | None:
        green = all(state in ("up", "paused") for _, state in look.present.components)
        in_maintenance = any(work.active for work in look.present.works)
        if green and not in_maintenance and is_trusted(CONFIRMED.value(self.backend), self.now_ms):
            return settle(self.backend, look.monitors)
        return None

    def _found_in(self, folder: str) -> dict[str, str]:
        return {blob.key.removeprefix(folder): "" for blob in self.backend.blobs.list(folder)}

    def _write(self, folder: str, rendered: Mapping[str, bytes], known: Mapping[str, str]) -> dict[str, str]:
        """Only what differs. New files are written before the page, and old ones are deleted after it.

        `status.json` is last, because its time vouches for the badges.
        """
        digests = {name: _digest(body) for name, body in rendered.items()}
        changed = [name for name in digests if digests[name] != known.get(name)]

        def write(name: str) -> None:
            if self.hold.left_ms() < WRITING_MS:
                raise BackendError(f"publishing {self.asked.slug!r} has outlasted its lease")
            if name not in rendered:
                self.backend.blobs.delete(folder + name)
                return
            self.backend.blobs.put(
                folder + name,
                rendered[name],
                content_type=files.content_type(name),
                cache_control=files.CACHE_CONTROL if folder == self.folder else files.NEVER_CACHED,
            )

        def stage(name: str) -> int:
            return 3 if name.endswith(JSON) else 2 if "badges/" in name else 1 if name.endswith(INDEX) else 0

        for names in grouped(sorted(changed, key=stage), stage).values():
            in_parallel(write, names)
        in_parallel(write, known.keys() - digests)
        return digests

    def _outage_mail(
        self, page: PageRecord, look: PageSnapshot, state: Published, *, known: bool
    ) -> tuple[list[Write], int | None]:
        """One mail for all that has changed since the last, or when to come back. Updates `state`."""
        down = [shown.monitor for shown in look.outages]
        if not (known and page.sends_mail and page.mail_outages):
            state.mailed_down = down
            return [], None
        failed = [shown.name for shown in look.outages if shown.monitor not in state.mailed_down]
        # A paused monitor has not recovered: it is only no longer watched.
        back = [
            shown.name
            for shown, shows in look.present.components
            if shown.monitor in state.mailed_down and shown.monitor not in down and shows != "paused"
        ]
        if (failed or back) and self.now_ms < state.mailed_ms + OUTAGE_MAIL_EVERY_MS:
            return [], state.mailed_ms + OUTAGE_MAIL_EVERY_MS
        state.mailed_down = down
        if not failed and not back:
            return [], None
        state.mailed_ms = self.now_ms
        subject = f"Down: {wording.some(failed)}" if failed else f"Recovered: {wording.some(back)}"
        still = [shown.name for shown in look.outages if shown.name not in failed]
        lists = {"Down": failed, "Still down": still, "Recovered": back}
        lines = [f"{label}: {', '.join(names)}" for label, names in lists.items() if names]
        text = "\n".join([f"As of {wording.moment(self.now_ms)}:", "", *lines])
        return [mailing_write(self.backend, page, subject, text)], None


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()
