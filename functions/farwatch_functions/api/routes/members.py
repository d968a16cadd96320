"""Members and invitations."""

from typing import Self

from farwatch.alerts.settings import alert_settings
from farwatch.fields.base import Model
from farwatch.fields.times import format_time
from farwatch.workspaces import forms, invitations, members
from farwatch.workspaces.access import Actor, Permission, Role
from farwatch.workspaces.people import MEMBERS, PEOPLE, Member
from farwatch_functions.api.paging import Page, PageQuery, paginate_all
from farwatch_functions.api.reply import Out, Reply
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import route


class RoleChange(Model):
    role: Role


class MemberOut(Out):
    id: str
    email: str
    name: str
    role: Role
    joined_at: str


class InvitationOut(Out):
    id: str
    email: str
    role: Role
    inviter: str
    expires_at: str

    @classmethod
    def of(cls, found: invitations.Invitation, /, **more: object) -> Self:
        fields = {"id": found.id, "email": found.email, "role": found.role, "inviter": found.inviter}
        return cls.model_validate({**fields, "expires_at": format_time(found.expires_ms), **more})


class SentInvitation(InvitationOut):
    link: str
    mailed: bool


def send_invitation(request: Request, actor: Actor, form: forms.Invite) -> SentInvitation:
    from farwatch.mail.settings import mail_configured

    mail = mail_configured()
    invitation, link = invitations.invite(request.backend, actor, form, mail=mail)
    return SentInvitation.of(invitation, link=link.url(alert_settings().public_url), mailed=mail)


def _named(request: Request, found: list[Member]) -> list[MemberOut]:
    people = PEOPLE.get_many(request.backend, [(member.person,) for member in found]).values()
    names = {person.id: person.name for _, person, _ in people}
    return [
        MemberOut(
            id=member.person,
            email=member.email,
            name=names.get(member.person, ""),
            role=member.role,
            joined_at=format_time(member.joined_ms),
        )
        for member in found
    ]


@route("GET", "/api/v1/members", Permission.READ)
def get_members(request: Request, query: PageQuery) -> Page[MemberOut]:
    """List members, by email address."""
    everyone = MEMBERS.scan(request.backend, request.actor.workspace)
    page = paginate_all(everyone, query, lambda stored: stored.value.email, lambda stored: stored.value)
    return Page(items=_named(request, page.items), next_cursor=page.next_cursor)


@route("GET", "/api/v1/members/{member}", Permission.READ, reply=MemberOut)
def get_member(request: Request, member: str) -> Reply:
    """One member."""
    stored = members.get_member(request.backend, request.actor, member)
    return Reply(_named(request, [stored.value])[0], etag=stored.version)


@route("PATCH", "/api/v1/members/{member}", Permission.MEMBERS, reply=MemberOut)
def change_role(request: Request, member: str, body: RoleChange) -> Reply:
    """Change a member's role. Neither role may be above your own."""
    stored = members.change_role(request.backend, request.actor, member, body.role, request.if_match)
    return Reply(_named(request, [stored.value])[0], etag=stored.version)


@route("DELETE", "/api/v1/members/{member}", Permission.MEMBERS)
def remove_member(request: Request, member: str) -> None:
    """Remove a member. Their tokens and invitations stop, and what they wrote stays."""
    members.remove_member(request.backend, request.actor, member)


@route("GET", "/api/v1/invitations", Permission.MEMBERS)
def get_invitations(request: Request, query: PageQuery) -> Page[InvitationOut]:
    """List open invitations."""
    found = invitations.list_invitations(request.backend, request.actor)
    return paginate_all(found, query, lambda invitation: invitation.email, InvitationOut.of)


@route("POST", "/api/v1/invitations", Permission.MEMBERS, status=201)
def invite(request: Request, body: forms.Invite) -> SentInvitation:
    """Invite someone. Only this reply shows the link, which is also mailed if the deployment sends mail."""
    return send_invitation(request, request.actor, body)


@route("DELETE", "/api/v1/invitations/{invitation}", Permission.MEMBERS)
def withdraw_invitation(request: Request, invitation: str) -> None:
    """Withdraw an invitation."""
    invitations.withdraw(request.backend, request.actor, invitation)
