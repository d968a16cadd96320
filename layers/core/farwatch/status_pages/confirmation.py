"""One confirmation for all the pages that have not changed, in place of publishing each of them again.

A page that is all green is *settled* when it has been the same for five minutes. Each minute the sweeper
works out the states of all settled pages together. While none has changed, it has two shared files
rewritten with the time. If they are not rewritten, every page goes back to being refreshed by itself.
"""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.fields.times import MINUTE_MS, format_time
from farwatch.incidents.overview import rows_of
from farwatch.monitors.listing import Listed, listed
from farwatch.monitors.record import Monitor
from farwatch.monitors.shards import load_shards
from farwatch.status_pages import files, wording
from farwatch.store.collection import Collection

REFRESH_MS = 5 * MINUTE_MS
STALE_AFTER_MS = 3 * REFRESH_MS
SETTLED_REFRESH_MS = 90 * MINUTE_MS
"""For its uptime figures, and the bar of a new day."""
SETTLED_STALE_AFTER_MS = SETTLED_REFRESH_MS + STALE_AFTER_MS
"""No confirmation keeps a page fresh for longer, in case the sweeper has lost track of it."""

_TRUSTED_MS = REFRESH_MS + 3 * MINUTE_MS


class Confirm(Struct, tag="confirm/1"):
    """It travels on the pages' own queue, so it also shows that a change would have been published."""

    as_of_ms: int


class Settled(Struct):
    """What the sweeper needs to work out the states of a page's components."""

    lines: list[Listed]
    stamps: dict[int, str]
    """Of their shards. When one moves, the lines may be out of date."""


CONFIRMED = Collection("status-confirmed", "all", int, "When the settled status pages were last confirmed")


def is_trusted(confirmed_ms: int | None, now_ms: int) -> bool:
    return confirmed_ms is not None and abs(now_ms - confirmed_ms) < _TRUSTED_MS


def settle(backend: Backend, monitors: Sequence[Monitor]) -> Settled | None:
    """None if a heartbeat is paused, because resuming one moves no stamp."""
    lines = [replace(listed(monitor), name="", target="", tags=(), channels=None) for monitor in monitors]
    if any(line.paused_by and line.self_reporting for line in lines):
        return None
    stamps = _stamps(backend)
    return Settled(lines, {line.shard: stamps.get(line.shard, "") for line in lines})


def changes_of(backend: Backend, pages: Mapping[str, Settled], now_ms: int) -> dict[str, int]:
    """By slug: when a component may stop being up. That is now, if one already has."""
    lines = {line.id: line for page in pages.values() for line in page.lines if not line.paused_by}
    rows = rows_of(backend, list(lines.values())) if lines else []
    ends_ms = {row.line.id: row.changes_ms if row.status == "up" else now_ms for row in rows}
    earliest = {
        slug: min(filter(None, (ends_ms.get(line.id) for line in page.lines)), default=None)
        for slug, page in pages.items()
    }
    return {slug: at_ms for slug, at_ms in earliest.items() if at_ms}


def with_moved_shards(backend: Backend, pages: Mapping[str, Settled]) -> set[str]:
    stamps = _stamps(backend) if pages else {}
    return {
        slug
        for slug, page in pages.items()
        if any(stamps.get(shard, "") != stamp for shard, stamp in page.stamps.items())
    }


def _stamps(backend: Backend) -> dict[int, str]:
    return {number: stored.value.stamp for number, stored in load_shards(backend).items()}


def confirm(backend: Backend, asked: Confirm) -> None:
    """The files hold a time and nothing else. The stylesheet shows it to a browser without JavaScript."""
    if not is_trusted(asked.as_of_ms, backend.clock.now_ms()):
        return
    times = {"confirmed_at": asked.as_of_ms, "stale_at": asked.as_of_ms + STALE_AFTER_MS}
    bodies = {
        files.CONFIRMED_JSON: msgspec.json.encode({name: format_time(at) for name, at in times.items()}),
        files.CONFIRMED_CSS: (
            f'#as-of::after {{ content: ", confirmed {wording.moment(asked.as_of_ms)}"; }}\n'.encode()
        ),
    }
    for name, body in bodies.items():
        backend.blobs.put(
            files.PREFIX + name,
            body,
            content_type=files.content_type(name),
            cache_control=files.CACHE_CONTROL,
        )
    backend.table.write(CONFIRMED.put(asked.as_of_ms))
