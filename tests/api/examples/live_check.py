from farwatch.workspaces.scratch import PATH, create_scratch_workspace
from tests.api.examples import Call, example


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
