"""From a work message to the checks that it asks for."""

import logging
from dataclasses import dataclass
from functools import lru_cache

from farwatch.backends import Backend
from farwatch.checks.model import MonitorBase
from farwatch.fields.errors import BadInput
from farwatch.monitors.manifests import load_manifest
from farwatch.monitors.record import open_spec
from farwatch.probe.observe import spec_for
from farwatch.results.work import Task, Work

log = logging.getLogger(__name__)

_CACHED_SHARDS = 32


_Opened = tuple[Task, MonitorBase | None]
"""With None if this probe cannot read the task."""


def due_checks(backend: Backend, work: Work) -> list[_Opened]:
    """A check that is a whole interval late is left out: its successor is already due."""
    now_ms = backend.clock.now_ms()
    due = [_open(backend, task) for task in work.tasks] if now_ms <= work.expires_ms else []
    groups = _manifest(backend, work.shard, work.stamp) if work.stamp else []
    for group in (groups[position] for position in work.groups if groups):
        if now_ms - work.slot_ms < group.interval_s * 1000:
            due += group.opened(backend)
    return due


@dataclass
class _Group:
    interval_s: int
    tasks: list[Task]
    due: list[_Opened] | None = None

    def opened(self, backend: Backend) -> list[_Opened]:
        self.due = self.due or [_open(backend, task) for task in self.tasks]
        return self.due


@lru_cache(maxsize=_CACHED_SHARDS)
def _latest(backend: Backend, shard: int) -> dict[str, list[_Group]]:
    return {}


def _manifest(backend: Backend, shard: int, stamp: str) -> list[_Group]:
    """Empty if it is so long superseded that it has been removed. One stamp a shard is kept in memory."""
    cached = _latest(backend, shard)
    if (groups := cached.get(stamp)) is None:
        manifest = load_manifest(backend, shard, stamp)
        groups = [
            _Group(group.cadence.interval_s, group.tasks) for group in (manifest.groups if manifest else [])
        ]
        cached.clear()
        cached[stamp] = groups
    return groups


def _open(backend: Backend, task: Task) -> _Opened:
    try:
        return (task, spec_for(task, open_spec(backend, task.workspace, task.sealed, task.settings)))
    except BadInput as error:
        log.error("monitor %s cannot be read: %s", task.monitor, error)
        return task, None
