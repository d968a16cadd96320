"""A dependant's outage is a fact. Only its alert depends on the monitor that it depends on."""

import pytest

from farwatch.backends.queues import RECHECKS
from farwatch.incidents.store import STATES
from tests.support.monitors import MONITORS, command_line, sqlite_only
from tests.support.servers import Reply
from tests.support.status_pages import Acme


class Stack:
    """`site` depends on `db`."""

    def __init__(self, deployment, site, receiver):
        self.deployment, self.site, self.receiver = deployment, site, receiver

    def watch(self, *more, site=None, db=None):
        monitors = [
            {"name": "db", "url": self.site.url("/db"), **(db or {})},
            {"name": "site", "url": self.site.url("/site"), "depends_on": ["db"], **(site or {})},
            *({"url": self.site.url(f"/{each['name']}"), **each} for each in more),
        ]
        self.deployment.apply(monitors, [{"name": "ops", "url": self.receiver.url(), "group_wait": "0s"}])
        self.deployment.run(30)

    def answer(self, status, *names):
        self.site.routes.update({f"/{name}": Reply(status) for name in names})

    @property
    def heard(self):
        alerts = (request.json() for request in self.receiver.requests)
        return [f"{each['data']['monitor']['name']} {each['type'].partition('.')[2]}" for each in alerts]


@pytest.fixture
def stack(deployment, site, receiver):
    return Stack(deployment, site, receiver)


def test_a_dependant_is_down_because_of_its_parent_and_pages_no_one(deployment, stack, reader):
    stack.watch()
    acme = Acme(deployment, [{"monitor": "site", "name": "site"}])
    stack.answer(500, "db", "site")
    deployment.run(150)
    assert (reader.statuses(), acme.states) == ({"db": "down", "site": "down"}, {"site": "affected"})
    assert reader.monitors()["site"]["silenced"]
    assert "depends on db" in reader.reason("site")
    [cause], [effect] = reader.incidents("db"), reader.incidents("site")
    assert effect["caused_by"] == {"monitor": cause["monitor"], "incident": cause["id"]}
    assert cause["caused"] == [{"monitor": effect["monitor"], "incident": effect["id"]}]
    assert f'href="/incidents/{cause["id"]}"' in reader.page(f"/incidents/{effect['id']}")
    assert f'href="/incidents/{effect["id"]}"' in reader.page(f"/incidents/{cause['id']}")

    key = STATES.key(*deployment.monitor("site").ref)
    version = deployment.backend.table.get(key).version
    deployment.run(120)
    assert deployment.backend.table.get(key).version == version

    stack.answer(200, "db", "site")
    deployment.run(130)
    assert stack.heard == ["db down", "db recovered"]
    assert reader.statuses() == {"db": "up", "site": "up"}
    [effect] = reader.incidents("site")
    assert (effect["state"], effect["announced"]) == ("closed", False)
    report = reader.api.get("/api/v1/reports/sla", params={"monitor": effect["monitor"]["id"]}).json()
    assert report["monitors"][0]["downtime_s"] == pytest.approx(270, abs=25)


@sqlite_only
def test_the_alert_waits_for_a_parent_that_is_slow_to_fail(deployment, stack, site):
    """A check that hangs is answered a timeout later, as each of the parent's is here."""
    stack.watch(db={"interval": "1h", "timeout": "10s"})
    db, send = deployment.monitor("db").id, deployment.backend.queues.send

    def hanging(queue, messages, region=None):
        late = queue == RECHECKS
        delayed = [
            type(each)(each.body, each.delay_s + 10) if late and db in each.body else each
            for each in messages
        ]
        send(queue, delayed, region)

    deployment.backend.queues.send = hanging
    stack.answer(500, "db", "site")
    deployment.run(180)
    assert stack.heard == ["db down"]
    parent, dependant = deployment.incidents()
    assert parent.confirmed_ms - dependant.confirmed_ms > 20_000
    assert dependant.caused_by.incident == parent.id


@sqlite_only
@pytest.mark.parametrize("threshold", [1, 2])
def test_the_alert_is_sent_at_once_if_the_parent_is_well(deployment, stack, reader, threshold):
    stack.watch(site={"failure_threshold": threshold}, db={"interval": "1h"})
    stack.answer(500, "site")
    while not deployment.incidents():
        deployment.run(1)
    deployment.run(2)
    assert stack.heard == ["site down"]
    assert not reader.monitors()["site"]["silenced"]
    assert reader.incidents("site")[0]["caused_by"] is None
    stack.answer(200, "site")
    deployment.run(65)
    assert stack.heard == ["site down", "site recovered"]


@sqlite_only
@pytest.mark.parametrize("parent", ["recovers", "is paused"])
def test_the_alert_is_sent_if_the_outage_outlasts_its_cause(
    deployment, stack, reader, parent, monkeypatch, capsys
):
    stack.watch()
    stack.answer(500, "db", "site")
    deployment.run(120)
    if parent == "recovers":
        stack.answer(200, "db")
    else:
        reader.api.patch(f"{MONITORS}/{deployment.monitor('db').id}", json={"paused": True})
    deployment.run(110)
    assert stack.heard[2:] == ["site down"]
    assert "Caused by" not in reader.page("/")
    assert "caused by" not in command_line(reader.api, monkeypatch, capsys)("incidents")[1]
    stack.answer(200, "site")
    deployment.run(65)
    assert stack.heard[2:] == ["site down", "site recovered"]
    assert len(reader.incidents("site")) == 1


@sqlite_only
def test_a_dependant_that_is_rarely_checked_is_asked_again_before_it_pages(deployment, stack, reader):
    stack.answer(500, "db", "site")
    stack.watch(site={"interval": "24h"})
    deployment.run(60)
    stack.answer(200, "db", "site")
    deployment.run(150)
    assert stack.heard == ["db down", "db recovered"]
    assert reader.statuses() == {"db": "up", "site": "up"}


@sqlite_only
def test_a_chain_pages_once_and_each_link_names_its_own_parent(deployment, stack, reader):
    stack.watch({"name": "cdn", "depends_on": ["site"]})
    stack.answer(500, "db", "site", "cdn")
    deployment.run(130)
    assert stack.heard == ["db down"]
    assert reader.incidents("cdn")[0]["caused_by"]["monitor"]["name"] == "site"


@sqlite_only
def test_a_parent_that_fails_in_maintenance_silences_its_dependant(deployment, stack, reader):
    stack.watch()
    window = {"name": "upgrade", "at": "08:00", "duration": "4m", "monitors": ["db"]}
    reader.api.post("/api/v1/maintenance", json=window).raise_for_status()
    stack.answer(500, "db", "site")
    deployment.run(130)
    assert stack.heard == []
    assert reader.incidents("site")[0]["caused_by"]["incident"] is None
    deployment.run(200)
    assert stack.heard == ["db down"]
    assert reader.incidents("site")[0]["caused_by"]["incident"] == reader.incidents("db")[0]["id"]


@sqlite_only
def test_a_partly_failing_dependant_is_degraded_in_silence_while_its_parent_is_down(
    deployment, stack, site, reader
):
    stack.watch(site={"locations": ["us-east-1", "eu-central-1"]})
    stack.answer(500, "db")
    site.routes["/site"] = lambda _: Reply(500 if deployment.region == "us-east-1" else 200)
    deployment.run(130)
    assert (reader.statuses()["site"], stack.heard) == ("degraded", ["db down"])
    stack.answer(200, "db")
    deployment.run(130)
    assert stack.heard == ["db down", "db recovered", "site degraded"]
