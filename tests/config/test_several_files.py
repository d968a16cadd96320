import json

import pytest

from tests.support.api import client
from tests.support.monitors import MONITORS, command_line, listed, sqlite_only

SHOP = "{name: Website, id: shop, url: shop.test}"


@pytest.fixture
def api(deployment):
    return client(deployment.backend)


@pytest.fixture
def apply(api, monkeypatch, capsys, tmp_path):
    """Runs in a repository. Each keyword writes the monitors of `ops/KEYWORD.yaml` first."""
    farwatch = command_line(api, monkeypatch, capsys)
    for folder in (".git", "ops"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path)

    def run(arguments, **files):
        for name, monitors in files.items():
            (tmp_path / f"ops/{name}.yaml").write_text(f"monitors: [{monitors}]\n")
        return farwatch("apply", *arguments.split())

    return run


@sqlite_only
def test_a_second_file_cannot_overwrite_the_monitor_of_the_first(apply, api):
    apply("-f ops/a.yaml", a="{name: Website, url: a.test}", b="{name: Website, url: b.test}")
    status, _, errors = apply("-f ops/b.yaml")
    assert (status, listed(api, "target")) == (2, ["https://a.test/"])
    assert "ops/b.yaml:1: monitor 'Website': it belongs to" in errors
    assert "also on line 1 of ops/a.yaml" in apply("-f ops/a.yaml -f ops/b.yaml")[2]
    assert "taken over" in apply("-f ops/b.yaml --adopt")[2]
    assert (listed(api, "target"), apply("-f ops/a.yaml")[0]) == (["https://b.test/"], 2)


@sqlite_only
def test_a_file_that_prunes_cannot_lean_on_an_entry_that_another_may_prune(apply):
    same = "{name: Website, url: a.test}"
    apply("-f ops/a.yaml", a=same, b=same)
    assert apply("-f ops/b.yaml")[:2] == (0, "No changes (1 unchanged).\n")
    assert "it belongs to" in apply("-f ops/b.yaml --prune")[2]


@pytest.mark.parametrize(
    "runs",
    [["ops/a.yaml", "ops/b.yaml"], ["ops/b.yaml", "ops/a.yaml"], ["ops"], ["ops/a.yaml -f ops/b.yaml"]],
)
def test_a_monitor_that_moves_between_files_stays_the_same_monitor(apply, api, runs):
    apply("-f ops/a.yaml", a=SHOP)
    ids = listed(api, "id")
    for files in runs:
        assert apply(f"-f {files} --prune --yes", a="", b=SHOP)[0] == 0
    assert listed(api, "id") == ids
    assert apply("-f ops/a.yaml --prune")[1].startswith("No changes")
    assert apply("-f ops/b.yaml --prune --yes", b="")[1].startswith("- monitor Website")


@sqlite_only
def test_only_the_same_monitor_comes_back_and_only_from_a_prune(apply, api, deployment):
    def comes_back(monitor, remove):
        apply("-f ops/a.yaml --prune --yes", a="{name: x, url: x.test}")
        ids = listed(api, "id")
        remove()
        assert apply("-f ops/a.yaml", a=monitor)[0] == 0
        return listed(api, "id") == ids

    def prune():
        apply("-f ops/a.yaml --prune --yes", a="")

    def prune_long_ago():
        prune()
        deployment.clock.advance(8 * 86400)

    assert comes_back("{name: x, url: x.test, interval: 5m}", prune)
    assert not comes_back("{name: x, url: other.test}", prune)
    assert not comes_back("{name: x, url: x.test}", prune_long_ago)
    assert not comes_back("{name: x, url: x.test}", lambda: api.delete(f"{MONITORS}/{listed(api, 'id')[0]}"))


@sqlite_only
def test_the_files_of_a_folder_are_one_plan(apply, api, tmp_path):
    (tmp_path / "ops/deep").mkdir()
    (tmp_path / "ops/deep/c.yml").write_text("channels: [{name: ops, url: 'https://h.test'}]")
    for ignored in (".hidden.yaml", "farwatch.deploy.yaml", "farwatch.schema.json"):
        (tmp_path / "ops" / ignored).write_text("monitors: [{name: other, url: o.test}]")
    apply("-f ops/.hidden.yaml")
    report = apply("-f ops -f ops/a.yaml --json", a="{name: a, url: a.test, channels: ops}", b=SHOP)[1]
    assert (json.loads(report)["created"], len(json.loads(report)["sources"])) == (3, 3)

    (tmp_path / "ops/b.yaml").rename(tmp_path / "ops/renamed.yaml")
    assert "0 created, 1 updated, 0 deleted" in apply("-f ops --prune")[1]
    (tmp_path / "ops/renamed.yaml").unlink()
    assert apply("-f ops --prune")[1].startswith("- monitor Website\n")
    assert listed(api) == ["a", "other"]


@sqlite_only
def test_a_fault_in_one_file_stops_them_all(apply, api):
    status, _, errors = apply("-f ops", a=SHOP, b="{name: b}", c="{name: c, url: c.test, intervl: 5m}")
    assert (status, listed(api)) == (2, [])
    assert "ops/b.yaml:1:" in errors
    assert "ops/c.yaml:1:" in errors


@sqlite_only
def test_the_file_that_serve_follows_can_be_applied_to_it_and_no_other_can(
    api, deployment, monkeypatch, capsys
):
    farwatch = command_line(api, monkeypatch, capsys)
    deployment.apply([{"name": "Website", "url": "a.test"}])
    for name, status in (("other.yaml", 2), ("farwatch.yaml", 0)):
        (deployment.folder / name).write_text("monitors: [{name: Website, url: b.test}]")
        assert farwatch("apply", "-f", deployment.folder / name)[0] == status
    assert deployment.apply([]).paused == ["Website"]


@sqlite_only
def test_a_monitor_made_by_hand_is_never_pruned_though_a_file_named_its_id(apply, api):
    api.post(MONITORS, json={"name": "Website", "key": "shop", "url": "shop.test"}).raise_for_status()
    assert apply("-f ops/a.yaml --prune", a=SHOP)[0] == 0
    assert apply("-f ops/a.yaml --prune --yes", a="")[0] == 0
    assert listed(api) == ["Website"]
