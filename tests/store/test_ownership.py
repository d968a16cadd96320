"""A collection that nothing lists is still purged with its owner, and re-sealed."""

import pytest
from msgspec import Struct

from farwatch import key_rotation
from farwatch.store.collection import COLLECTIONS, Collection
from farwatch.store.ownership import delete_owned
from farwatch.store.vault import vault
from farwatch.workspaces.access import Actor
from farwatch.workspaces.audit import PLATFORM
from farwatch.workspaces.errors import Clash


class Login(Struct):
    password: bytes


class Widget(Struct):
    login: Login | None


@pytest.fixture
def widgets():
    yield Collection("widgets#{workspace}", "{monitor}#{n}", Widget, "", sealed={"login.password": "checks"})
    COLLECTIONS.pop(next(at for at, found in enumerate(COLLECTIONS) if found.kind is Widget))


def test_only_the_owners_records_are_deleted(backend, widgets):
    owners = [("w", "m"), ("w", "mm"), ("ww", "m")]
    backend.table.write_many([widgets.put(Widget(None), *owner, 1) for owner in owners])

    def left():
        return [owner for owner in owners if widgets.get(backend, *owner, 1)]

    assert delete_owned(backend, "monitor", {"workspace": "w", "monitor": "m"})
    assert left() == owners[1:]
    assert delete_owned(backend, "workspace", {"workspace": "w"}, keep=[widgets])
    assert left() == owners[1:]
    assert delete_owned(backend, "workspace", {"workspace": "w"})
    assert left() == owners[2:]


def test_a_nested_secret_is_resealed_and_one_that_was_missed_keeps_the_old_keys(backend, clock, widgets):
    operator, checks = Actor.system(PLATFORM), vault(backend, "checks")
    old = Widget(Login(checks.seal(b"hunter2", "default")))
    backend.table.write(widgets.put(old, "default", "m", 1), widgets.put(Widget(None), "default", "m", 2))
    key_rotation.rotate_keys(backend, operator)
    clock.advance(key_rotation.SETTLE_MS / 1000)
    key_rotation.continue_rotation(backend)
    clock.advance(key_rotation.RETIRE_AFTER_MS / 1000)
    backend.table.write(widgets.put(old, "default", "m", 3))
    with pytest.raises(Clash, match=r": widgets#default/m#3$"):
        key_rotation.retire_keys(backend, operator)
    backend.table.write(widgets.delete("default", "m", 3))
    assert key_rotation.retire_keys(backend, operator)
    assert checks.open(widgets.value(backend, "default", "m", 1).login.password, "default") == b"hunter2"
