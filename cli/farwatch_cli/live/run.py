"""Running the stages of a live check, and reporting each as it ends."""

import time
from collections.abc import Callable
from typing import Literal, NamedTuple

import httpx

from farwatch.backends.errors import BackendError, Conflict
from farwatch.fields.base import printable
from farwatch.fields.errors import BadInput
from farwatch.self_monitoring.pipeline_status import Finding
from farwatch_cli.agent.link import TokenRefused, Unreachable, UploadTooLarge
from farwatch_cli.live.session import LiveSession, StageFailed, StageSkipped, describe, open_session
from farwatch_cli.live.stages import STAGES, Stage
from farwatch_cli.operator_backend import Opened
from farwatch_cli.remote import Unavailable

_REQUEST_FAILURES = (
    BadInput,
    Unavailable,
    httpx.HTTPError,
    BackendError,
    Unreachable,
    TokenRefused,
    UploadTooLarge,
)


class StageReport(NamedTuple):
    stage: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str
    advice: str = ""
    seconds: int = 0


def live_check(
    opened: Opened, on_report: Callable[[StageReport], None], sleep: Callable[[float], None] = time.sleep
) -> list[StageReport]:
    """A stage that fails stops only those that need it."""
    reports: list[StageReport] = []
    try:
        with open_session(opened, sleep) as session:
            for stage in STAGES:
                began_ms = opened.backend.clock.now_ms()
                report = _run(stage, session, {each.stage for each in reports if each.outcome == "passed"})
                reports.append(report._replace(seconds=(opened.backend.clock.now_ms() - began_ms) // 1000))
                on_report(reports[-1])
    except (BackendError, Conflict) as error:
        advice = "Check your own access to the deployment's data. The next run removes what this one left."
        reports.append(StageReport("clean-up" if reports else "set-up", "failed", str(error), advice))
        on_report(reports[-1])
    return reports


def _run(stage: Stage, session: LiveSession, passed: set[str]) -> StageReport:
    if missing := [name for name in stage.needs if name not in passed]:
        return StageReport(stage.name, "skipped", f"it needs the stage {missing[0]}")
    try:
        stage.run(session)
    except StageSkipped as reason:
        return StageReport(stage.name, "skipped", str(reason))
    except StageFailed as failure:
        return StageReport(
            stage.name, "failed", printable(str(failure), 2000), failure.advice or stage.advice
        )
    except _REQUEST_FAILURES as error:
        return StageReport(stage.name, "failed", printable(describe(error), 2000), stage.advice)
    return StageReport(stage.name, "passed", stage.proves)


def print_report(report: StageReport) -> None:
    print(f"{report.outcome:<7}  {report.stage:<11}  {report.seconds:3} s  {report.detail}", flush=True)


def failures(reports: list[StageReport]) -> list[Finding]:
    return [
        Finding(f"the live check failed at the stage {each.stage}: {each.detail}", each.advice)
        for each in reports
        if each.outcome == "failed"
    ]
