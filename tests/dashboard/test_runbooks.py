"""A monitor's description and runbook, from its editor to its page and its alerts."""

import pytest

from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.problems import InvalidFields
from tests.support.alerts import Alerting
from tests.support.servers import Reply

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def test_they_are_on_its_page_and_in_its_alerts(me, deployment, site, receiver):
    site.default = Reply(503)
    alerting = Alerting(deployment, receiver)
    alerting.channel("hook")
    alerting.channel("chat", "slack")
    notes = {"description": "Takes <b>the</b>\n orders.", "runbook": "https://wiki.test/a|b#step>2"}
    description, runbook = "Takes <b>the</b> orders.", "https://wiki.test/a%7Cb#step%3E2"
    for name in ("shop", "till"):
        page = me.open("/monitors/new").submit("Save", {"name": name, "url": site.url("/orders"), **notes})
    assert description in page.text
    assert [link["href"] for link in page.select("#head a[rel=noreferrer]")] == [runbook]
    alerting.run(75)
    monitor = alerting.bodies("hook")[0]["data"]["monitor"]
    assert (monitor["description"], monitor["runbook"]) == (description, runbook)
    [grouped] = alerting.said("chat")
    assert grouped.count(runbook) == 1


@pytest.mark.parametrize("runbook", ["javascript:alert(1)", "wiki", "https://me:secret@wiki.test/"])
def test_a_runbook_is_a_web_address_with_no_password(backend, runbook):
    with pytest.raises(InvalidFields, match="runbook"):
        MONITOR_TYPES.parse({"name": "shop", "url": "https://shop.test", "runbook": runbook})
