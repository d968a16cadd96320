from datetime import UTC, datetime

import pytest

from farwatch.backends.table import Delete
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.problems import InvalidFields
from farwatch.heartbeats.listening import Listener, note_alive
from farwatch.heartbeats.pings import ping_path
from farwatch.history.statistics import monitor_stats
from farwatch.incidents.overview import rows_of
from farwatch.monitors.beats import BEATS
from farwatch.monitors.listing import listed
from farwatch.workspaces.access import Actor
from farwatch_functions import runtime
from tests.support.api import anonymous, client
from tests.support.history import read_tail
from tests.support.pages import browser
from tests.support.servers import Reply

sqlite_only = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


class Job:
    def __init__(self, deployment, receiver):
        self.deployment, self.receiver = deployment, receiver

    def watch(self, maintenance=(), **fields):
        monitor, channel = (
            {"name": "job", "type": "heartbeat", **fields},
            {"name": "ops", "url": self.receiver.url()},
        )
        self.deployment.apply([monitor], [channel], maintenance=list(maintenance))
        self.path = ping_path(
            self.deployment.backend, Actor.system("default"), self.deployment.monitor("job").id
        )

    def ping(self, signal="", method="POST", **options):
        assert anonymous().request(method, self.path + signal, **options).text == "OK\n"

    def restart(self, off_s):
        self.deployment.restart_at(self.deployment.clock.now_ms() + off_s * 1000)
        note_alive(self.deployment.backend, restarted=True)

    @property
    def status(self):
        return rows_of(self.deployment.backend, [listed(self.deployment.monitor("job"))])[0].status

    @property
    def stats(self):
        return monitor_stats(self.deployment.backend, self.deployment.monitor("job"))

    @property
    def heard(self):
        alerts = [request.json() for request in self.receiver.requests]
        return [
            alert["data"]["incident"]["error"]
            if alert["type"] == "monitor.down"
            else alert["type"].split(".")[1]
            for alert in alerts
        ]

    @property
    def results(self):
        return [
            result.outcome.status
            for _, result in sorted(read_tail(self.deployment.backend, 0), key=lambda found: found[1].slot_ms)
        ]


@pytest.fixture
def job(deployment, receiver):
    deployment.tick_at_s = deployment.tick_delay_s = 0
    return Job(deployment, receiver)


def test_it_is_pending_then_up_then_missed_then_back(deployment, job):
    job.watch(period="60s")
    deployment.run(100)
    assert (job.results, job.status) == ([], "pending")
    for gap_s in (59, 61, 61, 59):
        job.ping()
        deployment.run(gap_s)
    assert (job.heard, job.results) == ([], ["up"] * 4)
    deployment.run(130)
    assert job.heard == ["heartbeat_missed"]
    job.ping()
    deployment.run(1)
    assert job.heard == ["heartbeat_missed", "recovered"]


@sqlite_only
def test_a_job_can_fail_or_hang(deployment, job):
    job.watch(period="24h", grace="2m")
    for signal, wait_s in (("/start", 30), ("/0", 300), ("/3", 5), ("", 5), ("/start", 100), ("/start", 100)):
        job.ping(signal)
        deployment.run(wait_s)
    assert job.heard == ["heartbeat_failed", "recovered", "heartbeat_missed"]
    assert deployment.incidents()[-1].detail == "the job exited with status 3"


@sqlite_only
@pytest.mark.parametrize(
    ("evening", "runs_at"), [("2027-03-27", "2027-03-28 01:00"), ("2027-10-30", "2027-10-31 00:00")]
)
def test_a_daily_job_is_expected_once_on_the_night_that_the_clocks_change(deployment, job, evening, runs_at):
    deployment.restart_at(
        round(datetime.fromisoformat(f"{evening} 23:50").replace(tzinfo=UTC).timestamp() * 1000)
    )
    job.watch(cron="0 2 * * *", timezone="Europe/Copenhagen")
    job.ping()
    deployment.run(
        datetime.fromisoformat(runs_at).replace(tzinfo=UTC).timestamp()
        - deployment.clock.now_ms() / 1000
        + 20
    )
    job.ping()
    deployment.run(2 * 3600)
    assert (job.heard, job.results) == ([], ["up", "up"])


