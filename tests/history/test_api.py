"""History through the API."""

import csv
import io
import subprocess

import pytest

from farwatch.drain.record import drain
from farwatch.fields.times import HOUR_MS, MINUTE_MS, format_time
from farwatch.history.catalog import load_catalogs
from farwatch.history.overview import overview
from farwatch.history.uptime import daily_uptime
from farwatch.intake.accept import PAYLOADS, accept
from farwatch.results.batch import Batch
from farwatch_functions.api.routes import history_shapes as shapes
from tests.history.test_exactness import on_sqlite
from tests.history.test_upkeep import change
from tests.support.api import client
from tests.support.history import Tapped, compacted, hand_in, make_monitors, put_incident, read_tail, result
from tests.support.programs import program
from tests.support.shop import Shop

SPENT = ("up_s", "downtime_s", "unobserved_s", "maintenance_s", "paused_s")


@pytest.fixture
def api(deployment):
    return client(deployment.backend)


def get(api, path, **query):
    reply = api.get(f"/api/v1/{path}", params=query)
    assert reply.status_code == 200, reply.text
    return reply.json()


def check_for(backend, monitor, minutes, **fields):
    clock = backend.clock
    hand_in(backend, [result(monitor, clock.ms + n * MINUTE_MS, **fields) for n in range(minutes)])
    clock.advance(minutes * 60)


def test_a_real_outage_shows_in_every_read_before_and_after_compaction(deployment, api, site, receiver):
    shop = Shop(deployment, site, receiver)
    shop.watch(tags=["web"])
    deployment.run(70)
    shop.fail()
    deployment.run(70)
    deployment.compact()
    shop.recover()
    deployment.run(70)
    path, [incident] = f"monitors/{deployment.monitor('shop').id}", deployment.incidents()

    def reads():
        paths = [f"{path}/{part}" for part in ("stats", "latency", "uptime", "checks")]
        return [get(api, each) for each in (*paths, "uptime")], get(api, "reports/sla", tag="web")

    (stats, latency, days, checks, listed), report = before = reads()
    assert (stats["checks"], stats["failed"], stats["incidents"]) == (13, 3, 1)
    assert stats["downtime_s"] == (incident.closed_ms - incident.opened_ms) / 1000
    assert stats["uptime"] == days["days"][-1]["uptime"] == listed["items"][0]["uptime"] == report["uptime"]
    # Each round has the three locations, 20 s apart. The outage begins late in the third.
    assert [slot["status"] for slot in listed["items"][0]["recent"]] == ["up", "up", "degraded", "down", "up"]
    assert {check["status_code"] for check in checks["items"] if check["error"]} == {503}
    documented = [
        shapes.Stats,
        shapes.Latency,
        shapes.DailyUptime,
        shapes.Check,
        shapes.Overview,
        shapes.SlaReport,
    ]
    for shape, reply in zip(
        documented, [stats, latency, days, checks["items"][0], listed["items"][0], report], strict=True
    ):
        assert shape.model_validate(reply).model_dump(by_alias=True) == reply
    deployment.compact()
    assert reads() == before


@on_sqlite
def test_unobserved_monitors_reach_a_channel(deployment, site, receiver):
    shop = Shop(deployment, site, receiver)
    shop.watch()
    deployment.run(10)
    deployment.compact()
    deployment.restart_at(deployment.clock.ms + HOUR_MS)
    for _ in range(2):
        deployment.compact()
        deployment.run(70)
    heard = [alert for alert in shop.alerts if alert["type"].startswith("monitors.")]
    assert [alert["data"]["summary"] for alert in heard] == [
        "1 monitor is not being observed: shop",
        "1 monitor is being observed again: shop",
    ]


@on_sqlite
def test_no_data_is_not_a_hundred_percent(backend, clock, api):
    [monitor] = make_monitors(backend, "shop")
    check_for(backend, monitor, 10, status="unknown")
    stats = get(api, f"monitors/{monitor.id}/stats")
    assert [stats[name] for name in ("uptime", "p50_ms", "checks", "unknown", "unobserved_s")] == [
        None,
        None,
        0,
        10,
        600,
    ]
    assert get(api, "reports/sla")["met"] is None
    assert "farwatch_monitor_up{" not in api.get("/api/v1/metrics").text


