"""Jobs through the API and the real handlers, on the fake clock."""

import dataclasses
import itertools
import ssl

import pytest

from farwatch.backends.errors import BackendError
from farwatch.backends.queues import ALERTS, ANSWERS, PAGES, RESULTS, WORK
from farwatch.fields.network import NetworkSettings
from farwatch.jobs import admission
from farwatch.jobs.record import record_report
from farwatch.jobs.request import check_of, parse_target
from farwatch.jobs.store import purge_workspace
from farwatch.results.job import Answer, Part, Report, without_verdict
from farwatch_functions import runtime
from tests.support.servers import Reply, Site, closed_port

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
HERE = "eu-central-1"


def test_a_job_answers_at_once_and_fills_in_from_every_region(jobs, deployment, dns, authority):
    dns.zone["shop.test"] = {"A": ["127.0.0.1"]}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("shop.test").configure_cert(context)
    with Site(tls=context) as site:
        site.default = lambda _: Reply(200 if deployment.region == HERE else 503)
        job = jobs.start(site.url(host="shop.test"), tests=["dns", "tcp", "tls", "http", "ping", "trace"])
        assert site.requests == []
        lambda_lacks = [("unsupported", "no_icmp"), ("unsupported", "no_traceroute")]
        assert jobs.states(job) == ([("pending", None)] * 4 + lambda_lacks) * 3
        assert (job["finished"], job["reachable"]) == (False, None)
        deployment.run(2)
    job = jobs.read(job)
    assert (job["finished"], job["reachable"]) == (True, False)
    part = {(part["location"], part["test"]): part for part in job["parts"]}
    assert {region: part[region, "http"]["status_code"] for region in job["locations"]} == {
        region: 200 if region == HERE else 503 for region in deployment.backend.regions
    }
    assert part[HERE, "dns"]["summary"] == ["1 record: 127.0.0.1"]
    assert part[HERE, "tls"]["facts"]["certificate"]["subject_names"] == ["shop.test"]
    assert (part[HERE, "tcp"]["status"], part[HERE, "tcp"]["timings_ms"]["connect"] > 0) == ("up", True)
    assert purge_workspace(deployment.backend, "default")
    assert jobs.read(job)["status"] == 404
    assert list(deployment.backend.tail.query(f"job#default#{job['id']}")) == []


@on_sqlite
def test_a_failing_job_reaches_neither_the_drain_nor_an_alert(jobs, deployment):
    deployment.held = {RESULTS, ANSWERS, ALERTS}
    deployment.tick = lambda: None
    job = jobs.run(f"127.0.0.1:{closed_port()}")
    assert jobs.states(job) == [("done", "connection_refused")] * 3
    assert [sum(deployment.backend.queues.depth(queue)) for queue in deployment.held] == [0, 0, 0]


@on_sqlite
def test_a_part_that_never_reports_times_out_with_no_sweep_and_stays_so(jobs, deployment, site):
    deployment.held, deployment.tick = {PAGES}, lambda: None
    job = jobs.run(site.url(), locations=HERE)
    deployment.clock.advance(58)
    assert jobs.states(jobs.read(job)) == [("pending", None)]
    deployment.clock.advance(1)
    assert jobs.states(jobs.read(job)) == [("timed_out", "no_report")]
    deployment.release()
    deployment.run(1)
    assert (jobs.states(job := jobs.read(job)), job["reachable"]) == ([("timed_out", "no_report")], False)
    deployment.clock.advance(24 * 3600)
    assert jobs.read(job)["status"] == 404


@on_sqlite
def test_an_order_that_waited_too_long_is_not_run(jobs, deployment, site):
    deployment.held = {WORK}
    jobs.start(site.url())
    deployment.run(31)
    deployment.release()
    deployment.run(1)
    assert site.requests == []
    assert sum(deployment.backend.queues.depth(WORK, HERE)) == 0


@on_sqlite
def test_a_region_that_cannot_be_reached_fails_alone_and_a_lost_report_repeats_no_test(
    jobs, deployment, site
):
    queues, reports = deployment.backend.queues, itertools.count()
    send = queues.send

    def flaky(queue, messages, region=None):
        if (queue, region) == (WORK, HERE) or (queue == PAGES and next(reports) == 0):
            raise BackendError("down")
        send(queue, messages, region)

    queues.send = flaky
    job = jobs.run(site.url())
    assert sorted(jobs.states(job)) == [("done", None), ("done", None), ("failed", "location_offline")]
    assert len(site.requests) == 2


@on_sqlite
def test_reports_in_any_order_and_twice_over_leave_the_last_word(jobs, deployment, site):
    hop = (Answer("127.0.0.1", 5), None, None)
    last = without_verdict("http", "done", "not_reached", "short", (hop,) * 3)
    parts = [Part("http", "running", hops=(hop,)), Part("http", "running", hops=(hop, hop)), last]
    for order in itertools.permutations(parts):
        job, seen = jobs.start(site.url(), locations=HERE), []
        for part in order * 2:
            assert record_report(deployment.backend, HERE, Report(1, "default", job["id"], [part]))
            seen.append(len(jobs.read(job)["parts"][0]["hops"]))
        assert (seen == sorted(seen), seen[-1], jobs.read(job)["finished"]) == (True, 3, True)


