"""Edits, pauses and deletions change nothing that was recorded before them."""

import csv
import io

import pytest

from farwatch.backends.table import Delete
from farwatch.fields.times import DAY_MS, HOUR_MS, MINUTE_MS
from farwatch.history import export
from farwatch.history.overview import overview
from farwatch.history.statistics import monitor_stats
from farwatch.monitors.record import MONITORS
from tests.history.test_exactness import on_sqlite
from tests.support.api import client
from tests.support.history import compacted, hand_in, make_monitors, put_incident, result


@pytest.fixture
def api(deployment, backend):
    return client(backend)


def edited(api, backend, monitor, **fields):
    api.patch(f"/api/v1/monitors/{monitor.id}", json=fields).raise_for_status()
    return MONITORS.get_many(backend, [monitor.ref])[monitor.ref].value


def before_and_after_compaction(backend, read):
    before = read()
    compacted(backend)
    assert read() == before
    return before


def hours_up_and_unobserved(backend, monitor):
    stats = before_and_after_compaction(backend, lambda: monitor_stats(backend, monitor, "7d"))
    return stats["up_s"] / 3600, stats["unobserved_s"] / 3600


def test_a_longer_interval_does_not_cover_an_earlier_gap(backend, clock, api):
    [monitor] = make_monitors(backend, "shop", interval="1h")
    hand_in(backend, [result(monitor, clock.ms, interval_s=3600)])
    clock.advance(5 * 3600)
    assert hours_up_and_unobserved(backend, edited(api, backend, monitor, interval="24h")) == (1, 4)


@pytest.mark.parametrize("compact_between", [False, True])
@on_sqlite
def test_a_shorter_interval_keeps_earlier_time_and_shows_later_gaps(backend, clock, api, compact_between):
    [monitor] = make_monitors(backend, "shop", interval="24h")
    hand_in(backend, [result(monitor, clock.ms, interval_s=86_400)])
    if compact_between:
        compacted(backend)
    clock.advance(5 * 3600)
    monitor = edited(api, backend, monitor, interval="1h")
    hand_in(backend, [result(monitor, clock.ms, interval_s=3600)])
    clock.advance(3 * 3600)
    assert hours_up_and_unobserved(backend, monitor) == (6, 2)


@on_sqlite
def test_a_node_cannot_make_one_result_stand_for_ever(backend, clock):
    [monitor] = make_monitors(backend, "shop")
    hand_in(backend, [result(monitor, clock.ms, interval_s=2**62)])
    clock.advance(48 * 3600)
    assert hours_up_and_unobserved(backend, monitor) == (24, 24)


@on_sqlite
def test_pings_from_before_results_had_intervals_stand_until_the_first_that_has(backend, clock):
    [job] = make_monitors(backend, "job", type="heartbeat", period="1h")
    hand_in(backend, [result(job, clock.ms)], "heartbeat")
    clock.advance(3 * 3600)
    assert hours_up_and_unobserved(backend, job) == (3, 0)
    hand_in(backend, [result(job, clock.ms, interval_s=3600)], "heartbeat")
    clock.advance(3 * 3600)
    assert hours_up_and_unobserved(backend, job) == (4, 2)


@pytest.mark.parametrize("resumed", [False, True])
def test_checks_that_run_after_a_pause_do_not_count(backend, clock, api, resumed):
    [monitor], began_ms = make_monitors(backend, "shop", interval="10s"), clock.ms
    results = [result(monitor, began_ms + n * 10_000) for n in range(18)]
    clock.advance(86)
    monitor = edited(api, backend, monitor, paused=True)
    clock.advance(200)
    if resumed:
        monitor = edited(api, backend, monitor, paused=False)
        results.append(result(monitor, clock.ms))
    hand_in(backend, results)
    stats = before_and_after_compaction(backend, lambda: monitor_stats(backend, monitor))
    assert (stats["checks"], stats["paused_s"]) == (9 + resumed, 200)


@on_sqlite
def test_a_check_counts_though_a_stepped_clock_dates_it_inside_an_old_pause(backend, clock, api):
    [monitor] = make_monitors(backend, "shop")
    edited(api, backend, monitor, paused=True)
    clock.advance(600)
    monitor = edited(api, backend, monitor, paused=False)
    clock.advance(-300)
    hand_in(backend, [result(monitor, clock.ms)])
    assert before_and_after_compaction(backend, lambda: monitor_stats(backend, monitor))["checks"] == 1


@on_sqlite
def test_a_pause_after_the_clock_is_set_back_keeps_the_checks_from_before(backend, clock, api):
    [monitor] = make_monitors(backend, "shop")
    hand_in(backend, [result(monitor, clock.ms)])
    clock.advance(-600)
    edited(api, backend, monitor, paused=True)
    compacted(backend)
    clock.advance(60)
    monitor = edited(api, backend, monitor, paused=False)
    clock.advance(3600)
    assert monitor_stats(backend, monitor)["checks"] == 1


@on_sqlite
def test_an_incident_counts_after_the_clock_is_stepped_back(backend, clock):
    [monitor] = make_monitors(backend, "shop", interval="1h")
    hand_in(backend, [result(monitor, clock.ms)])
    clock.advance(3600)
    compacted(backend)
    clock.advance(-3000)
    put_incident(backend, monitor, clock.ms - MINUTE_MS, clock.ms)
    assert before_and_after_compaction(backend, lambda: monitor_stats(backend, monitor))["downtime_s"] == 60
    clock.advance(7200)
    assert monitor_stats(backend, monitor)["downtime_s"] == 60


