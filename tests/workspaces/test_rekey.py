"""Rotating keys under a running deployment."""

import base64
import json
import sqlite3
from contextlib import closing

import pytest

from farwatch import key_rotation
from farwatch.backends.errors import BackendError
from farwatch.channels.store import CHANNELS, open_channel
from farwatch.store.vault import Unreadable, Vault
from farwatch.workspaces.access import Actor
from farwatch.workspaces.audit import PLATFORM
from farwatch.workspaces.errors import Clash
from tests.support.status_pages import Acme

OPERATOR = Actor.system(PLATFORM, "operator")


def test_checks_and_channels_work_before_during_and_after_a_rotation(deployment, backend, site):
    monitor = {
        "name": "shop",
        "url": site.url("/"),
        "headers": {"X-Key": "hunter2"},
        "locations": ["us-east-1"],
    }
    deployment.apply(
        [monitor, {"name": "backup", "type": "heartbeat", "period": "30d"}],
        [{"name": "ops", "type": "webhook", "url": site.url("/hook")}],
    )
    before = deployment.monitor("shop")
    key_rotation.rotate_keys(backend, OPERATOR)
    with pytest.raises(Clash, match="still being re-sealed"):
        key_rotation.retire_keys(backend, OPERATOR)
    deployment.run(key_rotation.SETTLE_MS / 1000 + 61)
    after = deployment.monitor("shop")
    assert (key_rotation.ROTATION.value(backend).resealed, after.revision) == (3, before.revision)
    assert Vault(backend, "checks").open(before.sealed, "default")
    with pytest.raises(Clash, match="queued work"):
        key_rotation.retire_keys(backend, OPERATOR)
    deployment.run(120)
    backend.clock.advance(key_rotation.RETIRE_AFTER_MS / 1000)
    assert key_rotation.retire_keys(backend, OPERATOR) == 2
    with pytest.raises(Unreadable):
        Vault(backend, "checks").open(before.sealed, "default")
    site.requests.clear()
    deployment.run(180)
    assert "hunter2" in [request.headers.get("X-Key") for request in site.requests]
    assert open_channel(backend, CHANNELS.values(backend, "default")[0]).name == "ops"


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_resealing_goes_in_bounded_steps_and_resumes_after_a_failure(deployment, backend, monkeypatch):
    monkeypatch.setattr(key_rotation, "MONITORS_PER_STEP", 40)
    deployment.apply([{"name": f"m{number}", "url": "http://127.0.0.1:9"} for number in range(100)])
    key_rotation.rotate_keys(backend, OPERATOR)
    backend.clock.advance(key_rotation.SETTLE_MS / 1000)
    key_rotation.continue_rotation(backend)
    assert len(list(key_rotation._under_old_keys(backend))) == 60
    write = backend.table.write

    def fail_after_writing(*writes):
        write(*writes)
        raise BackendError("timed out")

    with monkeypatch.context() as broken:
        broken.setattr(backend.table, "write", fail_after_writing)
        with pytest.raises(BackendError):
            key_rotation.continue_rotation(backend)
    for _ in range(2):
        key_rotation.continue_rotation(backend)
    assert key_rotation.ROTATION.value(backend).finished_ms
    assert list(key_rotation._under_old_keys(backend)) == []


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_no_record_of_any_kind_is_left_under_an_old_key(deployment, backend, site):
    def partitions_under_them():
        with closing(sqlite3.connect(deployment.folder / "data" / "table.db")) as database:
            rows = database.execute("SELECT * FROM items").fetchall()
        return {row[0] for row in rows if any(mark in repr(row) for mark in marks)}

    deployment.apply(
        [{"name": "shop", "url": site.url()}, {"name": "backup", "type": "heartbeat", "period": "30d"}],
        [{"name": "ops", "url": site.url("/hook")}],
    )
    page = Acme(deployment, [{"monitor": "shop", "name": "Store"}])
    page.write("Payments fail")
    page.owner.post("/api/v1/jobs", json={"target": site.url(), "tests": ["http"]}).raise_for_status()
    # A sealed value starts with its format and its key's id, and a record holds it in base64.
    ids = [json.loads(backend.keys.get(purpose))["current"] for purpose in ("checks", "channels")]
    marks = [base64.b64encode(bytes.fromhex(f"01{key_id}")).decode()[:6] for key_id in ids]
    assert {"monitors#default", "channels#default"} <= partitions_under_them()
    key_rotation.rotate_keys(backend, OPERATOR)
    deployment.run(key_rotation.SETTLE_MS / 1000 + 61)
    assert partitions_under_them() == set()
