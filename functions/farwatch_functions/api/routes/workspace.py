"""The caller's workspace, and its audit log."""

from typing import Any, Self

from msgspec.structs import asdict

from farwatch.fields.durations import format_duration
from farwatch.fields.times import format_time
from farwatch.store.collection import Stored
from farwatch.workspaces import audit, lifecycle
from farwatch.workspaces.access import Permission
from farwatch.workspaces.plans import Plan, plan_for
from farwatch.workspaces.record import Workspace, live_workspace, trial_end_ms
from farwatch_functions.api.inputs import Confirmation, Named
from farwatch_functions.api.paging import Page, PageQuery, paginate
from farwatch_functions.api.reply import Out, Reply
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import OPERATOR, route


class LimitsOut(Out):
    """Null is no limit."""

    name: str
    monitors: int | None
    min_interval: str | None
    locations: int | None
    members: int | None
    retention_days: int | None

    @classmethod
    def of(cls, plan: Plan, /, **more: Any) -> Self:
        return cls(
            name=plan.name,
            monitors=plan.monitors,
            min_interval=format_duration(plan.min_interval_s) if plan.min_interval_s else None,
            locations=plan.locations,
            members=plan.members,
            retention_days=plan.retention_days,
            **more,
        )


class WorkspaceOut(Out):
    id: str
    name: str
    plan: LimitsOut
    trial_ends_at: str | None
    you: str
    permissions: list[Permission]


class EntryOut(Out):
    id: str
    at: str
    action: str
    actor: str
    token: str | None
    address: str | None
    target: str
    target_name: str
    details: dict[str, Any]

    @classmethod
    def of(cls, entry: audit.AuditEntry) -> Self:
        return cls(at=format_time(entry.at_ms), **asdict(entry))


def _shown(request: Request, stored: Stored[Workspace]) -> Reply:
    workspace, ends_ms = stored.value, trial_end_ms(stored.value, request.backend.clock.now_ms())
    shown = WorkspaceOut(
        id=workspace.id,
        name=workspace.name,
        plan=LimitsOut.of(plan_for(request.backend, workspace)),
        trial_ends_at=format_time(ends_ms) if ends_ms else None,
        you=request.actor.name,
        permissions=sorted(request.actor.permissions),
    )
    # Not `etag=`, which would answer 304: the plan and the caller's permissions change without the record.
    return Reply(shown, headers={"ETag": f'"{lifecycle.version_of(stored)}"'})


@route("GET", "/api/v1/workspace", Permission.READ, reply=WorkspaceOut)
def get_workspace(request: Request) -> Reply:
    """Your workspace, its plan, and what you may do in it."""
    return _shown(request, live_workspace(request.backend, request.actor.workspace))


@route("PATCH", "/api/v1/workspace", Permission.SETTINGS, reply=WorkspaceOut)
def rename_workspace(request: Request, body: Named) -> Reply:
    """Rename the workspace."""
    return _shown(
        request, lifecycle.rename_workspace(request.backend, request.actor, body.name, request.if_match)
    )


@route("POST", "/api/v1/workspace/delete", Permission.DELETE_WORKSPACE)
def delete_workspace(request: Request, body: Confirmation) -> None:
    """Delete the workspace and everything in it but its audit log. This cannot be undone."""
    lifecycle.delete_workspace(request.backend, request.actor, body.password)


@route("GET", "/api/v1/audit", Permission.AUDIT)
def get_audit_log(request: Request, query: PageQuery) -> Page[EntryOut]:
    """Who changed what, newest first."""
    found = audit.entries(request.backend, request.actor, before=query.after, limit=query.limit + 1)
    return paginate(found, query, lambda entry: entry.id, EntryOut.of)


@route("GET", "/api/v1/admin/audit", OPERATOR)
def get_platform_audit_log(request: Request, query: PageQuery) -> Page[EntryOut]:
    """Changes that belong to no workspace: accounts, plans and keys."""
    return get_audit_log(request, query)
