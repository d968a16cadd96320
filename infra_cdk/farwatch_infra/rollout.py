"""The steps of `farwatch deploy`. Each can be repeated, so a deploy that failed is simply run again."""

import time
from pathlib import Path

from farwatch.backends.aws import open_backend
from farwatch.backends.names import Names
from farwatch.fields.errors import BadInput
from farwatch.self_monitoring.redrive import empty_retired_queues
from farwatch_infra import account, adopt
from farwatch_infra.placement import queues_of
from farwatch_infra.settings import Settings
from farwatch_infra.toolkit import cdk

_DRAIN_WITHIN_S = 300
"""Work is sent up to two minutes ahead, and a probe may take three more."""
_POLL_S = 5
_DEPLOY = ("deploy", "--require-approval=never", "--import-existing-resources", "--progress=events")


def regions_to_bootstrap(settings: Settings, *, allowed: bool) -> list[str]:
    missing = [
        region for region in dict.fromkeys(settings.stacks.values()) if not account.is_bootstrapped(region)
    ]
    if missing and not allowed:
        raise BadInput(
            f"the CDK is not bootstrapped in {', '.join(missing)}: run again without --no-bootstrap"
        )
    return missing


def refuse_takeover(settings: Settings) -> None:
    """Stacks are named without their home, so this would point another deployment's probes at this one."""
    for name, region in settings.stacks.items():
        if (home := account.outputs(name, region).get("HomeRegion")) not in (None, settings.home_region):
            raise BadInput(
                f"{name} in {region} belongs to a deployment whose home is {home}. A home cannot move: "
                f"set `home_region` back, or choose another `name` for a second deployment"
            )


def bootstrap(names: Names, regions: list[str], out: Path) -> None:
    if regions:
        cdk("bootstrap", *(f"aws://{names.account}/{region}" for region in regions), out=out)


def adopt_data(settings: Settings, names: Names, source: str, out: Path) -> None:
    if account.describe_stack(settings.stack("home"), settings.home_region):
        raise BadInput(f"{settings.name!r} is already deployed, and only a new deployment can adopt data")
    adopt.require_table(names)
    keys = adopt.adopt_keys(names, source)
    cdk(*_DEPLOY, settings.stack("data"), out=out)
    adopt.protect_table(names)
    print(f"Adopted {keys} keys and {adopt.adopt_files(names, source)} files from {source!r}.")


def deploy(settings: Settings, names: Names, out: Path) -> None:
    before = account.deployed_stacks(settings)
    try:
        cdk(*_DEPLOY, "--all", "--concurrency=8", out=out)
    finally:
        # Only the home stack knew these, and it has forgotten them even if a later stack has failed.
        kept = account.deployed_stacks(settings)
        for name, region in [stack for stack in before if kept and stack not in kept]:
            print(f"Removing {name} from {region}.", flush=True)
            if name == settings.stack(f"probe-{region}"):
                _wait_for_work(names, region)
            account.delete_stack(name, region)
    adopt.complete_keys(names)
    if left := empty_retired_queues(open_backend(names, regions=settings.regions), _DRAIN_WITHIN_S):
        print(f"{left} messages are still in queues that nothing reads. `farwatch redrive --aws` moves them.")


def _wait_for_work(names: Names, region: str) -> None:
    queues, deadline = open_backend(names, regions=(region,)).queues, time.monotonic() + _DRAIN_WITHIN_S
    while time.monotonic() < deadline:
        depths = [queues.depth(queue, region) for queue in queues_of(regional=True)]
        if not any(depth.waiting + depth.in_flight + depth.delayed for depth in depths):
            return
        time.sleep(_POLL_S)
    print(f"{region} has not finished its work in {_DRAIN_WITHIN_S} s, which is now too late to be useful.")
