"""What monitors look like when they are healthy, so that an alert can say what has changed.

One blob per shard and location, rewritten at most every few minutes and only when something differs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter

import msgspec
from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.parallel import grouped
from farwatch.events.payloads import ChangeData
from farwatch.fields.times import DAY_MS, MINUTE_MS
from farwatch.incidents.inspections import describe_certificate
from farwatch.incidents.state import Observation
from farwatch.incidents.store import INSPECTIONS
from farwatch.monitors.record import Monitor
from farwatch.results.batch import Result

BASELINES = "baselines/"
_FRESH_MS = 10 * MINUTE_MS
_ADDRESSES_KEPT = 4
"""Many hosts answer from several addresses in turn."""


class Healthy(Struct, array_like=True, frozen=True, gc=False):
    addresses: tuple[str, ...]
    status_code: int | None


@dataclass
class _Cached:
    monitors: dict[str, Healthy] = field(default_factory=dict)
    read_ms: int = -_FRESH_MS
    written_ms: int = -_FRESH_MS


def _key(shard: int, location: str) -> str:
    return f"{BASELINES}{shard}/{location}"


@lru_cache(maxsize=256)
def _cache(backend: Backend, shard: int, location: str) -> _Cached:
    return _Cached()


def _load(backend: Backend, shard: int, location: str, *, max_age_ms: int) -> _Cached:
    cached, now_ms = _cache(backend, shard, location), backend.clock.now_ms()
    if now_ms - cached.read_ms >= max_age_ms:
        encoded = backend.blobs.get(_key(shard, location))
        cached.monitors = msgspec.msgpack.decode(encoded, type=dict[str, Healthy]) if encoded else {}
        cached.read_ms = now_ms
    return cached


def note_healthy(backend: Backend, location: str, results: Sequence[Result]) -> None:
    passed = [result for result in results if result.outcome.address and result.outcome.status == "up"]
    now_ms = backend.clock.now_ms()
    for shard, healthy in grouped(passed, attrgetter("shard")).items():
        cached = _load(backend, shard, location, max_age_ms=_FRESH_MS)
        news = _news(cached.monitors, healthy)
        if news and (
            now_ms - cached.written_ms >= _FRESH_MS or any(new.monitor not in cached.monitors for new in news)
        ):
            cached = _load(backend, shard, location, max_age_ms=0)
            cached.monitors = cached.monitors | {
                new.monitor: _learn(cached.monitors.get(new.monitor), new) for new in news
            }
            cached.written_ms = now_ms
            backend.blobs.put(_key(shard, location), msgspec.msgpack.encode(cached.monitors))


def _news(monitors: dict[str, Healthy], results: list[Result]) -> list[Result]:
    return [
        result
        for result in results
        if (known := monitors.get(result.monitor)) is None
        or result.outcome.address not in known.addresses
        or result.outcome.status_code != known.status_code
    ]


def _learn(known: Healthy | None, result: Result) -> Healthy:
    addresses = dict.fromkeys([result.outcome.address or "", *(known.addresses if known else ())])
    return Healthy(tuple(addresses)[:_ADDRESSES_KEPT], result.outcome.status_code)


def forget(backend: Backend, monitor: Monitor) -> bool:
    for blob in backend.blobs.list(_key(monitor.shard, "")):
        location = blob.key.rpartition("/")[2]
        cached = _load(backend, monitor.shard, location, max_age_ms=0)
        if cached.monitors.pop(monitor.id, None):
            if cached.monitors:
                backend.blobs.put(blob.key, msgspec.msgpack.encode(cached.monitors))
            else:
                backend.blobs.delete(blob.key)
    return True


def changes_since_healthy(backend: Backend, monitor: Monitor, failure: Observation) -> list[ChangeData]:
    changes = []
    known = _load(backend, monitor.shard, failure.location, max_age_ms=MINUTE_MS).monitors.get(monitor.id)
    address = failure.diagnosis.address if failure.diagnosis else None
    if known and address and address not in known.addresses:
        changes.append(ChangeData("address", known.addresses[0], address))
    if known and known.status_code and failure.status_code not in (None, known.status_code):
        changes.append(ChangeData("status", known.status_code, failure.status_code))
    inspected = "certificate" in monitor.sub_checks or monitor.lasting_facts == "certificate"
    stored = INSPECTIONS.get(backend, *monitor.ref) if inspected else None
    if stored and (seen := stored.value.certificate):
        current = describe_certificate(seen.facts)
        if seen.previous and failure.at_ms - seen.since_ms < DAY_MS:
            changes.append(ChangeData("certificate", describe_certificate(seen.previous), current))
        elif not seen.problem and (failure.error or "").startswith("tls_"):
            changes.append(ChangeData("certificate", current, failure.detail))
    return changes