@sqlite_only
@pytest.mark.parametrize("off_s", [20, 600])
def test_a_deadline_missed_while_we_were_not_listening_is_unknown(deployment, job, off_s):
    job.watch(period="10m")
    job.ping()
    deployment.run(590 if off_s > 60 else 640)
    deployment.restart_at(deployment.clock.now_ms() + off_s * 1000)
    note_alive(deployment.backend, restarted=off_s < 60)
    deployment.run(55 if off_s > 60 else 5)
    assert (job.heard, job.results, job.status) == ([], ["up", "unknown"], "unknown")
    stats = monitor_stats(deployment.backend, deployment.monitor("job"))
    assert (stats["up_s"], stats["downtime_s"]) == (540 if off_s > 60 else 600, 0)
    deployment.run(800 if off_s > 60 else 120)
    assert job.heard == ["heartbeat_missed"]


@sqlite_only
@pytest.mark.parametrize(("off_at_s", "blamed"), [(30, False), (260, True), (295, True)])
def test_a_miss_says_whether_we_were_listening_when_the_ping_was_due(deployment, job, off_at_s, blamed):
    job.watch(period="5m")
    job.ping()
    deployment.run(off_at_s)
    job.restart(off_s=10)
    deployment.run(500 - off_at_s)
    (alert,), (row,) = job.receiver.requests, rows_of(deployment.backend, [listed(deployment.monitor("job"))])
    for said in (alert.json()["data"]["incident"]["detail"], row.reason):
        assert ("Farwatch was not listening when the ping was due" in said) == blamed
        assert ("may have lost it" in said) == blamed


@sqlite_only
def test_a_short_restart_does_not_excuse_a_job_that_started_and_died(deployment, job):
    job.watch(period="30d", grace="5m")
    job.ping()
    deployment.run(5)
    job.ping("/start")
    deployment.run(115)
    job.restart(off_s=1)
    deployment.run(170)
    assert job.heard == []
    deployment.run(70)
    assert (job.heard, job.status) == (["heartbeat_missed"], "down")


