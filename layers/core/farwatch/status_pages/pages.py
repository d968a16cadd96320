"""Making, changing and removing status pages on someone's behalf. The files follow within seconds."""

from collections.abc import Sequence
from secrets import token_hex

from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.errors import Conflict
from farwatch.backends.table import ABSENT, Delete, Write
from farwatch.events.payloads import PageEdit
from farwatch.fields.problems import FieldProblem, InvalidFields, validate
from farwatch.monitors.listing import monitors_named
from farwatch.monitors.record import MONITORS, Monitor, MonitorRef
from farwatch.status_pages.model import StatusPage
from farwatch.status_pages.store import SLUGS, STATUS_PAGES, Page, PageRef, Shown, commit
from farwatch.store import records
from farwatch.store.collection import Stored
from farwatch.workspaces import audit
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.errors import Clash, NotFound, OverLimit

MAX_PAGES = 200

_PLAIN_FIELDS = set(StatusPage.model_fields) - {"components"}


def list_pages(backend: Backend, actor: Actor) -> list[Stored[Page]]:
    """By slug."""
    actor.require(Permission.READ)
    return sorted(STATUS_PAGES.scan(backend, actor.workspace), key=lambda stored: stored.value.slug)


def find_page(
    backend: Backend, actor: Actor, page_id: str, permission: Permission = Permission.READ
) -> Stored[Page]:
    actor.require(permission)
    stored = records.load(backend.table, STATUS_PAGES.key(actor.workspace, page_id), Page)
    if not stored:
        raise NotFound("there is no such status page")
    return stored


def components_of(backend: Backend, page: Page) -> list[tuple[Shown, Monitor]]:
    """A deleted monitor's component is left out, and comes back if the monitor is restored."""
    found = MONITORS.get_many(
        backend, [MonitorRef(page.workspace, shown.monitor) for shown in page.components]
    )
    live = {ref.id: stored.value for ref, stored in found.items() if not stored.value.deleted_ms}
    return [(shown, live[shown.monitor]) for shown in page.components if shown.monitor in live]


def spec_of(backend: Backend, page: Page) -> StatusPage:
    """With its monitors under the names that they have now."""
    components = [
        {"monitor": monitor.name, "name": shown.name, "group": shown.group}
        for shown, monitor in components_of(backend, page)
    ]
    fields = {name: getattr(page, name) for name in _PLAIN_FIELDS}
    return validate(StatusPage, {**fields, "components": components})


def save_page(
    backend: Backend, actor: Actor, before: Stored[Page] | None, spec: StatusPage, source: str | None = None
) -> Stored[Page]:
    """Create a page, or replace `before`. Its logo, incidents and subscribers stay."""
    actor.require(Permission.STATUS_PAGES, before.value.workspace if before else None)
    old = before.value if before else None
    named = monitors_named(backend, actor.workspace, spec.monitors)
    problems = [
        FieldProblem(("components", index, "monitor"), f"no monitor is named {name!r}")
        for index, name in enumerate(spec.monitors)
        if name not in named
    ]
    if problems:
        raise InvalidFields(problems)
    if not old or old.name != spec.name:
        others = list(STATUS_PAGES.scan(backend, actor.workspace))
        if not old and len(others) >= MAX_PAGES:
            raise OverLimit(f"a workspace can have at most {MAX_PAGES} status pages")
        if any(other.value.name == spec.name for other in others):
            raise Clash(f"another status page is named {spec.name!r}")
    page = Page(
        **spec.model_dump(include=_PLAIN_FIELDS),
        id=old.id if old else token_hex(8),
        workspace=actor.workspace,
        components=[Shown(named[each.monitor].id, each.name, each.group) for each in spec.components],
        created_ms=old.created_ms if old else backend.clock.now_ms(),
        logo=old.logo if old else None,
        source=source,
    )
    claims: list[Write] = []
    if not old or old.slug != page.slug:
        if backend.table.get(SLUGS.key(page.slug)):
            raise Clash(f"the slug {page.slug!r} is taken")
        claims = [records.put(SLUGS.key(page.slug), PageRef(page.workspace, page.id), ABSENT)]
        claims += [Delete(SLUGS.key(old.slug))] if old else []
    return write_page(backend, actor, "updated" if old else "created", before, page, claims)


def set_published(backend: Backend, actor: Actor, stored: Stored[Page], published: bool) -> Stored[Page]:
    """An unpublished page has no files and sends no mail. It keeps its slug, and everything else."""
    page = replace(stored.value, published=published)
    return write_page(backend, actor, "published" if published else "unpublished", stored, page)


def remove_page(backend: Backend, actor: Actor, stored: Stored[Page]) -> None:
    page = stored.value
    writes = [Delete(stored.key, stored.version), Delete(SLUGS.key(page.slug))]
    change(backend, actor, "deleted", page, writes, PageEdit([page.slug], removed=page.id))


def write_page(
    backend: Backend,
    actor: Actor,
    action: str,
    before: Stored[Page] | None,
    page: Page,
    writes: Sequence[Write] = (),
) -> Stored[Page]:
    put = records.put(STATUS_PAGES.key(page.workspace, page.id), page, records.version_of(before))
    slugs = {page.slug, before.value.slug if before else page.slug}
    change(backend, actor, action, page, [put, *writes], PageEdit(sorted(slugs)))
    return Stored(put.key, page, put.version)


def change(
    backend: Backend, actor: Actor, action: str, page: Page, writes: Sequence[Write], edit: PageEdit
) -> None:
    """Commit the writes with their audit entry."""
    actor.require(Permission.STATUS_PAGES, page.workspace)
    entry = audit.entry(backend, actor, f"status_page.{action}", page.id, page.name, slug=page.slug)
    try:
        commit(backend, page.workspace, [*writes, entry], edit)
    except Conflict:
        raise Clash("someone else has just changed this status page, or taken its slug: try again") from None
