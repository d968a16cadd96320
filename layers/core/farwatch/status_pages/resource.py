"""The rules for saving a status page. Its files follow within seconds."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from farwatch.backends import Backend
from farwatch.backends.table import ABSENT, Write
from farwatch.events.payloads import PageEdit
from farwatch.fields.problems import FieldProblem, validate
from farwatch.monitors.record import MONITORS, Monitor, MonitorRef
from farwatch.monitors.section import MONITOR_SECTION
from farwatch.resources.plain import PlainResource
from farwatch.resources.resource import Draft, Ids
from farwatch.resources.section import Held
from farwatch.status_pages.model import StatusPage
from farwatch.status_pages.section import PAGE_SECTION
from farwatch.status_pages.store import (
    PAGE_COUNT,
    SLUGS,
    STATUS_PAGES,
    PageComponent,
    PageRecord,
    PageRef,
    commit,
)
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Permission
from farwatch.workspaces.errors import Clash

MAX_PAGES = 200

_PLAIN_FIELDS = set(StatusPage.model_fields) - {"components"}
_SLUG_TAKEN = FieldProblem(("slug",), "another status page has this slug")


def components_of(backend: Backend, page: PageRecord) -> list[tuple[PageComponent, Monitor]]:
    """A deleted monitor's component is left out, and comes back if the monitor is restored."""
    found = MONITORS.get_many(
        backend, [MonitorRef(page.workspace, shown.monitor) for shown in page.components]
    )
    live = {ref.id: stored.value for ref, stored in found.items() if not stored.value.deleted_ms}
    return [(shown, live[shown.monitor]) for shown in page.components if shown.monitor in live]


class PageResource(PlainResource[StatusPage, PageRecord]):
    section = PAGE_SECTION
    permission = Permission.STATUS_PAGES
    limit = MAX_PAGES
    records, count = STATUS_PAGES, PAGE_COUNT
    audit_prefix = "status_page"

    def spec_of(self, backend: Backend, record: PageRecord) -> StatusPage:
        """With its monitors under the names that they have now."""
        components = [
            {"monitor": monitor.name, "name": shown.name, "group": shown.group}
            for shown, monitor in components_of(backend, record)
        ]
        fields = {name: getattr(record, name) for name in _PLAIN_FIELDS}
        return validate(StatusPage, {**fields, "components": components})

    def record_of(
        self, backend: Backend, workspace: str, record_id: str, draft: Draft[StatusPage, PageRecord], ids: Ids
    ) -> PageRecord:
        """Its logo stays, as do its incidents and subscribers."""
        spec, old = draft.spec, draft.before.value if draft.before else None
        return PageRecord(
            **spec.model_dump(include=_PLAIN_FIELDS),
            id=record_id,
            workspace=workspace,
            components=[
                PageComponent(ids[MONITOR_SECTION.key, each.monitor], each.name, each.group)
                for each in spec.components
            ],
            created_ms=old.created_ms if old else backend.clock.now_ms(),
            logo=old.logo if old else None,
            source=draft.source,
        )

    def review(
        self, backend: Backend, workspace: str, drafts: Sequence[Draft[StatusPage, PageRecord]]
    ) -> list[list[FieldProblem]]:
        """A slug that this workspace has is no problem: that page is the one that the entry changes."""
        holders = Counter(draft.spec.slug for draft in drafts)
        for (slug,), claim in SLUGS.get_many(backend, [(slug,) for slug in holders]).items():
            holders[slug] += claim.value.workspace != workspace
        return [
            [*problems, _SLUG_TAKEN] if holders[draft.spec.slug] > 1 else problems
            for draft, problems in zip(drafts, super().review(backend, workspace, drafts), strict=True)
        ]

    def audit_details(self, record: PageRecord) -> dict[str, Any]:
        return {"slug": record.slug}

    def commit(
        self, backend: Backend, before: PageRecord | None, after: PageRecord | None, writes: list[Write]
    ) -> None:
        """A slug is unique in the whole deployment, so each has a record that names its page."""
        pages = [page for page in (before, after) if page]
        slugs, ref = sorted({page.slug for page in pages}), PageRef(pages[0].workspace, pages[0].id)
        if after and not (before and before.slug == after.slug):
            if SLUGS.get(backend, after.slug):
                raise Clash(f"the slug {after.slug!r} is taken")
            writes = [*writes, SLUGS.put(ref, after.slug, expect=ABSENT)]
        if before and not (after and after.slug == before.slug):
            writes = [*writes, SLUGS.delete(before.slug)]
        commit(backend, ref.workspace, writes, PageEdit(slugs, removed=None if after else ref.id))

    def held(self, backend: Backend, stored: Stored[PageRecord]) -> Held:
        """Without reading its monitors."""
        key, page, version = stored
        return Held(record=key.sort, version=version, name=page.name, id=page.slug, source=page.source)


PAGE_RESOURCE = PageResource()
