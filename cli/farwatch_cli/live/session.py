"""What the stages of one live check share: a scratch workspace, a client in it, and a way to wait."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from farwatch.backends import Backend
from farwatch.purge import end_scratch_workspaces
from farwatch.workspaces import scratch
from farwatch.workspaces.access import Actor
from farwatch.workspaces.tokens import create_token
from farwatch_cli.operator_backend import Opened
from farwatch_cli.remote import Remote, Unavailable

_POLL_S = 2


class StageFailed(Exception):
    """With `advice`, it replaces the stage's usual advice."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(problem)
        self.advice = advice


class StageSkipped(Exception):
    """The stage does not apply to this deployment."""


@dataclass
class LiveSession:
    opened: Opened
    workspace: str
    api: Remote
    target_url: str
    sleep: Callable[[float], None]
    made: dict[str, Any] = field(default_factory=dict)
    """The records that earlier stages made, as the API shows them."""

    @property
    def backend(self) -> Backend:
        return self.opened.backend

    @property
    def target(self) -> scratch.LiveTarget:
        if not (found := scratch.LIVE_TARGETS.value(self.backend, self.workspace)):
            raise StageFailed(
                "another live check has taken over, or this one ran out of time", "Run it again."
            )
        return found

    def wait(self, within_s: int, lacking: Callable[[], str | None]) -> None:
        """Until `lacking` has nothing to say. A request that fails is made again, as a throttled one may."""
        deadline_ms = self.backend.clock.now_ms() + within_s * 1000
        while self.target:
            try:
                problem = lacking()
            except Unavailable as error:
                problem = describe(error)
            if not problem:
                return
            if self.backend.clock.now_ms() >= deadline_ms:
                raise StageFailed(f"after {within_s} s, {problem}")
            self.sleep(_POLL_S)


def describe(error: BaseException) -> str:
    return str(error).removeprefix("farwatch: ")


@contextmanager
def open_session(opened: Opened, sleep: Callable[[float], None]) -> Iterator[LiveSession]:
    """First removes what earlier checks have left. One that is still running then stops."""
    backend = opened.backend
    end_scratch_workspaces(backend)
    workspace, secret = scratch.create_scratch_workspace(backend)
    try:
        actor = Actor.system(workspace, "live check")
        _, token = create_token(backend, actor, "live check", lifetime_ms=scratch.LIFETIME_MS)
        with Remote(opened.url, token) as api:
            target_url = api.url + scratch.PATH.format(workspace=workspace, secret=secret)
            yield LiveSession(opened, workspace, api, target_url, sleep)
    finally:
        end_scratch_workspaces(backend, lambda found: found.id == workspace)
