"""The rules for saving a maintenance window."""

from collections.abc import Sequence

from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.table import Write
from farwatch.events import outbox
from farwatch.fields.problems import validate
from farwatch.maintenance.model import MaintenanceWindow
from farwatch.maintenance.section import WINDOW_SECTION
from farwatch.maintenance.windows import MAX_WINDOWS, PAST_WINDOWS, WINDOW_COUNT, WINDOWS, Window
from farwatch.monitors.record import MONITORS, MonitorRef
from farwatch.monitors.section import MONITOR_SECTION
from farwatch.resources.plain import PlainResource
from farwatch.resources.resource import Draft, Ids
from farwatch.workspaces.access import Permission

_ALL_DELETED = "(deleted)"
"""Stands in for a window's monitors when none is left, because an empty list would mean every monitor."""


def with_current_names(backend: Backend, windows: Sequence[Window]) -> list[Window]:
    """For showing. A deleted monitor is left out, and comes back if it is restored."""
    refs = {MonitorRef(window.workspace, monitor) for window in windows for monitor in window.monitor_ids}
    found = MONITORS.get_many(backend, refs)
    names = {ref.id: stored.value.name for ref, stored in found.items() if not stored.value.deleted_ms}

    def renamed(window: Window) -> Window:
        live = [names[monitor] for monitor in window.monitor_ids if monitor in names]
        shown = live if live or window.settings.get("tags") else [_ALL_DELETED]
        return replace(window, settings={**window.settings, "monitors": shown})

    return [renamed(window) if window.monitor_ids else window for window in windows]


class WindowResource(PlainResource[MaintenanceWindow, Window]):
    section = WINDOW_SECTION
    permission = Permission.MAINTENANCE
    limit = MAX_WINDOWS
    records, count = WINDOWS, WINDOW_COUNT
    audit_prefix = "maintenance"

    def spec_of(self, backend: Backend, record: Window) -> MaintenanceWindow:
        return validate(MaintenanceWindow, with_current_names(backend, [record])[0].settings)

    def record_of(
        self,
        backend: Backend,
        workspace: str,
        record_id: str,
        draft: Draft[MaintenanceWindow, Window],
        ids: Ids,
    ) -> Window:
        spec = draft.spec
        return Window(
            id=record_id,
            workspace=workspace,
            name=spec.name,
            settings=spec.model_dump(mode="json", exclude_defaults=True),
            monitor_ids=[ids[MONITOR_SECTION.key, name] for name in spec.monitors],
            start_ms=spec.start_ms,
            recurrence=spec.recurrence,
            timezone=spec.timezone,
            length_ms=spec.length_ms,
            from_ms=backend.clock.now_ms(),
            source=draft.source,
        )

    def commit(
        self, backend: Backend, before: Window | None, after: Window | None, writes: list[Write]
    ) -> None:
        """An old version is kept if it has already covered some time."""
        now_ms = after.from_ms if after else backend.clock.now_ms()
        if before and any(before.occurrences(before.from_ms, now_ms)):
            ended = replace(before, until_ms=now_ms)
            writes = [*writes, PAST_WINDOWS.put(ended, before.workspace, now_ms, before.id)]
        backend.table.write(*writes)
        outbox.republish_pages(backend, {window.workspace for window in (before, after) if window})


WINDOW_RESOURCE = WindowResource()
