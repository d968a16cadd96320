"""`recovery_threshold` and `warn_days`, from where they are written to what they change."""

import ssl
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.monitors import MONITORS, create, sqlite_only
from tests.support.pages import browser
from tests.support.servers import Reply, Site

pytestmark = sqlite_only


def test_a_recovery_needs_its_passes_in_a_row(deployment, shop, site):
    shop.watch(recovery_threshold=3, locations=["us-east-1"])
    shop.fail()
    deployment.run(30)
    answers = iter([200, 200, 503] * 3)
    site.routes["/"] = lambda _: Reply(next(answers, 200))
    deployment.run(180)
    assert shop.heard == ["monitor.down"]
    deployment.run(65)
    assert shop.heard == ["monitor.down", "monitor.recovered"]


@pytest.mark.parametrize(("warn_days", "heard"), [(None, []), ([7, 45], [45]), (50, [50]), ([], [])])
def test_a_monitors_own_warn_days_apply_as_written(deployment, shop, authority, warn_days, heard):
    now = datetime.fromtimestamp(deployment.clock.now_ms() / 1000, UTC)
    issued = authority.issue_cert("127.0.0.1", not_before=now - timedelta(50), not_after=now + timedelta(40))
    issued.configure_cert(context := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
    with Site(tls=context) as secure:
        shop.watch(url=secure.url(), verify_tls=False, warn_days=warn_days)
        deployment.run(10)
    assert [alert["data"]["threshold_days"] for alert in shop.alerts] == heard


def test_both_are_kept_and_checked_by_the_api(reader):
    shown = reader.api.get(create(reader.api, recovery_threshold=3, warn_days=[7, 45])).json()
    assert (shown["recovery_threshold"], shown["warn_days"]) == (3, [45, 7])
    for wrong in ({"recovery_threshold": 0}, {"warn_days": [0]}, {"warn_days": ["soon"]}):
        reply = reader.api.post(MONITORS, json={"name": "wrong", "url": "https://shop.test/", **wrong})
        assert reply.status_code == 422
        assert next(iter(wrong)) in reply.text


def test_both_can_be_set_in_the_editor(deployment, reader):
    path = create(reader.api)
    editor = browser(deployment.backend).open(path.removeprefix("/api/v1")).follow("Edit")
    saved = editor.submit("Save", {"recovery_threshold": "3", "warn_days": "45, 7"})
    assert saved.errors == {}
    assert saved.follow("Edit").submit("Save").errors == {}
    shown = reader.api.get(path).json()
    assert (shown["recovery_threshold"], shown["warn_days"]) == (3, [45, 7])
