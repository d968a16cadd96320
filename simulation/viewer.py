"""Someone who looks at the API, the status page and the SLA report. No fault touches their requests."""

from typing import Any

import msgspec

from farwatch.backends import Backend
from farwatch.fields.network import NetworkSettings
from farwatch_cli.local.gateway import http_event, reply_body
from farwatch_cli.local.invoke import invoke
from farwatch_functions.runtime import Runtime
from simulation.account import Account
from simulation.people import SLUG, Credentials
from simulation.promises import status
from simulation.scheduler import Process

_LOOK_WITHIN_MS = 100_000


class Viewer:
    def __init__(self, account: Account, backend: Backend, credentials: Credentials) -> None:
        self._account, self._backend, self._credentials = account, backend, credentials
        self._process = Process("viewer", runtime=Runtime(backend, NetworkSettings()))
        self._pages = status.PageWatch(account)
        self.watching = True

    def watch(self) -> None:
        """At random instants, the first of them soon after the monitors are saved."""
        account = self._account
        account.scheduler.sleep(account.random.randrange(10_000))
        while self.watching:
            written = [len(story.changes) for story in account.stories.values()]
            shown, page = self.statuses(), self._page()
            account.counts["views"] += 1
            account.note(f"the API shows {shown}" + f", and the page {page}" * bool(page))
            for story, before in zip(account.stories.values(), written, strict=True):
                if story.name in shown and before == len(story.changes):
                    account.report(status.misshown(account, story, shown[story.name]))
                if story.name in shown and story.name in page:
                    account.report(self._pages.differences(story, shown[story.name], page[story.name]))
            account.scheduler.sleep(account.random.randrange(_LOOK_WITHIN_MS))

    def statuses(self) -> dict[str, str]:
        return {line["name"]: line["status"] for line in self._get("/api/v1/monitors")["items"]}

    def report(self) -> dict[str, dict[str, Any]]:
        """Each monitor's line of this month's SLA report, by id."""
        return {line["id"]: line for line in self._get("/api/v1/reports/sla")["monitors"]}

    def _page(self) -> dict[str, str]:
        body = self._backend.blobs.get(f"status/{SLUG}/status.json")
        components = msgspec.json.decode(body)["components"] if body else []
        return {component["name"]: component["status"] for component in components}

    def _get(self, path: str) -> Any:
        scheduler = self._account.scheduler
        caller, scheduler.process = scheduler.process, self._process
        headers = {"authorization": f"Bearer {self._credentials.api_token}"}
        reply = invoke("api", http_event("GET", path, headers, b"", "192.0.2.2"))
        scheduler.process = caller
        if reply["statusCode"] != 200:
            raise RuntimeError(f"{path} answered {reply['statusCode']}: {reply_body(reply)!r}")
        return msgspec.json.decode(reply_body(reply))
