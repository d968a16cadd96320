"""The model against the meter. When a handler's calls change, change the model's numbers to match."""

import random
from statistics import mean

import pytest

from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.times import DAY_MS, HOUR_MS, MINUTE_MS
from farwatch.heartbeats.pings import ping_path
from farwatch.history.tail import write_tail
from farwatch.results.batch import Result
from farwatch.workspaces.access import Actor
from farwatch_cli.cost import model, probing, waiting
from farwatch_cli.cost.prices import EGRESS, bill, usd_without_egress
from farwatch_cli.cost.usage import GB, Usage
from farwatch_cli.cost.workload import workload_of
from tests.support.api import anonymous
from tests.support.clock import START_MS
from tests.support.meter import item_bytes
from tests.support.metered_run import SETTINGS, metered_run, sites
from tests.support.nodes import Fleet

MINUTES = 10
NO_SUB_CHECKS = {"sub_checks": {"certificate": "off"}}


@pytest.fixture
def run(tmp_path):
    """From ten past the hour, so that nothing hourly falls into a measurement."""
    with metered_run(tmp_path, start_ms=START_MS + 10 * MINUTE_MS) as started:
        yield started


def workload(monitors, pages=()):
    return workload_of([MONITOR_TYPES.parse(monitor) for monitor in monitors], SETTINGS, pages)


def modelled(monitors, *, pages=(), failure_rate=0, minutes=MINUTES):
    usage = Usage()
    for part in model.running(workload(monitors, pages), SETTINGS, failure_rate).values():
        usage.merge(part, minutes / 1440)
    return usage


def untimed(usage, function=None):
    """CPU time is for the benchmark to compare, and a script sends nothing."""
    kept = Usage()
    for (name, item), quantity in usage.counts.items():
        if item not in ("cpu_s", EGRESS) and function in (None, name):
            kept.add(name, **{item: quantity})
    return kept


def assert_agree(model_says, meter_says, within=0.15):
    """Each billed quantity, each function's bill, and more closely the whole."""

    def figures(usage):
        functions = {function for function, _ in usage.counts}
        return {
            **{item: line.quantity for item, line in bill(untimed(usage)).items()},
            **{name: usd for name in functions if (usd := usd_without_egress(untimed(usage, name)))},
        }

    assert figures(model_says) == pytest.approx(figures(meter_says), rel=within)
    assert usd_without_egress(untimed(model_says)) == pytest.approx(
        usd_without_egress(untimed(meter_says)), rel=within / 2
    )


def settled(run, monitors, **sections):
    run.apply(monitors, **sections)
    run.run(5 * 60 + 30)


@pytest.mark.parametrize("count", [0, 200])
def test_healthy_monitors_use_what_the_model_says(run, count):
    monitors = sites(count, **NO_SUB_CHECKS)
    settled(run, monitors)
    assert_agree(modelled(monitors), run.measure(MINUTES))


def test_so_does_a_mixture_of_types_intervals_spreads_and_sub_checks(run):
    kinds = [
        {"url": "http://plain.cost.test/", "interval": "20s", "locations": ["eu-central-1"]},
        {"url": "https://turns.cost.test/", "interval": "30s", "spread": "rotate", **NO_SUB_CHECKS},
        {"url": "https://all.cost.test/", "interval": "5m", "sub_checks": {"certificate": "2m", "dns": "1m"}},
        {"type": "tcp", "host": "mail.cost.test", "port": 587},
        {"type": "tls", "host": "cost.test", "interval": "2m"},
        {"type": "dns", "host": "cost.test"},
        {"type": "domain", "host": "cost.example.com", "interval": "1m"},
    ]
    monitors = [{"name": f"{n}-{copy}", **kind} for n, kind in enumerate(kinds) for copy in range(4)]
    settled(run, monitors)
    assert_agree(modelled(monitors), run.measure(MINUTES))


def test_so_do_outages_that_begin_are_announced_and_end(run, receiver, monkeypatch):
    monkeypatch.setattr(probing, "OUTAGE_S", 1200)
    monitors = sites(100, **NO_SUB_CHECKS)
    run.keep_failing(monitors, 8, outage_s=1200)
    settled(run, monitors, channels=[{"name": "ops", "url": receiver.url()}])
    assert_agree(modelled(monitors, failure_rate=0.08), run.measure(MINUTES), within=0.25)
    assert {"monitor.down", "monitor.recovered"} <= {request.json()["type"] for request in receiver.requests}


