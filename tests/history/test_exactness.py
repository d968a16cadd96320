"""Every figure equals a brute-force computation from the raw results, however and whenever they arrived."""

import itertools
import math
import random
import shutil
from collections import Counter
from contextlib import closing

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from farwatch.backends.sqlite import open_backend
from farwatch.fields.times import DAY_MS, HOUR_MS, MINUTE_MS, format_time
from farwatch.history import fold
from farwatch.history.columns import pack_columns
from farwatch.history.compaction import compact
from farwatch.history.leases import LEASE_MS
from farwatch.history.log import LogFilter, check_log
from farwatch.history.overview import overview
from farwatch.history.parquet import RESULTS
from farwatch.history.statistics import latency_series, monitor_stats
from farwatch.history.uptime import daily_uptime
from tests.support.history import Tapped, compacted, hand_in, make_monitors, put_incident, read_tail, result

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
LOCATIONS = ["eu-central-1", "us-east-1"]
INTERVAL_MS = 10 * MINUTE_MS


def expected_figures(outcomes):
    statuses = Counter(outcome.status for outcome in outcomes)
    reached = [outcome.timings for outcome in outcomes if outcome.status in ("up", "degraded")]
    totals = sorted((timings.total + 500) // 1000 for timings in reached)
    ranks = {"min": 0, "p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
    means = {}
    for phase in ("dns", "connect", "tls", "first_byte", "download", "total"):
        spans = [(us + 500) // 1000 for timings in reached if (us := getattr(timings, phase)) is not None]
        means[phase] = round(sum(spans) / len(spans), 1) if spans else None
    return {
        "checks": len(outcomes) - statuses["unknown"],
        "reachable": len(reached),
        "degraded": statuses["degraded"],
        "failed": statuses["down"],
        "unknown": statuses["unknown"],
        **{
            f"{name}_ms": totals[max(1, math.ceil(rank * len(totals) / 100)) - 1] if totals else None
            for name, rank in ranks.items()
        },
        "mean_ms": means,
    }


def expected_minutes(monitor, known, incidents, start_ms, now_ms):
    """What each minute was. Everything in these tests happens on the minute."""
    observed = {
        minute
        for (_, slot_ms), outcome in known.items()
        if outcome.status != "unknown"
        for minute in range(slot_ms, slot_ms + INTERVAL_MS, MINUTE_MS)
    }
    down = {minute for opened, closed in incidents for minute in range(opened, closed or now_ms, MINUTE_MS)}
    reached = [slot_ms for (_, slot_ms), outcome in known.items() if outcome.status in ("up", "degraded")]
    observed &= down | set(range(min(reached, default=now_ms), now_ms, MINUTE_MS))
    kinds = [
        "unobserved_s" if minute not in observed else "downtime_s" if minute in down else "up_s"
        for minute in range(max(start_ms, monitor.created_ms), now_ms, MINUTE_MS)
    ]
    if kinds[-1:] == ["unobserved_s"] and kinds[-2:-1] != ["unobserved_s"]:
        kinds.pop()  # That check is still running.
    return {kind: 60 * kinds.count(kind) for kind in ("up_s", "downtime_s", "unobserved_s")}


def whole_log(backend, monitor, wanted=LogFilter(), limit=97):  # noqa: B008
    checks, position = [], None
    while True:
        page, position = check_log(backend, monitor, wanted, limit, position)
        checks += page
        if not position:
            return checks


def assert_exact(backend, monitor, known, incidents):
    now_ms = backend.clock.now_ms()
    for period, days in [("24h", 1), ("7d", 7), ("30d", 30), ("90d", 90)]:
        start_ms = now_ms - days * DAY_MS
        start_ms -= start_ms % DAY_MS if days > 14 else 0
        inside = {identity: outcome for identity, outcome in known.items() if identity[1] >= start_ms}
        stats = monitor_stats(backend, monitor, period)
        spent = expected_minutes(monitor, known, incidents, start_ms, now_ms)
        wanted = {"from": format_time(start_ms), **expected_figures(inside.values()), **spent}
        assert {name: stats[name] for name in wanted} == wanted, period
        assert stats["locations"] == [
            {"location": name, **expected_figures([found for (at, _), found in inside.items() if at == name])}
            for name in sorted({at for at, _ in inside})
        ]
    days = daily_uptime(backend, [monitor], 91)[monitor.id]["days"]
    assert {kind: sum(day[kind] for day in days) for kind in spent} == spent
    for period, step_ms, back_ms in [
        ("24h", 15 * MINUTE_MS, DAY_MS),
        ("7d", HOUR_MS, 7 * DAY_MS),
        ("90d", DAY_MS, 90 * DAY_MS),
    ]:
        steps = {}
        for (_, slot_ms), outcome in known.items():
            if slot_ms // step_ms >= (now_ms - back_ms) // step_ms:
                steps.setdefault(slot_ms - slot_ms % step_ms, []).append(outcome)
        assert latency_series(backend, monitor, period)["points"] == [
            {"at": format_time(at_ms), **expected_figures(outcomes)}
            for at_ms, outcomes in sorted(steps.items())
        ]
    for status in (None, "down"):
        logged = whole_log(backend, monitor, LogFilter("13d", status))
        assert [(check["slot"], check["location"], check["status"]) for check in logged] == sorted(
            (
                (format_time(slot_ms), location, outcome.status)
                for (location, slot_ms), outcome in known.items()
                if slot_ms >= now_ms - 13 * DAY_MS and status in (None, outcome.status)
            ),
            reverse=True,
        )
    strip = overview(backend, [monitor])[monitor.id]["recent"]
    assert [slot["at"] for slot in strip] == [format_time(at) for at in sorted({at for _, at in known})[-30:]]


@on_sqlite
@pytest.mark.parametrize("seed", range(2))
def test_every_figure_matches_brute_force_through_repeats_delays_and_compactions(backend, clock, seed):
    rng = random.Random(seed)
    monitor, neighbour = make_monitors(backend, "shop", "other", interval="10m")
    known, incidents, held, still_open = {}, [], [], None

    def deliver(location, found):
        hand_in(backend, [*found, *(result(neighbour, each.slot_ms, 7) for each in found)], location)
        for each in found:
            before = known.setdefault((location, each.slot_ms), each.outcome)
            runs = [before, each.outcome]
            known[location, each.slot_ms] = min(
                runs, key=lambda run: (run.status == "unknown", run.started_ms)
            )

    for turn in range(36):
        # Most of a long jump has no checks, as if Farwatch had been off.
        jump_ms = rng.choice([10, 30, 70, 200, 1440, 1500, 4000, 30_000]) * MINUTE_MS
        began_ms, clock.ms = clock.ms, clock.ms + jump_ms
        slots = range(max(began_ms, clock.ms - rng.choice([1, 3]) * HOUR_MS), clock.ms, INTERVAL_MS)
        for location in LOCATIONS:
            for run in range(rng.choice([1, 1, 2])):
                statuses = rng.choices(["up", "degraded", "down", "unknown"], [5, 1, 1, 2], k=len(slots))
                found = [
                    result(monitor, slot, rng.lognormvariate(5, 1), status, delay_ms=run + 1)
                    for slot, status in zip(slots, statuses, strict=True)
                    if rng.random() < 0.8
                ]
                held += [(location, rng.sample(found, rng.randint(0, len(found)))) for _ in range(3)]
        rng.shuffle(held)
        arriving, held = held[: len(held) * 2 // 3], held[len(held) * 2 // 3 :]
        for location, found in arriving:
            deliver(location, [each for each in found if each.slot_ms > clock.ms - 13 * DAY_MS])
        if still_open and rng.random() < 0.6:
            incidents[-1] = (incidents[-1][0], slots[0])
            put_incident(backend, monitor, *incidents[-1], confirmed_ms=still_open)
            still_open = None
        elif not still_open and rng.random() < 0.5:
            incidents.append((slots[len(slots) // 2], None))
            put_incident(backend, monitor, *incidents[-1])
            still_open = clock.ms
        if rng.random() < 0.7:
            compacted(backend)
        if turn % 5 == 0:
            assert_exact(backend, monitor, known, incidents)


def story(backend, clock):
    """A closed day, then late and repeated results for it, and new ones for today."""
    [monitor] = make_monitors(backend, "shop", interval="10m")
    first = [result(monitor, clock.ms + n * INTERVAL_MS, 10 + n) for n in range(4)]
    hand_in(backend, first[:3])
    clock.advance(86_400 - 600)
    compacted(backend)
    clock.advance(600)
    put_incident(backend, monitor, first[1].slot_ms, first[2].slot_ms)
    hand_in(backend, first[1:])
    hand_in(backend, [result(monitor, clock.ms, 50), result(monitor, clock.ms - HOUR_MS * 2, 60, "down")])
    return monitor


def readings(backend, monitor):
    stats = [monitor_stats(backend, monitor, period) for period in ("24h", "90d")]
    return stats, whole_log(backend, monitor), overview(backend, [monitor], "7d")


def in_parquet(backend, folder, query="SELECT count(*), count(DISTINCT (monitor, location, slot)) FROM {}"):
    shutil.rmtree(folder / "open", ignore_errors=True)
    for blob in backend.blobs.list(RESULTS):
        path = folder / "open" / blob.key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(backend.blobs.get(blob.key))
    with duckdb.connect() as db:
        return db.sql(
            query.format(f"read_parquet('{folder}/open/**/*.parquet', hive_partitioning = true)")
        ).fetchall()


def test_readers_see_each_result_once_after_every_write_of_a_compaction(backend, clock, tmp_path):
    monitor = story(backend, clock)
    before, looks = readings(backend, monitor), []
    assert (before[0][1]["checks"], before[0][1]["downtime_s"]) == (6, 600)

    def around(name, call, *arguments):
        with tapped.lock:
            answer = call()
            if name.endswith(("write", "write_many", "delete")):
                looks.append(readings(backend, monitor))
        return answer

    tapped = Tapped(backend, around)
    compacted(tapped.backend)
    assert len(looks) > 8
    assert all(look == before for look in looks)
    assert read_tail(backend, 0) == []
    assert in_parquet(backend, tmp_path) == [(5, 5)]


@on_sqlite
def test_a_compaction_between_any_two_calls_of_a_reader_changes_nothing(backend, clock, tmp_path):
    monitor = story(backend, clock)
    counted = Tapped(backend)
    before = monitor_stats(counted.backend, monitor, "7d")
    backend.close()
    for number in range(1, counted.calls.total() + 1):
        with closing(
            open_backend(shutil.copytree(tmp_path / "data", tmp_path / str(number)), clock=clock)
        ) as copy:
            calls = []

            def around(name, call, *arguments, calls=calls, copy=copy, number=number):
                calls.append(name)
                if len(calls) == number:
                    compacted(copy)
                return call()

            assert monitor_stats(Tapped(copy, around).backend, monitor, "7d") == before


class Killed(BaseException):
    pass


def killed_after(backend, writes):
    """Dying at a read leaves what dying at the next write does."""
    count = itertools.count()

    def around(name, call, *arguments):
        if name.endswith(("put", "write", "write_many", "delete")) and next(count) >= writes:
            raise Killed
        return call()

    return Tapped(backend, around)


@on_sqlite
def test_a_crash_at_any_call_neither_loses_nor_doubles_a_result(backend, clock, tmp_path):
    monitor = story(backend, clock)
    backend.close()
    began_ms, expected = clock.ms, None
    for writes in range(1000):
        clock.ms = began_ms
        with closing(
            open_backend(shutil.copytree(tmp_path / "data", tmp_path / "copy"), clock=clock)
        ) as copy:
            before = readings(copy, monitor)

            tapped, survived = killed_after(copy, writes), False
            try:
                survived = not compact(tapped.backend).errors
            except Killed:
                assert readings(copy, monitor) == before
            clock.ms += LEASE_MS
            compacted(copy)
            after = readings(copy, monitor), in_parquet(copy, tmp_path), read_tail(copy, 0)
            assert after == (expected := expected or after)
        shutil.rmtree(tmp_path / "copy")
        if survived:
            break
    assert writes > 15
    assert (expected[0][0][1]["checks"], expected[1], expected[2]) == (6, [(5, 5)], [])


@on_sqlite
def test_a_long_tail_and_a_short_run_take_several_goes(backend, clock, monkeypatch):
    monkeypatch.setattr(fold, "PASS_RESULTS", 150)
    monitors = make_monitors(backend, *(f"m{n}" for n in range(120)))
    for minute in range(5):
        hand_in(backend, [result(monitor, clock.ms + minute * MINUTE_MS, minute) for monitor in monitors])
    clock.advance(86_400)
    for _ in range(6):
        steps = iter(range(3))
        compacted(backend, has_time=lambda steps=steps: next(steps, None) is not None)
        assert {monitor_stats(backend, monitor, "7d")["checks"] for monitor in monitors[::13]} == {5}
    assert read_tail(backend, 0) == []
    assert all(list(backend.table.query(f"daily#default/{monitor.id}")) for monitor in monitors)


@on_sqlite
def test_parquet_holds_plain_values_by_workspace_and_day(backend, clock, tmp_path):
    [ours], [theirs] = make_monitors(backend, "shop"), make_monitors(backend, "shop", workspace="other")
    failed = result(ours, clock.ms, 80.4, "down", status_code=503, error="bad_status", detail='said "no"\né')
    hand_in(backend, [failed, result(theirs, clock.ms, 0.2)])
    clock.advance(3900)
    compacted(backend)
    columns = (
        "workspace, day::text, slot::text, status, status_code, dns_ms, connect_ms, total_ms, error, detail"
    )
    assert in_parquet(backend, tmp_path, f"SELECT {columns} FROM {{}} ORDER BY 1") == [
        (
            "default",
            "2027-01-15",
            "2027-01-15 08:00:00",
            "down",
            503,
            None,
            20,
            80,
            "bad_status",
            'said "no"\né',
        ),
        ("other", "2027-01-15", "2027-01-15 08:00:00", "up", None, None, 0, 0, None, None),
    ]


@on_sqlite
def test_nonsense_from_a_node_blocks_no_other_result(backend, clock):
    [monitor] = make_monitors(backend, "shop")
    odd = [
        result(monitor, clock.ms, -5, delay_ms=2**62, status_code=2**63),
        result(monitor, clock.ms + 1, 2**52, delay_ms=-(2**62), detail="x" * 1_000_000),
        result(monitor, 2**62),
        result(monitor, -5),
    ]
    hand_in(backend, [*odd, result(monitor, clock.ms + 2)])
    clock.advance(86_400)
    before = readings(backend, monitor)[:2]
    compacted(backend)
    assert readings(backend, monitor)[:2] == before
    assert (len(before[1]), read_tail(backend, 0)) == (3, [])


@given(
    st.integers(1, 130).flatmap(
        lambda n: st.lists(st.lists(st.integers(-(2**62), 2**62), min_size=n, max_size=n), max_size=2)
    )
)
def test_columns_read_back_whole_or_by_row(columns):
    packed = pack_columns(columns)
    assert packed.unpack() == columns
    assert [column.read([0]) for column in packed.cut()] == [column[:1] for column in columns]