@sqlite_only
@pytest.mark.parametrize(("period", "grace", "by_s"), [("30s", "10s", 600), ("10m", "20m", 2100)])
def test_restart_after_restart_does_not_hide_a_dead_job(deployment, job, period, grace, by_s):
    job.watch(period=period, grace=grace)
    job.ping()
    for _ in range(by_s // 20):
        deployment.tick()
        job.restart(off_s=1)
        deployment.run(19)
    assert job.heard == ["heartbeat_missed"]


class Serving:
    """As under `serve`: the listener ticks each second, and the sweeper runs every five."""

    def __init__(self, deployment):
        self.deployment, self.steady_s = deployment, 0
        self.listener = runtime.current().listener = Listener(deployment.clock, lambda: self.steady_s)

    def run(self, seconds):
        for second in range(seconds):
            if second % 5 == 0:
                self.deployment.tick()
            self.steady_s += 1
            self.deployment.run(1)
            self.listener.tick()

    def jump(self, wall_s, steady_s):
        self.steady_s += steady_s
        self.deployment.restart_at(self.deployment.clock.now_ms() + wall_s * 1000)


@sqlite_only
@pytest.mark.parametrize("frozen_s", [8, 100, 4000])
def test_a_freeze_pages_only_the_job_that_stays_silent_after_it(deployment, job, frozen_s):
    job.watch(period="30s", grace="2s")
    serving = Serving(deployment)
    job.ping()
    serving.run(28)
    serving.jump(frozen_s, frozen_s)
    serving.run(29)
    assert (job.heard, job.status) == ([], "unknown")
    job.ping()
    assert job.status == "up"
    serving.run(28)
    serving.jump(frozen_s, frozen_s)
    serving.run(42)
    assert job.heard == ["heartbeat_missed"]


@sqlite_only
@pytest.mark.parametrize("step_s", [-3600, 240, 3600])
def test_a_period_keeps_its_length_when_the_clock_is_stepped(deployment, job, step_s):
    job.watch(period="6m", grace="5s")
    serving = Serving(deployment)
    job.ping()
    serving.run(10)
    serving.jump(step_s, 0)
    serving.run(350)
    assert job.heard == []
    serving.run(30)
    assert job.heard == ["heartbeat_missed"]


@pytest.mark.parametrize(
    ("period_s", "signal", "step_at_s", "step_s"),
    [
        (600, "", 59, 15),
        (30, "", 8, 104),
        (600, "", 59, 85),
        (600, "", 61, 30),
        (600, "", 30, 140),
        (25, "/start", 8, 104),
    ],
)
def test_on_aws_a_short_step_forward_pages_only_a_job_that_is_late(
    deployment, job, period_s, signal, step_at_s, step_s
):
    job.watch(period="1d" if signal else f"{period_s}s", grace="30s")
    job.ping(signal)
    deployment.run(step_at_s)
    deployment.step_clock(step_s)
    deployment.run(period_s - step_at_s + (0 if signal else 29))
    assert job.heard == []
    deployment.run(150)
    assert job.heard == ["heartbeat_missed"]


@sqlite_only
def test_on_aws_a_sweep_that_is_a_little_late_holds_an_alert_back_by_no_more_than_that(deployment, job):
    job.watch(period="2m", grace="30s")
    job.ping()
    deployment.tick_delay_s = 15
    deployment.run(196)
    assert job.heard == ["heartbeat_missed"]


@sqlite_only
def test_on_aws_an_absence_during_the_extra_time_excuses_a_job_too(deployment, job):
    job.watch(period="1m", grace="30s")
    job.ping()
    deployment.run(8)
    deployment.step_clock(100)
    deployment.run(20)
    deployment.restart_at(deployment.clock.now_ms() + 600_000)
    deployment.run(5)
    assert (job.heard, job.status) == ([], "unknown")
    deployment.run(200)
    assert job.heard == ["heartbeat_missed"]


@sqlite_only
def test_on_aws_a_step_gives_no_extra_time_to_a_later_ping_or_a_cron_time(deployment, job):
    for fields in ({"period": "5m"}, {"cron": "*/5 * * * *"}):
        job.watch(grace="30s", **fields)
        job.ping()
        deployment.step_clock(100)
        if "period" in fields:
            deployment.run(80)
            job.ping()
        due_ms = BEATS.value(deployment.backend, 0, deployment.monitor("job").id).due_ms
        deployment.run((due_ms - deployment.clock.now_ms()) / 1000 + 61)
        assert (job.status, "unknown" in job.results) == ("down", False)


@sqlite_only
def test_a_ping_is_missed_though_the_sweep_that_saw_the_clock_step_back_failed(deployment, job, backend):
    job.watch(period="1m", grace="5s")
    job.ping()
    deployment.run(5)
    deployment.step_clock(-3600)
    note_alive(backend)  # That sweep got no further.
    deployment.run(150)
    assert job.heard == ["heartbeat_missed"]


@sqlite_only
def test_a_ping_counts_just_after_the_clock_is_stepped_back(deployment, job):
    job.watch(period="1m")
    job.ping()
    deployment.restart_at(deployment.clock.now_ms() - 3_600_000)
    job.ping()
    assert job.results == ["up", "up"]


@pytest.mark.parametrize("from_0_1_0", [False, True])
def test_one_that_is_never_pinged_gives_one_notice(deployment, job, backend, from_0_1_0):
    job.watch(period="1m", grace="30s")
    if from_0_1_0:
        backend.table.write(Delete(BEATS.key(0, deployment.monitor("job").id)))
    deployment.run(85)
    assert job.heard == []
    deployment.run(300)
    assert (job.heard, job.status, job.results) == (["never_pinged"], "pending", [])
    job.ping()
    deployment.run(5)
    assert (job.heard, job.status) == (["never_pinged"], "up")


@sqlite_only
def test_a_resumed_job_is_not_said_never_to_have_pinged(deployment, job, backend):
    job.watch(period="1m")
    job.ping()
    path = f"/monitors/{deployment.monitor('job').id}"
    for paused in (True, False):
        client(backend).patch(f"/api/v1{path}", json={"paused": paused}).raise_for_status()
    deployment.run(200)
    (notice,) = job.receiver.requests
    for said in (notice.json()["data"]["summary"], browser(backend).get(path).text):
        assert "since it was resumed" in said
        assert "first ping" not in said


@sqlite_only
def test_a_first_start_is_no_success(deployment, job):
    job.watch(period="1d")
    job.ping("/start")
    assert job.status == "pending"
    deployment.run(125)
    assert (job.heard, job.stats["up_s"]) == (["heartbeat_missed"], 0)


@sqlite_only
def test_the_figures_and_the_page_of_a_job_that_stopped(deployment, job, backend):
    job.watch(period="10s", grace="5s")
    for _ in range(2):
        job.ping()
        deployment.run(10)
    path = f"/monitors/{deployment.monitor('job').id}"
    assert "The next one must come by" in browser(backend).get(path).text
    deployment.run(280)
    for _ in range(2):
        assert (job.stats["up_s"], job.stats["reachable"]) == (25, 2)
        deployment.compact()
    page = browser(backend).get(path).text
    assert "<dt>Successful pings</dt><dd>2</dd>" in page
    assert "The next one is overdue" in page


@sqlite_only
@pytest.mark.parametrize(
    ("method", "signal", "detail"),
    [
        *((method, "/", None) for method in ("GET", "HEAD", "POST", "PUT")),
        *(("GET", signal, None) for signal in ("/0/", "//0", "/00", "/True", "/success", "?x=1", "/0%0D")),
        ("PUT", "/fail/", "the job reported a failure"),
        ("GET", "/False", "the job reported a failure"),
        *(("GET", f"/{code}", f"the job exited with status {code}") for code in (-1, 3010, -1073741819)),
    ],
)
def test_pings_are_taken_as_shells_and_schedulers_send_them(deployment, job, method, signal, detail):
    job.watch(period="1m")
    assert anonymous().request(method, job.path + signal).status_code == 200
    assert job.results == ["down" if detail else "up"]
    assert [incident.detail for incident in deployment.incidents()] == ([detail] if detail else [])


@sqlite_only
def test_the_end_of_a_body_is_the_failures_detail(deployment, job):
    job.watch(period="1m")
    job.ping("/2", content=b"copying\n" * 200_000 + b"\xff\x1b[31mdisk\tfull\x1b[0m\r\n\n")
    [incident] = deployment.incidents()
    assert incident.detail.startswith("the job exited with status 2: …")
    assert incident.detail.endswith("copying \ufffddisk full")
    assert len(incident.detail) <= 400
    deployment.run(2)
    job.ping(content=b"not gzip", headers={"Content-Encoding": "gzip"})
    deployment.run(2)
    job.ping("/fail", content=b"not gzip", headers={"Content-Encoding": "gzip"})
    assert job.results == ["down", "up", "down"]


@sqlite_only
def test_the_secrets_in_a_jobs_output_are_hidden_and_its_paths_are_not(deployment, job):
    job.watch(period="1m")
    error = r"cannot copy /var/backups/shop-2027-01-15.sql to C:\new"
    job.ping("/2", content=f"+ PGPASSWORD=hunter pg_dump\n{error}".encode())
    assert deployment.incidents()[0].detail.endswith(f"PGPASSWORD=******** pg_dump {error}")


@sqlite_only
def test_a_link_preview_does_not_mend_a_failed_job(deployment, job):
    job.watch(period="1h")
    job.ping("/fail")
    deployment.run(5)
    for headers in (
        {"User-Agent": "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)"},
        {"User-Agent": "Mozilla/5.0 (compatible; Discordbot/2.0; +https://discordapp.com)"},
        {"User-Agent": "Mozilla/5.0 (Windows NT 6.1; WOW64) SkypeUriPreview Preview/0.5"},
        {"User-Agent": "TelegramBot (like TwitterBot)"},
        {"Sec-Purpose": "prefetch;prerender"},
    ):
        assert "link preview" in anonymous().get(job.path, headers=headers).text
    assert (job.status, job.results) == ("down", ["down"])
    job.ping(method="GET", headers={"User-Agent": "certbot-hook/1.0"})
    assert job.status == "up"


@sqlite_only
def test_a_shut_front_door_excuses_a_job_only_until_it_opens(deployment, job, site, monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "sweep")
    monkeypatch.setenv("FARWATCH_PUBLIC_URL", site.url(""))
    job.watch(period="30m", grace="5m")
    job.ping()
    deployment.run(1790)
    site.default = lambda _: Reply(503)
    deployment.run(180)
    site.default = lambda _: Reply(404)
    deployment.run(290)
    assert (job.heard, job.status) == ([], "unknown")
    deployment.run(70)
    assert job.heard == ["heartbeat_missed"]
    assert job.stats["unobserved_s"] >= 180


@pytest.mark.parametrize("status", [404, 503])
def test_on_aws_a_miss_counts_only_if_a_ping_could_have_got_in(deployment, job, site, monkeypatch, status):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "sweep")
    monkeypatch.setenv("FARWATCH_PUBLIC_URL", site.url(""))
    site.default = lambda _: Reply(status)
    job.watch(period="2m", grace="10s")
    job.ping()
    deployment.run(100)
    assert site.requests == []
    deployment.run(110)
    assert (job.heard, job.results) == (
        (["heartbeat_missed"], ["up", "down"]) if status == 404 else ([], ["up", "unknown"])
    )
    assert anonymous().post(site.requests[0].path).status_code == 404


