"""`farwatch backup --aws` and `farwatch restore --aws`: from one machine to AWS, and back."""

from contextlib import closing, contextmanager

import boto3
import pytest

from farwatch.backends import sqlite
from farwatch.backends.errors import BackendError
from farwatch.backends.table import Delete, Key, Put
from farwatch.drain.record import drain
from farwatch.fields.errors import BadInput
from farwatch.fields.times import MINUTE_MS
from farwatch.intake.accept import PAYLOADS, accept
from farwatch.locations.nodes import authenticate
from farwatch.results.batch import Batch
from farwatch.store.vault import vault
from farwatch.workspaces.scratch import create_scratch_workspace
from farwatch_cli import operator_backend
from farwatch_cli.local import archive
from farwatch_cli.main import main
from farwatch_cli.operator_backend import Opened
from farwatch_cli.transfer import download
from farwatch_functions import runtime
from tests.support.api import URL, anonymous, client
from tests.support.backends import NAMES
from tests.support.deployment import Deployment
from tests.support.history import compacted, make_monitors, result
from tests.support.servers import Reply

on_moto = pytest.mark.parametrize("backend", ["aws"], indirect=True)
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


@on_moto
def test_a_deployment_moves_to_aws_and_back_in_the_middle_of_an_outage(
    backend, clock, network, site, receiver, tmp_path, monkeypatch, capsys
):
    @contextmanager
    def running(place):
        with closing(runtime.Runtime(place, network)) as current:
            runtime.use(current)
            yield (deployment := Deployment(place, tmp_path))
        runtime.use(None)
        assert deployment.errors == []

    def checks():
        return {(each["location"], each["slot"]) for each in owner.get(f"{shop}/checks").json()["items"]}

    def heard():
        events = (request.json() for request in receiver.requests)
        return [event["type"] for event in events if event["data"].get("monitor", {}).get("name") == "shop"]

    def assert_whole(place, earlier):
        assert checks() >= earlier > set()
        assert authenticate(place, node_token)
        assert anonymous().get(ping).status_code == 200
        assert "Shop" in anonymous().get("/status/acme/").text
        assert owner.get("/api/v1/incidents").json()["items"][0]["closed_at"] is None

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(operator_backend, "open_aws", lambda settings: Opened(backend, URL, settings))
    monkeypatch.setattr(
        archive, "open_backend", lambda folder, clock=clock: sqlite.open_backend(folder, clock=clock)
    )
    site.default = Reply(503)
    with closing(sqlite.open_backend(tmp_path / "one", clock=clock)) as one, running(one) as deployment:
        fields = {"url": site.url(), "headers": {"X-Key": "sealed"}, "failure_threshold": 1}
        deployment.apply(
            [
                {"name": "shop", "locations": ["local"], **fields},
                {"name": "job", "type": "heartbeat", "period": "1d"},
            ],
            [{"name": "ops", "type": "webhook", "url": receiver.url()}],
            status_pages=[
                {"name": "Acme", "slug": "acme", "components": [{"monitor": "shop", "name": "Shop"}]}
            ],
        )
        owner, shop = client(one), f"/api/v1/monitors/{deployment.monitor('shop').id}"
        node_token = owner.post("/api/v1/nodes", json={"name": "office"}).json()["token"]
        ping = owner.get(f"/api/v1/monitors/{deployment.monitor('job').id}/ping-url").json()["url"]
        deployment.run(130)
        deployment.compact()
        deployment.run(60)
        earlier = checks()
        assert main(["backup", "one.tar.gz", "--data", "one"]) == 0
    assert heard() == ["monitor.down"]

    # As after `deploy`, whose live check leaves keys and a scratch workspace.
    create_scratch_workspace(backend)
    vault(backend, "checks").seal(b"", "scratch")
    assert main(["restore", "one.tar.gz", "--aws"]) == 0
    page = boto3.client("s3").head_object(Bucket=NAMES.bucket, Key="status/acme/index.html")
    assert page["ContentType"] == "text/html; charset=utf-8"
    with running(backend) as deployment:
        assert_whole(backend, earlier)
        deployment.run(130)
        assert heard() == ["monitor.down"]
        assert {location for location, _ in checks() - earlier} == set(backend.regions)
        site.default = Reply(200)
        deployment.run(70)
        assert heard() == ["monitor.down", "monitor.recovered"]
        owner.patch(shop, json={"locations": list(backend.regions[:2])}).raise_for_status()
        site.default = Reply(503)
        deployment.run(70)
        earlier = checks()
        assert main(["backup", "aws.tar.gz", "--aws"]) == 0
    assert main(["restore", "one.tar.gz", "--aws"]) == 2
    assert "the deployment already has" in (output := capsys.readouterr().err)
    assert "Warning" not in output

    assert main(["restore", "aws.tar.gz", "--data", "two"]) == 0
    with closing(sqlite.open_backend(tmp_path / "two", clock=clock)) as two, running(two) as deployment:
        assert_whole(two, earlier)
        site.default = Reply(200)
        deployment.run(200)
        assert {location for location, _ in checks() - earlier} == {"local"}
    assert heard() == ["monitor.down", "monitor.recovered"] * 2
    assert {request.headers["X-Key"] for request in site.requests} == {"sealed"}


