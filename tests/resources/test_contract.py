"""What holds for every resource, whether it is changed through the API, its form or `apply`."""

import pytest
import yaml
from pydantic import SecretStr

from farwatch import key_rotation
from farwatch.fields.base import HIDDEN
from farwatch.monitors import usage
from farwatch.workspaces import lifecycle
from farwatch.workspaces.access import Actor
from farwatch.workspaces.audit import PLATFORM
from tests.resources.samples import SAMPLES, SECRET
from tests.support.api import PASSWORD, client
from tests.support.monitors import sqlite_only
from tests.upkeep.test_purge import keep_house


def only(*keys):
    return pytest.mark.parametrize("subject", keys, indirect=True)


with_secrets = only(*(key for key, sample in SAMPLES.items() if sample.secrets))
with_references = only(*(key for key, sample in SAMPLES.items() if sample.naming))


def limit_to(subject, most, monkeypatch):
    monkeypatch.setattr(subject.section.resource, "limit", most)
    monkeypatch.setattr(usage, "MAX_MONITORS", most)


def revealed(subject, address):
    resource = subject.section.resource
    record = resource.find(subject.backend, subject.api.actor, address.rpartition("/")[2]).value
    return resource.spec_of(subject.backend, record).model_dump(mode="json", context={"reveal": True})


@sqlite_only
def test_it_is_created_changed_and_deleted_with_an_audit_trail(subject, way):
    assert subject.create(way, "one") is None
    [listed] = subject.api.get(subject.path).json()["items"]
    address = f"{subject.path}/{listed['id']}"
    for _ in range(2):  # Saving what is already there changes nothing, and is not audited.
        assert subject.change(way, address, **subject.sample.edit) is None
    assert subject.sample.edit.items() <= subject.api.get(address).json().items()
    if way == "apply":
        assert subject.apply(options=["--prune", "--yes"]) is None
    elif way == "form":
        asked = subject.browser.open(address.removeprefix("/api/v1") + "/delete")
        assert asked.submit(f"Delete {subject.section.noun}").status == 200
    else:
        assert subject.api.delete(address).is_success
    assert (subject.names(), subject.api.get(address).status_code) == ([], 404)
    entries = [e for e in subject.api.get("/api/v1/audit").json()["items"] if e["target"] == listed["id"]]
    verbs = [entry["action"].partition(".")[2].replace("edited", "updated") for entry in entries]
    assert verbs == ["deleted", "updated", "created"]


@sqlite_only
def test_a_reply_can_be_sent_back_as_it_is(subject):
    address = subject.make(**subject.sample.secrets)
    read, before = subject.api.get(address), revealed(subject, address)
    for send in (subject.api.put, subject.api.patch):
        assert send(address, json=read.json()).headers["ETag"] == read.headers["ETag"]
    assert revealed(subject, address) == before


def test_of_two_that_race_for_a_name_one_is_refused(subject, way):
    rival = subject.sample.named("rival") | {"name": "one"}
    subject.overtake(lambda: subject.api.post(subject.path, json=rival).raise_for_status())
    assert "named 'one' already exists" in subject.create(way, "one")
    assert subject.names() == ["one"]


@sqlite_only
@pytest.mark.parametrize("race", [False, True])
def test_the_last_place_goes_to_only_one(subject, way, race, monkeypatch):
    limit_to(subject, 1, monkeypatch)
    subject.overtake(lambda: subject.make("rival")) if race else subject.make("rival")
    refusal = subject.create(way, "one")
    assert "at most 1 " in refusal or "has room for 0" in refusal
    assert subject.names() == ["rival"]


@sqlite_only
def test_two_that_race_are_both_created_if_there_is_room(subject, way):
    subject.overtake(lambda: subject.make("rival"))
    assert (subject.create(way, "one"), subject.names()) == (None, ["one", "rival"])


@sqlite_only
def test_a_patch_keeps_what_it_leaves_out_and_null_puts_back_the_default(subject):
    address, [field] = subject.make(), subject.sample.edit
    before = revealed(subject, address)
    subject.api.patch(address, json=subject.sample.edit).raise_for_status()
    assert revealed(subject, address) == before | subject.sample.edit
    cleared = dict.fromkeys({field, "tags", "components"} & before.keys())
    subject.api.patch(address, json=cleared).raise_for_status()
    assert revealed(subject, address) == before


@sqlite_only
@with_secrets
def test_a_patch_of_one_header_keeps_the_others(subject):
    address = subject.make(**subject.sample.secrets)
    reply = subject.api.patch(address, json={"headers": {"X-One": None, "X-New": "new"}})
    assert reply.json()["headers"] == {"X-Two": HIDDEN, "X-New": HIDDEN}
    assert revealed(subject, address)["headers"] == {"X-Two": SECRET, "X-New": "new"}


@sqlite_only
def test_an_update_from_an_old_version_is_refused(subject):
    address = subject.make()
    old = {"If-Match": subject.api.get(address).headers["ETag"]}
    subject.change("api", address, **subject.sample.edit)
    for method in ("PUT", "PATCH", "DELETE"):
        reply = subject.api.request(method, address, json=subject.sample.named("one"), headers=old)
        assert reply.status_code == 412
    assert subject.sample.edit.items() <= subject.api.get(address).json().items()


def test_apply_does_not_undo_a_change_that_overtakes_it(subject):
    address = subject.make()
    subject.overtake(lambda: subject.change("api", address, **subject.sample.edit))
    assert "changed by someone else" in subject.apply(subject.sample.named("one"), options=["--adopt"])
    assert subject.sample.edit.items() <= subject.api.get(address).json().items()


