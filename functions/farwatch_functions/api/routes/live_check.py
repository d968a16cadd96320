"""The target and the alert receiver of `farwatch doctor --live`. Neither shows anything that it was sent."""

from typing import Any

from farwatch.events.types import DOWN, RECOVERED
from farwatch.workspaces.scratch import PATH, find_target, note_alert
from farwatch_functions.api.reply import Reply
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import Custom, route

_FAILING = 409
"""A 5xx would count toward the API's own alarm."""
_MAX_ALERT_BYTES = 64 * 1024

LIVE_CHECK = Custom(
    "the secret in the path",
    lambda request: find_target(
        request.backend, request.parameters["workspace"], request.parameters["secret"]
    ),
)


@route("GET", PATH, LIVE_CHECK, reply="text/plain")
def get_live_target(request: Request) -> Reply:
    """Answer 200, or 409 while a live check makes its target fail."""
    if request.identity.value.failing:
        return Reply("Failing\n", _FAILING, content_type="text/plain")
    return Reply("OK\n", content_type="text/plain")


@route("POST", PATH, LIVE_CHECK, max_body_bytes=_MAX_ALERT_BYTES)
def receive_live_alert(request: Request, workspace: str, body: dict[str, Any]) -> None:
    """Note that an alert of a live check has arrived."""
    if body.get("type") in (DOWN, RECOVERED):
        note_alert(request.backend, workspace, body["type"])