@on_sqlite
def test_the_guard_refuses_a_job_and_nothing_is_sent(jobs, deployment, site, dns):
    runtime.current().network = NetworkSettings(resolver=dns.endpoint)
    dns.zone["inside.test"] = {"A": ["127.0.0.1"]}
    job = jobs.run(site.url(host="inside.test"), locations=HERE, tests=["http", "tcp", "tls"])
    assert jobs.states(job) == [("failed", "blocked_target")] * 3
    assert (site.requests, job["reachable"]) == ([], False)


@on_sqlite
def test_credentials_reach_the_target_and_are_neither_shown_nor_stored(jobs, site, tmp_path):
    job = jobs.run(site.url("/a?key=in-the-query").replace("//", "//me:in-the-userinfo@"), locations=HERE)
    assert (job["target"], job["reachable"]) == (site.url("/a"), True)
    assert (site.requests[0].path, "Authorization" in site.requests[0].headers) == (
        "/a?key=in-the-query",
        True,
    )
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert job["id"].encode() in stored
    assert b"in-the-" not in stored + str(job).encode()


@on_sqlite
def test_a_name_with_only_ipv6_records_resolves_and_an_address_has_no_lookup(jobs, dns):
    dns.zone["six.test"] = {"AAAA": ["::1"]}
    found, absent, address = (
        jobs.run(target, locations=HERE, tests="dns") for target in ("six.test", "none.test", "127.0.0.1")
    )
    assert found["parts"][0]["summary"] == ["1 record: ::1"]
    assert jobs.states(absent) + jobs.states(address) == [
        ("done", "dns_not_found"),
        ("unsupported", "no_name"),
    ]
    assert [job["reachable"] for job in (found, absent, address)] == [True, False, False]


@on_sqlite
def test_a_workspace_runs_twenty_jobs_at_once_whatever_others_do(jobs, neighbour, deployment, site):
    for _ in range(2):
        for _ in range(admission.MAX_RUNNING):
            jobs.start(site.url(), locations=HERE)
        refused = jobs.post(site.url())
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        neighbour.start(site.url())
        deployment.run(2)


@on_sqlite
def test_tests_are_limited_by_the_minute(jobs, neighbour, deployment, site, monkeypatch):
    monkeypatch.setattr(admission, "TESTS", dataclasses.replace(admission.TESTS, limit=10))
    asked = {"tests": ["http", "tcp"]}
    assert [who.post(site.url(), **asked).status_code for who in (jobs, jobs, neighbour)] == [202, 429, 202]
    deployment.clock.advance(60)
    jobs.start(site.url(), **asked)
    assert len(jobs.api.get("/api/v1/jobs").json()["items"]) == 2


@on_sqlite
def test_jobs_are_listed_newest_first_polled_by_etag_and_hidden_from_others(
    jobs, neighbour, deployment, site
):
    first, second = jobs.run(site.url()), jobs.start(site.url())
    page = jobs.api.get("/api/v1/jobs?limit=1").json()
    rest = jobs.api.get("/api/v1/jobs", params={"cursor": page["next_cursor"]}).json()
    assert [job["id"] for job in page["items"] + rest["items"]] == [second["id"], first["id"]]
    path = f"/api/v1/jobs/{second['id']}"
    known = {"If-None-Match": jobs.api.get(path).headers["ETag"]}
    assert jobs.api.get(path, headers=known).status_code == 304
    deployment.run(1)
    assert jobs.api.get(path, headers=known).json()["reachable"]
    assert (neighbour.read(first)["status"], neighbour.api.get("/api/v1/jobs").json()["items"]) == (404, [])


@on_sqlite
def test_bad_input_is_named_and_starts_nothing(jobs):
    for fields, cause in [
        ({"target": "a.test; true"}, "target: 'a.test; true' is not a valid host name"),
        ({"target": "ftp://a.test"}, "target: only http and https"),
        ({"target": "a.test:70000"}, "port must be"),
        ({"target": " "}, "target: expected a URL"),
        ({"target": "a.test", "tests": ["whois"]}, "tests[0]: must be 'dns', 'tcp'"),
        ({"target": "a.test", "locations": ["eu-centrl-1"]}, "did you mean 'eu-central-1'"),
        ({"target": "a.test", "locations": [f"n{number}" for number in range(41)]}, "at most 40"),
    ]:
        reply = jobs.post(**fields)
        assert reply.status_code == 422
        assert cause in reply.json()["detail"]
    assert jobs.api.get("/api/v1/jobs").json()["items"] == []


@pytest.mark.parametrize(
    ("text", "shown", "tests", "tcp_port", "tls_port"),
    [
        ("Shop.test", "https://shop.test/", "dns tls http", 443, 443),
        ("http://shop.test/a?b", "http://shop.test/a", "dns http", 80, 443),
        ("shop.test:8443/a", "https://shop.test:8443/a", "dns tls http", 8443, 8443),
        ("db.test:5432", "db.test:5432", "dns tcp", 5432, 5432),
        ("::1", "https://[::1]/", "tls http", 443, 443),
        ("[::1]:22", "[::1]:22", "tcp", 22, 22),
    ],
)
def test_a_target_chooses_its_usual_tests_and_ports(text, shown, tests, tcp_port, tls_port):
    target = parse_target(text)
    assert (target.display, " ".join(target.usual_tests)) == (shown, tests)
    assert [check_of(target.url, test).port for test in ("tcp", "tls")] == [tcp_port, tls_port]