@sqlite_only
def test_a_stale_editor_keeps_the_input_and_saves_at_the_second_press(subject):
    address, [field] = subject.make(**subject.sample.edit), subject.sample.edit
    editor = subject.editor(address)
    subject.change("api", address, **{field: None})
    refused = subject.submit(editor, {})
    assert (refused.status, "save again" in refused.text) == (412, True)
    assert subject.api.get(address).json().get(field) != subject.sample.edit[field]
    assert subject.submit(refused, {}).status == 200
    assert subject.api.get(address).json()[field] == subject.sample.edit[field]


@sqlite_only
@with_secrets
@pytest.mark.parametrize("way", ["api", "form"])
def test_a_secret_is_never_shown_survives_an_edit_and_stays_with_its_host(subject, way):
    address = subject.make(**subject.sample.secrets)
    assert subject.change(way, address, **subject.sample.edit) is None
    assert "give this secret again" in subject.change(way, address, url="https://elsewhere.test/").lower()
    assert subject.sample.secrets.items() <= revealed(subject, address).items()
    shown = [subject.api.get(path).text for path in (address, subject.path, "/api/v1/audit")]
    assert SECRET not in "".join([*shown, subject.editor(address).reply.text, subject.farwatch("export")[1]])


@sqlite_only
@with_secrets
@pytest.mark.parametrize("way", ["api", "apply"])
def test_the_mask_is_never_stored_as_a_secret(subject, way):
    assert "headers.X-One" in subject.create(way, "one", headers={"X-One": HIDDEN})


@sqlite_only
@with_references
@pytest.mark.parametrize("way", ["api", "apply"])
def test_a_name_that_it_refers_to_must_exist(subject, way):
    assert "is named 'other'" in subject.create(way, "one", **subject.sample.naming)
    for path in ("channels", "monitors"):
        subject.api.post(f"/api/v1/{path}", json={"name": "other", "url": "https://other.test/"})
    assert subject.create(way, "one", **subject.sample.naming) is None


@sqlite_only
@only("monitors")
def test_a_monitor_whose_channel_is_deleted_says_so_and_cannot_keep_the_name(subject):
    subject.api.post("/api/v1/channels", json={"name": "other", "url": "https://other.test/"})
    address = subject.make(channels=["other"])
    subject.api.delete("/api/v1/channels/other").raise_for_status()
    assert "'other' no longer exists" in subject.browser.open(address.removeprefix("/api/v1")).text
    assert "named 'other'" in subject.editor(address).errors["channels"]
    for way in ("api", "form"):
        assert "named 'other'" in subject.change(way, address)
    for action in ("pause", "resume"):
        subject.api.post(f"{address}/{action}").raise_for_status()
    assert subject.change("api", address, channels=None) is None


@sqlite_only
def test_a_rename_keeps_the_id_and_frees_the_name_unless_the_name_is_fixed(subject):
    address = subject.make()
    subject.make("two")
    if "name" in subject.section.resource.fixed:
        assert "cannot be changed" in subject.change("api", address, name="three")
        return
    assert "named 'two' already exists" in subject.change("api", address, name="two")
    subject.overtake(lambda: subject.make("three"))
    assert "named 'three' already exists" in subject.change("form", address, name="three")
    assert subject.change("form", address, name="four") is None
    subject.api.post(subject.path, json=subject.sample.named("five") | {"name": "one"}).raise_for_status()
    assert (subject.names(), subject.api.get(address).json()["name"]) == (
        ["four", "one", "three", "two"],
        "four",
    )


@sqlite_only
@only("channels")
@pytest.mark.parametrize("way", ["api", "apply"])
def test_a_fixed_field_cannot_be_changed(subject, way):
    address = subject.make()
    assert "type: cannot be changed" in subject.change(way, address, type="slack")
    assert subject.api.get(address).json()["type"] == "webhook"


@sqlite_only
def test_its_export_applies_with_no_change(subject, monkeypatch):
    subject.make(**subject.sample.edit, **subject.sample.secrets)
    _, exported, advice = subject.farwatch("export")
    for name in advice.partition(" set ")[2].strip(".\n").split(", ") if advice else ():
        monkeypatch.setenv(name, "https://one.test/" if name.endswith("_URL") else SECRET)
    assert [entry["name"] for entry in yaml.safe_load(exported)[subject.section.key]] == ["one"]
    subject.file.write_text(exported)
    assert subject.farwatch(
        "apply",
        "-f",
        subject.file,
    )[:2] == (0, "No changes (1 unchanged).\n")


@sqlite_only
def test_it_is_purged_with_its_workspace(subject, deployment):
    backend, resource = subject.backend, subject.section.resource
    subject.api = client(backend, workspace="doomed", session=True)
    subject.make(**subject.sample.secrets)
    lifecycle.delete_workspace(backend, subject.api.actor, SecretStr(PASSWORD))
    deployment.run(60)
    backend.clock.advance(8 * 86400)
    keep_house(deployment, 6)
    assert resource.records.values(backend, "doomed") == resource.count.values(backend, "doomed") == []


@sqlite_only
@with_secrets
def test_its_secrets_outlive_the_key_that_sealed_them(subject, deployment):
    operator, address = Actor.system(PLATFORM, "operator"), subject.make(**subject.sample.secrets)
    subject.api.post(f"{address}/pause")
    key_rotation.rotate_keys(subject.backend, operator)
    deployment.run(key_rotation.SETTLE_MS / 1000 + 61)
    subject.backend.clock.advance(key_rotation.RETIRE_AFTER_MS / 1000)
    assert key_rotation.retire_keys(subject.backend, operator)
    assert subject.sample.secrets.items() <= revealed(subject, address).items()
