"""The "Is it up?" page, and the SLA report."""

import pytest

from farwatch.fields.times import DAY_MS, HOUR_MS
from tests.support.history import hand_in, make_monitors, put_incident, result
from tests.support.pages import words
from tests.support.servers import Reply

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def test_a_job_fills_in_and_then_stops_polling(me, deployment, site):
    site.routes["/"] = lambda _: Reply(503 if deployment.region == "us-east-1" else 200, "")
    waiting = me.open("/test").submit("Test it", {"target": site.url("/?key=hush")})
    assert "0 of 3 results are in" in waiting.text
    unchanged = {"If-None-Match": waiting.reply.headers["ETag"]}
    assert me.get(waiting.path, headers=unchanged).status_code == 304
    deployment.run(2)
    finished = waiting.follow("Refresh")
    assert "1 of 3 tests failed." in finished.text
    assert "us-east-1 HTTP Down" in finished.text
    assert finished.select("[data-version]") == []
    assert "hush" not in finished.reply.text + me.open("/test").reply.text


@on_sqlite
def test_a_job_that_no_location_ran_blames_no_target(me, deployment, site):
    assert "target" in me.open("/test").submit("Test it", {"target": "ftp://x"}).errors
    waiting = me.open("/test").submit("Test it", {"target": site.url(), "locations": "us-east-1"})
    deployment.clock.advance(61)
    assert "Farwatch could not tell." in waiting.follow("Refresh").text


@on_sqlite
def test_the_report_is_of_everything_a_tag_or_a_monitor(me, deployment, site):
    backend, start_ms = deployment.backend, deployment.clock.now_ms()
    (shop,) = make_monitors(backend, "shop", url=site.url(), interval="1h", tags=["web"])
    (wiki,) = make_monitors(backend, "wiki", url=site.url(), interval="1h")
    deployment.clock.ms += DAY_MS
    hand_in(backend, [result(each, start_ms + hour * HOUR_MS) for each in (shop, wiki) for hour in range(25)])
    put_incident(backend, shop, start_ms + HOUR_MS, start_ms + 7 * HOUR_MS, start_ms + HOUR_MS)
    page = me.open("/reports")

    def figures(**asked):
        return [words(each) for each in page.submit("Show", asked).select(".figures dd")]

    assert figures()[:3] == ["87.5%", "Missed so far", "6h"]
    assert figures(of="tag:web", objective=50)[:4] == ["75%", "Met so far", "6h", "6h"]
    assert figures(of=f"monitor:{wiki.id}")[0] == "100%"
    assert figures(month="2026-12")[1] == "No data"
    assert "shop · Objective 99.9%" in me.open(f"/reports?monitor={shop.id}").text
    assert me.open("/reports?month=soon").status == 400