@on_sqlite
@pytest.mark.parametrize("moves_after", range(5))
def test_a_copy_holds_each_result_once_whenever_the_pipeline_moves(
    backend, clock, tmp_path, monkeypatch, moves_after
):
    [monitor] = make_monitors(backend, 1)
    clock.advance(600)
    accept(backend, Batch(1, "node", "eu-central-1", [result(monitor, clock.now_ms() - MINUTE_MS)]))
    steps = iter(range(100))

    def then_move(step):
        def moved(*arguments):
            returned = step(*arguments)
            if next(steps) == moves_after:
                drain_all(backend)
                compacted(backend)
            return returned

        return moved

    for name in ("_copy_blobs", "write_all"):
        monkeypatch.setattr(download, name, then_move(getattr(download, name)))
    with closing(sqlite.open_backend(tmp_path / "copy", clock=clock)) as copy:
        download.download(backend, copy)
        drain_all(copy)
        compacted(copy)
        runtime.use(runtime.Runtime(copy, None))
        log = client(copy, workspace=monitor.workspace).get(f"/api/v1/monitors/{monitor.id}/checks")
        runtime.use(None)
    assert len(log.json()["items"]) == 1


def drain_all(backend):
    for blob in list(backend.blobs.list(PAYLOADS)):
        drain(backend, blob.key)


@on_sqlite
@pytest.mark.parametrize("moves", [1, download.MOST_SCANS])
def test_a_record_that_moves_behind_the_scan_is_not_lost(backend, clock, tmp_path, monkeypatch, moves):
    keys = [Key("outbox#0", str(number)) for number in range(moves + 1)]
    backend.table.write(Put(keys[-1], b"event"))
    scan, scans = backend.table.scan, iter(range(100))

    def scan_and_move():
        """Every other scan misses the record, since it moves to a key that the scan has passed."""
        found, number = list(scan()), next(scans)
        if number < moves:
            backend.table.write(Delete(keys.pop()), Put(keys[-1], b"event"))
            return iter(found if number % 2 else [])
        return iter(found)

    monkeypatch.setattr(backend.table, "scan", scan_and_move)
    with closing(sqlite.open_backend(tmp_path / "copy", clock=clock)) as copy:
        assert download.download(backend, copy) == (moves == 1)
        assert [put.body for put in copy.table.scan()] == [b"event"]


def test_a_scan_copies_versions_and_expiry_and_skips_what_has_expired(backend, clock):
    later_ms = (clock.now_ms() // 1000 + 60) * 1000
    puts = [
        Put(Key(f"p{n % 3}", f"{n:03}"), b"x", expires_ms=later_ms if n % 2 else None) for n in range(520)
    ]
    backend.table.write_many([*puts, Put(Key("p0", "gone"), b"x", expires_ms=later_ms - 120_000)])
    assert sorted(backend.table.scan(), key=lambda put: put.key.sort) == puts


@on_sqlite
def test_only_the_same_backup_can_finish_a_restore_that_stopped(backend, clock, tmp_path, monkeypatch):
    for name in ("first", "second"):
        with closing(sqlite.open_backend(tmp_path / name, clock=clock)) as source:
            make_monitors(source, 1)
            accept(source, Batch(1, "node", "local", []))
        archive.back_up(tmp_path / name, tmp_path / f"{name}.tar.gz")

    def fail(*_):
        raise BackendError("the network is down")

    with monkeypatch.context() as patch:
        patch.setattr(backend.queues, "send", fail)
        with pytest.raises(SystemExit, match="can be run again"):
            archive.restore_backend(tmp_path / "first.tar.gz", backend)
    with pytest.raises(BadInput, match="already has monitors"):
        archive.restore_backend(tmp_path / "second.tar.gz", backend)
    archive.restore_backend(tmp_path / "first.tar.gz", backend)
    with pytest.raises(BadInput, match="already has monitors"):
        archive.restore_backend(tmp_path / "first.tar.gz", backend)
