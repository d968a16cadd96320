"""What a status page's visitors reach: its files, where CloudFront does not serve them, and subscribing.

Mail scanners open every link, so a GET here only shows a button.
"""

import hashlib
from functools import partial
from urllib.parse import quote

from farwatch.status_pages import files, subscribers
from farwatch.status_pages.store import PageRecord, public_page
from farwatch.status_pages.subscribers import Subscribe
from farwatch.workspaces.bearer import new_secret
from farwatch.workspaces.errors import NotFound
from farwatch_functions.api.problems import Problem, as_reply
from farwatch_functions.api.reply import Reply, redirect
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import PUBLIC, Custom, route
from farwatch_functions.api.submissions import KEY_FIELD

_LINK = "/subscriptions/{page}/{subscriber}/{secret}"
_MAX_FORM_BYTES = 4096

MAILED_LINK = Custom(
    "the secret in a mailed link",
    lambda request: subscribers.find_subscription(
        request.backend, *(request.parameters[name] for name in ("page", "subscriber", "secret"))
    ),
)


def _message(page: PageRecord | None, heading: str, text: str, button: str | None = None) -> Reply:
    from farwatch.status_pages.render import message_policy, render_message

    return Reply(
        render_message(page, heading, text, button, {KEY_FIELD: new_secret()}),
        content_type=files.content_type("message.html"),
        headers={"Content-Security-Policy": message_policy()},
    )


def _refusal(_request: Request, problem: Problem) -> Reply:
    plain = as_reply(problem)
    heading = "There is nothing here" if plain.status == 404 else "That did not work"
    reply = _message(None, heading, f"{problem.detail[:1].upper()}{problem.detail[1:]}.")
    return Reply(reply.body, plain.status, reply.content_type, headers={**plain.headers, **reply.headers})


_html_route = partial(route, reply="text/html", on_error=_refusal)


def _followed(request: Request) -> tuple[PageRecord | None, str]:
    """The page of a mailed link, and words for what the link is about."""
    subscriber = request.identity.value
    page = public_page(request.backend, subscriber.page)
    return page, f"updates from {page.name if page else 'this status page'} at {subscriber.email}"


@_html_route("GET", "/status/{path+}", PUBLIC)
def get_status_file(request: Request, path: str) -> Reply:
    """A published status page, or one of its files."""
    key = files.key_at(path)
    if not key or (body := request.backend.blobs.get(key)) is None:
        raise NotFound("no status page is published at this address")
    return Reply(
        body,
        content_type=files.content_type(key),
        etag=hashlib.blake2b(body, digest_size=12).hexdigest(),
        headers={
            **files.HEADERS,
            "Content-Security-Policy": files.POLICY,
            "Cache-Control": files.CACHE_CONTROL,
        },
    )


@_html_route("POST", "/subscribe/{slug}", PUBLIC, form=True, max_body_bytes=_MAX_FORM_BYTES)
def subscribe(request: Request, slug: str, body: Subscribe) -> Reply:
    """Ask for a status page's updates by email."""
    page = subscribers.subscribe(request.backend, slug, body, request.address)
    text = (
        f"Open the link that we are sending to {body.email} to confirm. "
        "If you are already subscribed, or have asked in the last day, no new mail will come."
    )
    return _message(page, "Check your inbox", text)


@_html_route("GET", "/subscribe/{slug}", PUBLIC)
def leave_subscribing(request: Request, slug: str) -> Reply:
    """Go back to the status page, once the answer to its form is no longer kept."""
    return redirect(f"/status/{quote(slug, safe='')}/")


@_html_route("GET", _LINK + "/confirm", MAILED_LINK)
def offer_confirmation(request: Request) -> Reply:
    """Show the button that confirms a subscription."""
    page, what = _followed(request)
    return _message(page, "Confirm your subscription", f"Get {what}?", "Confirm")


@_html_route("POST", _LINK + "/confirm", MAILED_LINK, form=True)
def confirm_subscription(request: Request) -> Reply:
    """Confirm a subscription."""
    subscribers.confirm(request.backend, request.identity)
    page, what = _followed(request)
    return _message(page, "You are subscribed", f"You will get {what}. Each has a link to unsubscribe.")


@_html_route("GET", _LINK + "/unsubscribe", MAILED_LINK)
def offer_unsubscribing(request: Request) -> Reply:
    """Show the button that ends a subscription."""
    page, what = _followed(request)
    return _message(page, "Unsubscribe", f"Stop getting {what}?", "Unsubscribe")


@_html_route("POST", _LINK + "/unsubscribe", MAILED_LINK, form=True)
def unsubscribe(request: Request) -> Reply:
    """End a subscription. Mail programs call this themselves (RFC 8058)."""
    subscribers.unsubscribe(request.backend, request.identity)
    page, what = _followed(request)
    return _message(page, "You are unsubscribed", f"You will get no more {what}.")
