"""Machines that call the API: a real agent with its spool, and the jobs that ping heartbeats."""

from pathlib import Path
from typing import Any, cast

import httpx

from farwatch_cli.agent.agent import Agent
from farwatch_cli.agent.clock import DeploymentClock, Uptime
from farwatch_cli.agent.folder import Folder
from farwatch_cli.agent.link import Uplink
from farwatch_cli.local.gateway import reply_body
from simulation.account import Account, Ping
from simulation.cloud import Cloud
from simulation.people import Credentials
from simulation.scenario import AGENT, JOB
from simulation.scheduler import Event, Process, Reading
from simulation.world import ScriptedEngine

_SPOOL_BYTES = 1024 * 1024
_RETRY_AFTER_MS = (1000, 2000, 4000)
"""As `curl --retry 3` waits."""
_JOB_TAKES_MS = 5000
_UPLOADS_WITHIN_MS = 10_000


class AgentMachine(httpx.BaseTransport):
    """Its clock is its own: a step of the deployment's does not move it."""

    def __init__(self, account: Account, cloud: Cloud, credentials: Credentials, folder: Path) -> None:
        self._account, self._cloud, self._credentials, self._folder = account, cloud, credentials, folder
        self._process = Process("agent", dead=True)
        self._switched_on = True

    def keep_running(self) -> None:
        """Kills the agent, starts it again and moves its clock, as the episodes say."""
        scheduler, during = self._account.scheduler, self._account.scenario.during
        while self._switched_on:
            if during("dead", AGENT, scheduler.now_ms):
                self._process.dead = True
            elif self._process.dead:
                self._process = Process("agent", "agent", AGENT)
                scheduler.spawn(self._run, 0, self._process)
            skewed = during("skewed", AGENT, scheduler.now_ms)
            self._process.skew_ms = (skewed.skew_ms if skewed else 0) - scheduler.step_ms
            scheduler.sleep(1000)

    def switch_off(self) -> None:
        """What it has checked in its last seconds stays in its spool."""
        self._switched_on, self._process.dead = False, True
        for look in self._account.looks:
            look.spooled &= look.at_ms + look.total_ms < self._account.scheduler.now_ms - _UPLOADS_WITHIN_MS

    def _run(self) -> None:
        account = self._account
        clock = DeploymentClock(Reading(account.scheduler.local_ms), Uptime())
        link = Uplink(
            httpx.Client(transport=self), "https://farwatch.test", self._credentials.node_token, clock
        )
        try:
            agent = Agent(link, cast(Any, ScriptedEngine(account)), clock, Folder(self._folder), _SPOOL_BYTES)
            agent.run(cast(Any, Event(account.scheduler)))
        except Exception as error:
            account.blame(error)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        account, reply = self._account, None
        if not account.scenario.during("unreachable", AGENT, account.scheduler.now_ms):
            target = request.url.raw_path.decode()
            reply = self._cloud.request(
                request.method, target, dict(request.headers), request.read(), [AGENT]
            )
        if not reply or reply["statusCode"] >= 500:
            account.hinder([AGENT], 10_000)
        if not reply:
            raise httpx.ConnectError("no answer came")
        content = httpx.ByteStream(reply_body(reply))
        return httpx.Response(reply["statusCode"], headers=reply["headers"], stream=content)


def run_job(account: Account, cloud: Cloud, name: str, path: str) -> None:
    """A run that fails says so, or ends without a word."""
    scheduler, job = account.scheduler, account.scenario.jobs[name]

    def send(signal: str) -> None:
        for wait_ms in (0, *_RETRY_AFTER_MS):
            scheduler.sleep(wait_ms)
            pings, at_ms = account.named(name).pings, scheduler.now_ms
            pings.append(Ping(at_ms, signal, acknowledged=False))
            place = len(pings) - 1
            account.note(f"{name} sends {signal}")
            reply = cloud.request("POST", f"{path}/{signal}".removesuffix("/success"), {})
            if reply and reply["statusCode"] == 200:
                pings[place] = Ping(at_ms, signal, acknowledged=True)
                account.counts["pings"] += 1
                return

    def run() -> None:
        if job.sends_start:
            send("start")
            scheduler.sleep(_JOB_TAKES_MS)
        if account.scenario.targets[job.url].status(JOB, scheduler.now_ms) != "down":
            send("success")
        elif job.reports_failure:
            send("fail")

    def repeat() -> None:
        if cloud.ticking:
            scheduler.spawn(repeat, job.period_ms)
            run()

    if job.first_ms < account.scenario.calm_ms:
        scheduler.spawn(repeat, job.first_ms - scheduler.now_ms)
