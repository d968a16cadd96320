"""Self-hosted nodes: a workspace's own, and for the operator the platform's."""

from farwatch import node_removal
from farwatch.locations import enrolment
from farwatch.locations.overview import list_locations
from farwatch.mail.settings import mail_settings
from farwatch.workspaces.access import Permission
from farwatch.workspaces.audit import PLATFORM
from farwatch_functions.api.inputs import NewNode, NodeChange
from farwatch_functions.api.pages import Form, Look, button, form_page, page, render
from farwatch_functions.api.reply import Reply
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import OPERATOR

_OWN = "/settings/nodes"
_PLATFORM = "/admin/nodes"


def _form() -> Form[NewNode]:
    return Form(NewNode, skip=["active"], looks={"name": Look(placeholder="office")})


def _list(request: Request, form: Form[NewNode], made: dict[str, str] | None) -> Reply:
    return render(
        request,
        "settings/nodes.html",
        form=form,
        made=made,
        home=_PLATFORM if request.actor.workspace == PLATFORM else _OWN,
        nodes=[found for found in list_locations(request.backend, request.actor) if found.node],
        public_url=mail_settings().public_url,
    )


@form_page(_OWN, Permission.READ, to_post=Permission.NODES)
@form_page(_PLATFORM, OPERATOR)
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


@button(_OWN + "/{node}/active", Permission.NODES, back=_OWN)
@button(_PLATFORM + "/{node}/active", OPERATOR, back=_PLATFORM)
def switch_node_page(request: Request, node: str, body: NodeChange) -> str:
    enrolment.set_active(request.backend, request.actor, node, active=body.active)
    return "The node is active." if body.active else "The node gets no more work."


@button(_OWN + "/{node}/revoke", Permission.NODES, back=_OWN)
@button(_PLATFORM + "/{node}/revoke", OPERATOR, back=_PLATFORM)
def revoke_node_token_page(request: Request, node: str) -> str:
    enrolment.revoke_token(request.backend, request.actor, node)
    return "The node's token is revoked."


@button(_OWN + "/{node}/remove", Permission.NODES, back=_OWN)
@button(_PLATFORM + "/{node}/remove", OPERATOR, back=_PLATFORM)
def remove_node_page(request: Request, node: str) -> str:
    node_removal.remove_node(request.backend, request.actor, node)
    return "The node is removed."
