"""What every page's frame leads to: its files, the workspace switcher and signing out."""

from farwatch.workspaces import sessions
from farwatch.workspaces.errors import NotFound
from farwatch_functions.api.authentication import session_cookie
from farwatch_functions.api.inputs import Switch
from farwatch_functions.api.pages import done, page
from farwatch_functions.api.pages.assets import assets
from farwatch_functions.api.pages.replies import SIGN_IN, local_path
from farwatch_functions.api.reply import Reply
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import PUBLIC, SIGNED_IN, route

_FOR_GOOD = {"Cache-Control": "public, max-age=31536000, immutable"}


@route("GET", "/static/{digest}/{name}", PUBLIC)
def static_file(request: Request, digest: str, name: str) -> Reply:
    """During an upgrade a page may ask for another version. It gets this one, which is not cached."""
    if not (asset := assets().get(name)):
        raise NotFound("there is no such file")
    headers = _FOR_GOOD if digest == asset.digest else {}
    return Reply(asset.content, content_type=asset.content_type, headers=headers)


class SwitchAndGo(Switch):
    next: str | None = None


@page("POST", "/switch-workspace", SIGNED_IN)
def switch_workspace_page(request: Request, body: SwitchAndGo) -> Reply:
    sessions.switch_workspace(request.backend, request.signed_in, body.workspace)
    return done(local_path(body.next))


@page("POST", "/sign-out", SIGNED_IN)
def sign_out_page(request: Request) -> Reply:
    sessions.end_session(request.backend, request.signed_in)
    return done(SIGN_IN, "You are signed out.", cookies=[session_cookie(request, None)])