@on_sqlite
def test_a_target_that_never_answered_has_no_uptime(backend, clock, api):
    [monitor], began_ms = make_monitors(backend, "shop"), clock.ms
    check_for(backend, monitor, 1, status="down", delay_ms=2000)
    assert get(api, f"monitors/{monitor.id}/stats")["uptime"] is None
    put_incident(backend, monitor, began_ms + 2000)
    for _ in range(2):
        stats = get(api, f"monitors/{monitor.id}/stats")
        assert [stats[name] for name in ("uptime", "downtime_s", "unobserved_s")] == [0, 58, 2]
        compacted(backend)


@on_sqlite
def test_gaps_pauses_and_maintenance_are_neither_up_nor_down(backend, clock, api):
    [monitor], began_ms = make_monitors(backend, "shop"), clock.ms
    window = {"name": "deploy", "start": format_time(began_ms + 50 * MINUTE_MS), "duration": "15m"}
    assert api.post("/api/v1/maintenance", json=window).status_code == 201
    check_for(backend, monitor, 60)
    check_for(backend, monitor, 20, status="down")
    clock.advance(5 * 3600)  # Farwatch is off, in the middle of an incident.
    check_for(backend, monitor, 10, status="down")
    put_incident(backend, monitor, began_ms + HOUR_MS, clock.ms)
    change(backend, monitor, paused_by="user")
    clock.advance(1800)
    change(backend, monitor, paused_by=None)
    check_for(backend, monitor, 25, status="degraded")
    for _ in range(2):
        stats = get(api, f"monitors/{monitor.id}/stats")
        assert [stats[name] / 60 for name in SPENT] == [75, 25, 300, 15, 30]
        assert stats["uptime"] == 75
        compacted(backend)


@on_sqlite
def test_a_heartbeat_is_observed_between_pings_and_times_only_known_durations(backend, clock, api):
    [job] = make_monitors(backend, "job", type="heartbeat", period="1h")
    for total_ms in (0, 90_000):
        hand_in(backend, [result(job, clock.ms, total_ms)], "heartbeat")
        clock.advance(30 * 86_400)
        compacted(backend)
    stats = get(api, f"monitors/{job.id}/stats", period="90d")
    assert [stats[name] for name in ("checks", "min_ms", "unobserved_s", "up_s")] == [
        2,
        90_000,
        0,
        60 * 86_400,
    ]
    assert get(api, f"monitors/{job.id}/stats")["uptime"] == 100


@on_sqlite
def test_a_report_splits_an_incident_between_months_and_meets_an_objective_exactly(backend, clock, api):
    clock.ms = 1_801_440_000_000 - 1000 * MINUTE_MS  # Before 1 February.
    [monitor], _ = make_monitors(backend, "shop", tags=["web"]), make_monitors(backend, "other")
    check_for(backend, monitor, 999)
    opened_ms = clock.ms
    put_incident(backend, monitor, opened_ms, confirmed_ms=opened_ms)
    compacted(backend)
    check_for(backend, monitor, 4, status="down")
    assert get(api, "reports/sla", tag="WEB")["downtime_s"] == 180
    put_incident(backend, monitor, opened_ms, clock.ms, confirmed_ms=opened_ms)
    check_for(backend, monitor, 97)
    compacted(backend)
    fields = ("uptime", "met", "error_budget_left_s", "incident_count", "mean_time_to_recover_s", "complete")
    january, february = (get(api, "reports/sla", tag="web", month=month) for month in ("2027-01", "2027-02"))
    assert [january[name] for name in fields] == [99.9, True, 0, 1, None, True]
    assert [february[name] for name in fields] == [97, False, -174, 1, 240, False]
    assert [each["downtime_s"] for each in (*january["incidents"], *february["incidents"])] == [60, 180]


@on_sqlite
def test_the_list_pages_and_reads_no_more_for_many_monitors_than_for_one(backend, clock, api):
    monitors = make_monitors(backend, *(f"m{n:02}" for n in range(30)))
    for location, total_ms, status in [("a", 10, "up"), ("b", 30, "up"), ("c", 5000, "down")]:
        compacted(backend)
        hand_in(backend, [result(monitor, clock.ms, total_ms, status) for monitor in monitors], location)
    first = get(api, "uptime", limit=20)
    items = first["items"] + get(api, "uptime", cursor=first["next_cursor"])["items"]
    assert [item["id"] for item in items] == [monitor.id for monitor in monitors]
    assert items[0]["recent"] == [{"at": format_time(clock.ms), "status": "degraded", "latency_ms": 10}]
    one, many = Tapped(backend), Tapped(backend)
    for tapped, some in ((one, monitors[:1]), (many, monitors)):
        overview(tapped.backend, some)
        daily_uptime(tapped.backend, some)
    assert one.calls == many.calls


