"""A plan's view of a workspace whose table is at hand: for `serve`, and behind the API's routes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from farwatch.backends import Backend
from farwatch.backends.table import Key
from farwatch.config.export import Exported, exported
from farwatch.config.plan import Entry, Held, Survey, Verdict
from farwatch.config.sections import Section
from farwatch.fields.secrecy import field_changes
from farwatch.monitors.lifecycle import follow_rename
from farwatch.monitors.trash import is_in_grace
from farwatch.store import records
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import Stale

_PAGE_ITEMS = 5000
_PAGE_BYTES = 3 * 1024 * 1024
"""Of stored records. What is shown of them is smaller, so a page fits Lambda's reply."""


@dataclass(frozen=True)
class DirectWorkspace:
    backend: Backend
    actor: Actor

    def survey(self, section: Section) -> Survey:
        whole = self.survey_page(section, None, _PAGE_ITEMS)
        while whole.after:
            page = self.survey_page(section, whole.after, _PAGE_ITEMS)
            whole = Survey(whole.held + page.held, page.room, page.after, whole.pruned + page.pruned)
        return whole

    def survey_page(self, section: Section, after: str | None, limit: int) -> Survey:
        found, after = self._page(section, after, limit)
        room = section.store.room(self.backend, self.actor.workspace)
        held = [_held(section, stored) for stored in found if _exists(stored)]
        pruned = [stored for stored in found if self._can_come_back(stored)]
        pruned.sort(key=lambda stored: stored.value.deleted_ms)
        return Survey(held, room, after, [_held(section, stored) for stored in pruned])

    def export_page(
        self, section: Section, after: str | None, limit: int
    ) -> tuple[list[Exported], str | None]:
        """Of the other sections it shows no more than any reader sees."""
        store = section.store
        self.actor.require(Permission.MONITORS)
        found, after = self._page(section, after, limit)
        return [
            exported(store.spec_of(self.backend, stored.value)) for stored in found if _exists(stored)
        ], after

    def compare(self, section: Section, entries: Sequence[Entry]) -> list[Verdict]:
        store, specs = section.store, [entry.spec for entry in entries]
        return [
            Verdict(
                field_changes(store.spec_of(self.backend, before.value), spec) if before else [],
                [(list(path), cause) for path, cause in problems],
            )
            for spec, before, problems in zip(
                specs,
                self._load(section, [entry.held for entry in entries]),
                store.objections(self.backend, self.actor.workspace, specs),
                strict=True,
            )
        ]

    def write(self, section: Section, entries: Sequence[Entry]) -> None:
        found = list(self._load(section, [entry.held for entry in entries]))
        changes = [(before, entry.spec, entry.source) for before, entry in zip(found, entries, strict=True)]
        section.store.write(self.backend, self.actor, changes)
        for before, entry in zip(found, entries, strict=True):
            if before and entry.dependants and section.key == "monitors":
                follow_rename(self.backend, self.actor, before.value.name, entry.spec.name, entry.dependants)

    def remove(self, section: Section, held: Sequence[Held]) -> None:
        section.store.remove(self.backend, self.actor, list(filter(None, self._load(section, held))))

    def _page(self, section: Section, after: str | None, limit: int) -> tuple[list[Stored[Any]], str | None]:
        folder, found, size = section.store.folder(self.actor.workspace), [], 0
        items = self.backend.table.query(folder.partition, prefix=folder.sort, after=after, limit=limit)
        for count, item in enumerate(items, 1):
            found.append(records.decode(item, section.store.RECORD))
            size += len(item.body)
            if count == limit or size > _PAGE_BYTES:
                return found, item.key.sort
        return found, None

    def _load(self, section: Section, wanted: Sequence[Held | None]) -> Iterator[Stored[Any] | None]:
        """Only as they were when the plan was made, so that no one's edit is lost unseen."""
        store = section.store
        self.actor.require(store.PERMISSION)
        folder = store.folder(self.actor.workspace)
        keys = {held.record: Key(folder.partition, held.record) for held in wanted if held}
        items = self.backend.table.get_many(key for key in keys.values() if key.sort.startswith(folder.sort))
        found = {key.sort: records.decode(item, store.RECORD) for key, item in items.items()}
        for held in filter(None, wanted):
            stored = found.get(held.record)
            if (
                not stored
                or stored.version != held.version
                or not (_exists(stored) or self._can_come_back(stored))
            ):
                raise Stale(
                    f"{section.noun} {held.name!r} was changed by someone else meanwhile: apply again"
                )
        return (found[held.record] if held else None for held in wanted)

    def _can_come_back(self, stored: Stored[Any]) -> bool:
        """A purge rewrites the record as it begins, so a restore that it overtakes loses its race."""
        record = stored.value
        return getattr(record, "pruned", False) and is_in_grace(self.backend, record.deleted_ms)


def _exists(stored: Stored[Any]) -> bool:
    return not getattr(stored.value, "deleted_ms", None)


def _held(section: Section, stored: Stored[Any]) -> Held:
    record = stored.value
    settings = getattr(record, "settings", {})
    return Held(
        record=stored.key.sort,
        version=stored.version,
        name=record.name,
        id=settings.get("id"),
        source=record.source,
        paused_by=getattr(record, "paused_by", None),
        route=record.route if section.key == "channels" else None,
        pruned_target=None if _exists(stored) else record.target,
        refers={other: settings[key] for key, other in section.refers.items() if settings.get(key)},
    )