@sqlite_only
def test_a_shorter_period_takes_effect_at_once_and_the_url_stays(deployment, job):
    job.watch(period="30d")
    job.ping()
    path = job.path
    job.watch(period="1m")
    deployment.run(200)
    assert (job.path, job.heard) == (path, ["heartbeat_missed"])


@sqlite_only
def test_a_miss_during_maintenance_waits_for_the_window_to_close(deployment, job):
    job.watch(period="1m", maintenance=[{"name": "works", "at": "08:00", "duration": "6m"}])
    job.ping()
    deployment.run(350)
    assert job.heard == []
    deployment.run(20)
    assert job.heard == ["heartbeat_missed"]


@sqlite_only
def test_a_wrong_secret_records_nothing(job):
    job.watch(period="1m")
    assert anonymous().get(job.path[:-1]).status_code == 404
    assert job.results == []


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({}, "period or cron"), ({"interval": "1h"}, "does not apply"), ({"cron": "0 2 * *"}, "five")],
)
def test_a_heartbeat_needs_one_schedule(fields, cause):
    with pytest.raises(InvalidFields, match=cause):
        MONITOR_TYPES.parse({"name": "job", "type": "heartbeat", **fields})


@sqlite_only
def test_a_job_that_starts_and_dies_again_and_again_is_down_all_the_time(deployment, job, backend):
    job.watch(period="30s", grace="60s")
    job.ping()
    for _ in range(20):
        deployment.run(30)
        job.ping("/start")
    stats = monitor_stats(backend, deployment.monitor("job"))
    assert stats["unobserved_s"] == 0
    assert stats["downtime_s"] > 400