@on_sqlite
def test_so_does_one_in_a_shard_that_was_never_compacted(backend, clock):
    [monitor] = make_monitors(backend, "shop")
    clock.advance(-3000)
    put_incident(backend, monitor, clock.ms - MINUTE_MS, clock.ms)
    clock.advance(7200)
    assert monitor_stats(backend, monitor)["incidents"] == 1


def test_a_deleted_monitor_stays_in_reports_until_its_purge(backend, clock, api):
    (shop, _), began_ms = make_monitors(backend, "shop", "blog", interval="1h", tags=["web"]), clock.ms
    hand_in(backend, [result(shop, clock.ms)])
    clock.advance(3600)
    put_incident(backend, shop, began_ms + MINUTE_MS, began_ms + 4 * MINUTE_MS)
    api.delete(f"/api/v1/monitors/{shop.id}").raise_for_status()
    clock.advance(3600)

    def report(query=""):
        return api.get(f"/api/v1/reports/sla{query}").raise_for_status().json()

    for query in ("", "?tag=web", f"?monitor={shop.id}"):
        found = before_and_after_compaction(backend, lambda query=query: report(query))
        assert (found["downtime_s"], found["paused_s"], found["incident_count"]) == (180, 0, 1)
        assert (found["monitors"][0]["name"], found["monitors"][0]["deleted"]) == ("shop", True)
    assert "(deleted)" in api.get("/reports").text
    assert "shop" not in api.get("/api/v1/metrics").text
    clock.advance(20 * 86_400)
    assert [each["name"] for each in report()["monitors"]] == ["blog"]
    assert api.get(f"/reports?of=monitor:{shop.id}").status_code == 404
    backend.table.write(Delete(shop.ref.key))
    assert [each["name"] for each in report("?month=2027-01")["monitors"]] == ["blog"]


@on_sqlite
def test_a_week_of_checks_downloads_whole_or_says_that_it_is_not(backend, clock, api, monkeypatch):
    [monitor] = make_monitors(backend, "shop")
    hand_in(backend, [result(monitor, at) for at in range(clock.ms, clock.ms + 7 * DAY_MS, MINUTE_MS)])
    clock.advance(7 * 86_400)
    path = f"/api/v1/monitors/{monitor.id}/checks.csv?period=7d"
    whole = api.get(path)
    assert len({row["slot"] for row in csv.DictReader(io.StringIO(whole.text))}) == 10_080
    assert "next" not in whole.links
    monkeypatch.setattr(export, "MAX_CSV_BYTES", len(whole.content) * 2 // 3)
    part = api.get(path)
    *rows, warning = part.text.splitlines()
    assert warning.startswith(f'"INCOMPLETE: only the newest {len(rows) - 1} checks')
    assert "-incomplete.csv" in part.headers["content-disposition"]
    assert rows + api.get(part.links["next"]["url"]).text.splitlines() == whole.text.splitlines()


@on_sqlite
@pytest.mark.parametrize("last", range(3))
def test_locations_that_take_turns_share_a_bar_of_the_strip(backend, clock, last):
    [monitor], began_ms = make_monitors(backend, "shop"), clock.ms
    clock.ms += HOUR_MS + last * 20_000
    for turn, (location, status) in enumerate([("a", "up"), ("b", "down"), ("c", "up")]):
        slots = range(began_ms + turn * 20_000, clock.ms + 1, MINUTE_MS)
        hand_in(backend, [result(monitor, at, status=status) for at in slots], location)
    strip = before_and_after_compaction(backend, lambda: overview(backend, [monitor])[monitor.id]["recent"])
    assert [bar["status"] for bar in strip] == ["degraded"] * 30


@on_sqlite
def test_an_outage_soon_after_the_clock_is_set_back_stays_in_reports(backend, clock):
    [monitor] = make_monitors(backend, "shop")
    hand_in(backend, [result(monitor, clock.ms)])
    clock.advance(2 * 3600)
    hand_in(backend, [result(monitor, clock.ms)])
    compacted(backend)
    clock.advance(-3600)
    hand_in(backend, [result(monitor, clock.ms, status="down")])
    put_incident(backend, monitor, clock.ms, clock.ms + MINUTE_MS)
    clock.advance(600)
    stats = before_and_after_compaction(backend, lambda: monitor_stats(backend, monitor, "7d"))
    assert (stats["incidents"], stats["downtime_s"]) == (1, 60)


@on_sqlite
def test_an_outage_is_kept_if_a_clock_that_was_set_back_catches_up_between_compactions(backend, clock):
    [monitor] = make_monitors(backend, "shop")
    clock.advance(3600)
    hand_in(backend, [result(monitor, clock.ms)])
    compacted(backend)
    clock.advance(-900)
    hand_in(backend, [result(monitor, clock.ms, status="down")])
    put_incident(backend, monitor, clock.ms, clock.ms + MINUTE_MS)
    clock.advance(960)
    compacted(backend)
    assert monitor_stats(backend, monitor, "7d")["downtime_s"] == 60
