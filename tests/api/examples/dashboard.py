from urllib.parse import urlencode

from farwatch_functions.api.request import FORM
from tests.api.examples import Call, example, incidents, monitors


def posting(fields, path=None):
    return Call(path or {}, content=urlencode(fields, doseq=True).encode(), headers={"Content-Type": FORM})


@example("GET /static/{digest}/{name}")
def a_static_file(world):
    return Call({"digest": "any", "name": "base.css"})


@example("POST /switch-workspace")
def a_switch(world):
    return posting({"workspace": world.workspace})


_MONITOR = "/monitors/{monitor}"


@example(
    *(f"GET {_MONITOR}{rest}" for rest in ("", "/checks", "/edit", "/clone")),
    f"GET {_MONITOR}/delete",
    *(f"POST {_MONITOR}/{verb}" for verb in ("pause", "resume", "check", "delete")),
)
def a_monitor(world):
    return monitors.a_monitor(world)


@example(f"POST {_MONITOR}/inspect-certificate")
def a_secure_monitor(world):
    return monitors.a_secure_monitor(world)


@example(f"POST {_MONITOR}/restore")
def a_deleted_monitor(world):
    return monitors.a_deleted_monitor(world)


@example("POST /monitors/new")
def a_new_monitor(world):
    return posting({"name": world.name(), "url": world.site.url()})


@example(f"POST {_MONITOR}/edit", f"POST {_MONITOR}/clone")
def a_changed_monitor(world):
    return posting({"name": world.name(), "url": world.site.url()}, a_monitor(world).path)


@example("POST /monitors/bulk")
def ticked_monitors(world):
    return posting({"action": "pause", "ids": a_monitor(world).path["monitor"]})


@example("GET /incidents/{incident}", "POST /incidents/{incident}/acknowledge")
def an_incident(world):
    return incidents.an_incident(world)


@example("POST /incidents/{incident}/notes")
def a_new_note(world):
    return posting({"text": world.name()}, an_incident(world).path)


@example("POST /incidents/{incident}/notes/{note}/remove")
def a_note(world):
    path = an_incident(world).path
    notes = f"/api/v1/incidents/{path['incident']}/notes"
    made = world.caller.post(notes, json={"text": world.name()})
    made = made if made.is_success else world.owner.post(notes, json={"text": world.name()})
    return Call(path | {"note": made.json()["id"]})
