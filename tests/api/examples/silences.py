from farwatch.workspaces.scratch import PATH, create_scratch_workspace
from tests.api.examples import Call, example

_PING = "/ping/{workspace}/{monitor}/{secret}"


def _window(world):
    return {"name": world.name(), "at": "04:00", "duration": "30m"}


@example("POST /api/v1/maintenance")
def a_new_window(world):
    return Call(json=_window(world))


@example("GET /api/v1/maintenance/{window}", "DELETE /api/v1/maintenance/{window}")
def a_window(world):
    return Call({"window": world.owner.post("/api/v1/maintenance", json=_window(world)).json()["id"]})


@example("PUT /api/v1/maintenance/{window}", "PATCH /api/v1/maintenance/{window}")
def a_changed_window(world):
    return Call(a_window(world).path, json=_window(world))


@example("GET /api/v1/monitors/{monitor}/ping-url")
def a_heartbeat(world):
    fields = {"name": world.name(), "type": "heartbeat", "period": "1h"}
    return Call({"monitor": world.owner.post("/api/v1/monitors", json=fields).json()["id"]})


@example(*(f"{method} {_PING}{signal}" for method in ("GET", "POST", "PUT") for signal in ("", "/{signal+}")))
def a_ping(world):
    path = a_heartbeat(world).path
    url = world.owner.get(f"/api/v1/monitors/{path['monitor']}/ping-url").json()["url"]
    path |= {"workspace": world.workspace, "secret": url.rpartition("/")[2], "signal": "start"}
    return Call(path, forged_path={**path, "secret": "x" * 24})


@example(f"GET {PATH}")
def a_live_target(world):
    workspace, secret = create_scratch_workspace(world.backend)
    return Call(
        {"workspace": workspace, "secret": secret}, forged_path={"workspace": workspace, "secret": "0" * 48}
    )


@example(f"POST {PATH}")
def a_live_alert(world):
    call = a_live_target(world)
    call.json = {"type": "monitor.down"}
    return call