def test_so_do_heartbeats_and_status_pages(run):
    jobs = [{"name": f"job-{n}", "type": "heartbeat", "period": "1m"} for n in range(4)]
    monitors = [*sites(30, **NO_SUB_CHECKS), *jobs]
    components = [{"monitor": monitor["name"], "name": monitor["name"]} for monitor in monitors]
    settled(run, monitors, status_pages=[{"name": "Shop", "slug": "shop", "components": components}])
    paths = [ping_path(run.backend, Actor.system("default"), run.monitor(job["name"]).id) for job in jobs]
    for minutes in (10, 90):  # First the page has to show the heartbeats as up, and settle.
        run.meter.take()
        for _ in range(minutes):
            assert all(anonymous().post(path).is_success for path in paths)
            run.run(60)
    assert_agree(modelled(monitors, pages=[len(components)], minutes=90), run.meter.take())


def test_so_does_a_self_hosted_node(run, network):
    fleet = Fleet(run, network)
    fleet.engine.close()
    fleet.engine = run.engine
    fleet.add("office")
    monitors = sites(20, locations=["office", "eu-central-1"], **NO_SUB_CHECKS)
    run.apply(monitors)
    fleet.run(330, step_s=3)
    run.meter.take()
    fleet.run(300, step_s=3)
    assert_agree(modelled(monitors, minutes=5), run.meter.take())


@pytest.mark.parametrize("interval_s", [20, 300, 3600])
def test_a_day_of_history_takes_the_room_that_the_model_says(tmp_path, interval_s):
    monitors = sites(10, interval=interval_s, locations=["eu-central-1"], **NO_SUB_CHECKS)
    day_ms = START_MS - START_MS % DAY_MS
    with metered_run(tmp_path, start_ms=day_ms) as run:
        run.apply(monitors)
        saved = [run.monitor(fields["name"]) for fields in monitors]
        for monitor, spec in zip(saved, map(MONITOR_TYPES.parse, monitors), strict=True):
            results = [
                Result(monitor.id, monitor.workspace, 0, 1, slot_ms, run.engine.healthy(spec, slot_ms + 40))
                for slot_ms in range(day_ms, day_ms + DAY_MS, interval_s * 1000)
            ]
            write_tail(run.backend, monitor.id, "eu-central-1", results)
        run.restart_at(day_ms + DAY_MS + HOUR_MS)
        run.compact()
        rollups = [
            mean(item_bytes(*run.backend.table.query(f"{grain}#default/{each.id}")) for each in saved)
            for grain in ("hourly", "daily")
        ]
        bucket_bytes = sum(blob.size for blob in run.backend.blobs.list("history/"))
    assert model.rollup_bytes(86400 / interval_s) == pytest.approx(rollups, rel=0.2)
    a_day_gb = model.storage(workload(monitors), SETTINGS).of("data", "bucket_gb") / model.RAW_DAYS
    assert a_day_gb * GB == pytest.approx(bucket_bytes, rel=0.25)


def test_a_probe_starts_known_failures_first_so_their_timeouts_overlap_its_pacing(run):
    monitors = sites(200, **NO_SUB_CHECKS)
    run.keep_failing(monitors, 4, outage_s=10**10)
    run.apply(monitors)
    run.run(150)
    used = run.measure(1)
    assert used.of("probe", "wait_s") / used.of("probe", "invocations") == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize(
    ("checks", "starts_s", "at_least_s"), [(1, 0, 0), (10, 0.1, 0), (300, 4, 0), (600, 8, 10)]
)
def test_a_batch_lasts_until_its_slowest_answer_as_a_throw_of_dice_shows(checks, starts_s, at_least_s):
    dice = random.Random(1)

    def batch():
        ends = (
            starts_s * (n + 1) / checks + min(dice.lognormvariate(-1.204, 0.99), 3) for n in range(checks)
        )
        return max(at_least_s, *ends)

    thrown = mean(batch() for _ in range(200 + 20_000 // checks))
    assert waiting.last_answer_s(checks, starts_s, at_least_s) == pytest.approx(thrown, rel=0.03)