@on_sqlite
def test_the_log_finds_an_old_failure_on_its_first_page(backend, clock, api):
    [monitor], began_ms = make_monitors(backend, "shop", interval="1h"), clock.ms
    hand_in(
        backend, [result(monitor, began_ms, status="down", error="timeout", detail="slow")], "office@default"
    )
    hand_in(backend, [result(monitor, began_ms + n * HOUR_MS) for n in range(60)])
    clock.advance(3 * 86_400)
    compacted(
        backend, has_time=lambda: bool(load_catalogs(backend, [0])[0].open_days or read_tail(backend, 0))
    )
    for query in ({"status": "down"}, {"location": "office"}):
        page = get(api, f"monitors/{monitor.id}/checks", **query)
        assert [(check["location"], check["detail"]) for check in page["items"]] == [("office", "slow")]
        assert page["next_cursor"] is None


@on_sqlite
def test_csv_pages_join_up_and_hold_no_formula(backend, clock, api):
    [monitor] = make_monitors(backend, "=cmd")
    details = ["=1+1", " @SUM(A1)", "-2", "\t+3", 'a;=HYPERLINK("x")', 'plain, "quoted"\ntext']
    hand_in(
        backend, [result(monitor, clock.ms - n, status="down", detail=text) for n, text in enumerate(details)]
    )
    reply = api.get(f"/api/v1/monitors/{monitor.id}/checks.csv?limit=4&status=down")
    rest = api.get(reply.links["next"]["url"])
    rows = list(csv.DictReader(io.StringIO(reply.text + rest.text)))
    assert "next" not in rest.links
    assert {(row["monitor"], row["total_ms"], row["dns_ms"]) for row in rows} == {("'=cmd", "100", "")}
    assert [row["detail"] for row in rows] == [
        "'=1+1",
        "' @SUM(A1)",
        "'-2",
        "'\t'+3",
        'a;\'=HYPERLINK("x")',
        details[-1],
    ]


@on_sqlite
def test_metrics_pass_promtool_and_show_one_workspace(backend, clock, api):
    odd, paused = make_monitors(backend, 'say "hi" \\', "paused")
    [theirs] = make_monitors(backend, "theirs", workspace="other")
    results = [result(monitor, clock.ms, 120) for monitor in (odd, paused, theirs)]
    accept(backend, Batch(1, "eu-central-1", "eu-central-1", results))
    for payload in backend.blobs.list(PAYLOADS):
        drain(backend, payload.key)
    change(backend, paused, paused_by="user")
    clock.advance(30)
    text = api.get("/api/v1/metrics").text
    assert r'farwatch_check_duration_seconds{monitor="say \"hi\" \\",location="eu-central-1"} 0.12' in text
    assert (text.count("farwatch_monitor_up{"), "theirs" in text) == (1, False)
    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (checked.returncode, checked.stderr) == (0, "")


@on_sqlite
def test_bad_requests_name_their_cause(backend, api):
    [monitor] = make_monitors(backend, "shop")
    causes = {
        "stats?period=forever": "period",
        "stats?period=401d": "period",
        "latency?step=7m": "divide",
        "latency?period=7d&step=1m": "points",
        "latency?period=30d&step=30m": "raw results",
        "checks?cursor=eA": "cursor",
        "checks?status=bad": "status",
    }
    paths = {f"monitors/{monitor.id}/{path}": cause for path, cause in causes.items()}
    paths |= {"reports/sla?month=2027-13": "month", "reports/sla?month=2030-01": "begun"}
    paths |= {"reports/sla?objective=nan": "objective", "reports/sla?tag=x": "tag", "metrics?part=2": "part"}
    for path, cause in paths.items():
        reply = api.get(f"/api/v1/{path}")
        assert (reply.is_client_error, cause in reply.json()["detail"]) == (True, True), path
