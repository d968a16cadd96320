"""Monitors through the API, and commands run against the same handler."""

import pytest

from farwatch.workspaces.plans import PLANS, Plan
from farwatch_cli import remote
from farwatch_cli.main import main
from tests.support.api import URL, Gateway

MONITORS = "/api/v1/monitors"
sqlite_only = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def create(api, name="shop", **fields):
    """Returns its path."""
    target = {} if "type" in fields else {"url": "https://shop.test/"}
    reply = api.post(MONITORS, json={"name": name, **target, **fields})
    assert reply.status_code == 201, reply.text
    return f"{MONITORS}/{reply.json()['id']}"


def listed(api, field="name", **query):
    return [monitor[field] for monitor in api.get(MONITORS, params=query).json()["items"]]


def audited(api, prefix="monitor."):
    """Oldest first."""
    entries = api.get("/api/v1/audit", params={"limit": 1000}).json()["items"]
    return [entry for entry in reversed(entries) if entry["action"].startswith(prefix)]


def limit(backend, **limits):
    """Sets the default plan, and sends no event."""
    backend.table.write(PLANS.put(Plan("default", **limits), "default"))


def command_line(api, monkeypatch, capsys):
    """A function that runs `farwatch` in this process, and returns its status, output and errors."""
    real = remote.Remote
    monkeypatch.setattr(remote, "Remote", lambda url, token: real(url, token, Gateway()))
    monkeypatch.setenv("FARWATCH_URL", URL)
    monkeypatch.setenv("FARWATCH_TOKEN", api.secret)

    def run(*arguments):
        capsys.readouterr()
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run
