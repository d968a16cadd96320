from farwatch.channels import store
from farwatch.config.sync import Synced
from tests.support.api import client
from tests.support.monitors import create, listed

A, B = ({"name": name, "url": "shop.test", "channels": name} for name in "ab")
CHANNELS = [{"name": name, "url": "https://hooks.test/"} for name in "ab"]


def test_serve_pauses_what_leaves_its_file_and_resumes_what_returns(deployment):
    api = client(deployment.backend)
    create(api, "by hand")
    assert deployment.apply([A, B], CHANNELS) == Synced(2, 0, [])
    ids = listed(api, "id")
    assert deployment.apply([A], CHANNELS[:1]) == Synced(0, 0, ["b"])
    assert deployment.apply([A], CHANNELS[:1]) == Synced(0, 0, [])
    assert listed(api, "paused_by") == [None, "file", None]
    assert [stored.value.name for stored in store.CHANNELS.scan(deployment.backend, "default")] == ["a"]
    assert deployment.apply([A, B], CHANNELS) == Synced(0, 1, [])
    assert (listed(api, "id"), listed(api, "paused")) == (ids, [False] * 3)
