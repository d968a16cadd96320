"""Self-hosted nodes: a workspace's own, and for the operator the platform's."""

from farwatch import node_removal
from farwatch.locations import enrolment
from farwatch.locations.overview import list_locations
from farwatch.mail.settings import mail_settings
from farwatch.workspaces.access import Permission
from farwatch.workspaces.audit import PLATFORM
from farwatch_functions.api.dashboard.changes import pressed
from farwatch_functions.api.inputs import NewNode, NodeChange
from farwatch_functions.api.pages import Form, Look, page, render
from farwatch_functions.api.reply import Reply
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import OPERATOR

_OWN = "/settings/nodes"
_PLATFORM = "/admin/nodes"


def _home(request: Request) -> str:
    return _PLATFORM if request.actor.workspace == PLATFORM else _OWN


def _form() -> Form[NewNode]:
    return Form(NewNode, skip=["active"], looks={"name": Look(placeholder="office")})


def _list(request: Request, form: Form[NewNode], made: dict[str, str] | None) -> Reply:
    return render(
        request,
        "settings/nodes.html",
        status=form.status,
        form=form,
        made=made,
        home=_home(request),
        nodes=[found for found in list_locations(request.backend, request.actor) if found.node],
        public_url=mail_settings().public_url,
    )


@page("GET", _OWN, Permission.READ)
@page("POST", _OWN, Permission.NODES)
@page("GET", _PLATFORM, OPERATOR)
@page("POST", _PLATFORM, OPERATOR)
def nodes_page(request: Request) -> Reply:
    form = _form()
    if request.method == "POST":
        with form.posted(request):
            name = form.parsed().name
            _, token = enrolment.add_node(request.backend, request.actor, name, active=True)
            return _list(request, _form(), {"name": name, "token": token})
    return _list(request, form, None)


@page("POST", _OWN + "/{node}/token", Permission.NODES)
@page("POST", _PLATFORM + "/{node}/token", OPERATOR)
def replace_node_token_page(request: Request, node: str) -> Reply:
    _, token = enrolment.replace_token(request.backend, request.actor, node)
    return _list(request, _form(), {"name": node, "token": token})


@page("POST", _OWN + "/{node}/active", Permission.NODES)
@page("POST", _PLATFORM + "/{node}/active", OPERATOR)
def switch_node_page(request: Request, node: str, body: NodeChange) -> Reply:
    return pressed(
        _home(request),
        lambda: enrolment.set_active(request.backend, request.actor, node, active=body.active),
        "The node is active." if body.active else "The node gets no more work.",
    )


@page("POST", _OWN + "/{node}/revoke", Permission.NODES)
@page("POST", _PLATFORM + "/{node}/revoke", OPERATOR)
def revoke_node_token_page(request: Request, node: str) -> Reply:
    return pressed(
        _home(request),
        lambda: enrolment.revoke_token(request.backend, request.actor, node),
        "The node's token is revoked.",
    )


@page("POST", _OWN + "/{node}/remove", Permission.NODES)
@page("POST", _PLATFORM + "/{node}/remove", OPERATOR)
def remove_node_page(request: Request, node: str) -> Reply:
    return pressed(
        _home(request),
        lambda: node_removal.remove_node(request.backend, request.actor, node),
        "The node is removed.",
    )
