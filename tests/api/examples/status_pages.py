from secrets import token_hex

from farwatch.status_pages.store import PageRef
from farwatch.status_pages.subscribers import SUBSCRIBERS, Subscriber
from tests.api.examples import Call, example
from tests.support.status_pages import picture

_PAGES = "/api/v1/status-pages"
_PAGE = _PAGES + "/{page}"
_INCIDENT = _PAGE + "/incidents/{incident}"
_LINK = "/subscriptions/{page}/{subscriber}/{secret}"


def _fields(world):
    return {"name": world.name(), "slug": token_hex(6)}


@example(f"POST {_PAGES}")
def a_new_page(world):
    return Call(json=_fields(world))


@example(
    f"GET {_PAGE}",
    f"DELETE {_PAGE}",
    f"POST {_PAGE}/publish",
    f"POST {_PAGE}/unpublish",
    f"GET {_PAGE}/incidents",
)
def a_page(world):
    return Call({"page": world.owner.post(_PAGES, json=_fields(world)).json()["id"]})


@example(f"PUT {_PAGE}", f"PATCH {_PAGE}")
def a_changed_page(world):
    return Call(a_page(world).path, json=_fields(world))


@example(f"PUT {_PAGE}/logo")
def a_new_logo(world):
    return Call(a_page(world).path, content=picture())


@example(f"GET {_PAGE}/logo", f"DELETE {_PAGE}/logo")
def a_logo(world):
    path = a_page(world).path
    world.owner.put(f"{_PAGE}/logo".format_map(path), content=picture())
    return Call(path)


@example(f"POST {_PAGE}/incidents")
def a_new_incident(world):
    return Call(a_page(world).path, json={"title": world.name(), "text": "We are looking."})


@example(f"GET {_INCIDENT}", f"DELETE {_INCIDENT}")
def an_incident(world):
    new = a_new_incident(world)
    made = world.owner.post(f"{_PAGE}/incidents".format_map(new.path), json=new.json).json()
    return Call({**new.path, "incident": made["id"]})


@example(f"POST {_INCIDENT}/updates")
def a_new_update(world):
    return Call(an_incident(world).path, json={"stage": "resolved", "text": "Mended."})


@example(f"PUT {_INCIDENT}/updates/{{number}}")
def a_correction(world):
    return Call({**an_incident(world).path, "number": 1}, json={"text": "We are looking closely."})


@example(
    f"GET {_PAGE}/subscribers",
    f"DELETE {_PAGE}/subscribers/{{subscriber}}",
    *(f"{method} {_LINK}/{action}" for method in ("GET", "POST") for action in ("confirm", "unsubscribe")),
)
def a_subscriber(world):
    page, secret = a_page(world).path["page"], token_hex(24)
    made = Subscriber("1", PageRef(world.workspace, page), f"{world.name()}@example.com", secret, 1)
    world.backend.table.write(SUBSCRIBERS.put(made, page, made.id))
    path = {"page": page, "subscriber": made.id, "secret": secret}
    return Call(path, forged_path={**path, "secret": token_hex(24)})


@example("POST /subscribe/{slug}")
def subscribing_to_no_page(world):
    """Whether mail is set up varies with the caller of these examples."""
    form = {"content-type": "application/x-www-form-urlencoded"}
    return Call({"slug": "nowhere"}, content=b"email=ada%40example.com", headers=form, status=404)


@example("GET /status/{path+}")
def a_published_file(world):
    world.backend.blobs.put("status/example/index.html", b"<!doctype html>")
    return Call({"path": "example/"})
