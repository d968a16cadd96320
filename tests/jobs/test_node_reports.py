"""What a node is given, and what it may say about it."""

import msgspec
import pytest

from farwatch.locations.protocol import SYNC_PATH, Sync, unpack
from farwatch.results.facts import Facts, PingFacts
from farwatch.results.job import REPORTS_PATH, Answer, OpenOrder, Part, Report
from farwatch.results.outcome import Outcome
from tests.support.api import anonymous

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
UP = Part("http", "done", Outcome("up"))


class Node:
    def __init__(self, owner, name):
        self.api = anonymous(owner.api.post("/api/v1/nodes", json={"name": name}).json()["token"])
        self.orders()

    def orders(self):
        reply = self.api.get(SYNC_PATH, params={"version": "1", "abilities": "traceroute"})
        messages = unpack(reply.content, Sync).messages
        return [msgspec.msgpack.decode(message.body, type=OpenOrder) for message in messages]

    def report(self, job, part=UP, workspace="default"):
        return self.api.post(
            REPORTS_PATH, content=msgspec.msgpack.encode(Report(1, workspace, job["id"], [part]))
        ).status_code


def test_a_node_gets_what_it_can_run_and_its_hops_show_as_they_arrive(jobs, site):
    node = Node(jobs, "office")
    job = jobs.start(site.url("/?key=1"), locations="office", tests=["http", "ping", "trace"])
    assert node.orders() == [OpenOrder("default", job["id"], ("http", "trace"), site.url("/?key=1"), 30)]
    assert node.report(job) == 200
    assert node.report(job, Part("trace", "running", hops=((Answer("10.0.0.1", 1500), None, None),))) == 200
    job = jobs.read(job)
    assert jobs.states(job) == [("done", None), ("unsupported", "no_icmp"), ("running", None)]
    assert job["parts"][2]["summary"] == [" 1  10.0.0.1  1.50 ms  *  *"]
    jobs.deployment.clock.advance(110)
    trace = jobs.read(job)["parts"][2]
    assert (trace["state"], len(trace["hops"])) == ("timed_out", 1)


@on_sqlite
def test_a_node_reports_only_on_its_own_parts(jobs, neighbour, site):
    node, idle, namesake = Node(jobs, "office"), Node(jobs, "attic"), Node(neighbour, "office")
    job = jobs.start(site.url(), locations="office", tests=["http", "ping"])
    assert (idle.orders(), namesake.orders()) == ([], [])
    assert [idle.report(job), namesake.report(job), namesake.report(job, workspace="other")] == [404] * 3
    assert node.report(job, Part("tcp", "done", Outcome("up"))) == 404
    node.report(job, Part("ping", "done", Outcome("up")))
    assert jobs.states(jobs.read(job)) == [("pending", None), ("unsupported", "no_icmp")]


@on_sqlite
def test_a_report_that_no_agent_would_send_is_refused(jobs, site):
    node = Node(jobs, "office")
    job = jobs.start(site.url(), locations="office")
    for part in [
        Part("http", "done"),
        Part("http", "done", Outcome("down", detail="two\nlines")),
        Part("http", "done", Outcome("up", facts=Facts(ping=PingFacts("::1", 0, 0)))),
        Part("http", "running", hops=((Answer("<b>", 1),),)),
        Part("http", "running", hops=((),) * 31),
    ]:
        assert node.report(job, part) == 400, part
    assert node.report(job, Part("http", "done", Outcome("up", address="a" * 40_000))) == 413
    assert node.api.post(REPORTS_PATH, content=b"no report").status_code == 400
    assert jobs.states(jobs.read(job)) == [("pending", None)]


@on_sqlite
def test_a_private_node_is_used_only_by_name_by_its_owner_while_it_is_heard_from(jobs, neighbour, site):
    Node(jobs, "office")
    assert jobs.start(site.url())["locations"] == list(jobs.deployment.backend.regions)
    for name in ("office", "office@default"):
        assert "has no location" in neighbour.post(site.url(), locations=name).json()["detail"]
    jobs.deployment.clock.advance(200)
    assert jobs.states(jobs.start(site.url(), locations="office")) == [("failed", "location_offline")]
