"""Retention, purges, notices about silence, and the compactor's own lag."""

import msgspec
import pytest

from farwatch.backends.errors import BackendError
from farwatch.events import outbox
from farwatch.fields.times import DAY_MS, MINUTE_MS
from farwatch.history.catalog import load_catalogs
from farwatch.history.compaction import compact
from farwatch.history.leases import compaction_lag_ms, leased
from farwatch.history.log import LogFilter, check_log
from farwatch.history.packs import PACKS, read_pack
from farwatch.history.parquet import RESULTS
from farwatch.history.purge import purge_monitor, purge_workspace
from farwatch.history.retention import CAP_VARIABLE
from farwatch.history.statistics import latency_series, monitor_stats
from farwatch.monitors import shards
from farwatch.monitors.record import MONITORS
from farwatch.monitors.store import Change, save_monitors
from farwatch.workspaces.access import Actor
from farwatch.workspaces.plans import PLANS, Plan
from tests.history.test_exactness import in_parquet, on_sqlite
from tests.support.history import Tapped, compacted, hand_in, make_monitors, put_incident, read_tail, result


def change(backend, monitor, **wanted):
    stored = MONITORS.get_many(backend, [monitor.ref])[monitor.ref]
    return save_monitors(backend, Actor.system(monitor.workspace), [Change.of(backend, stored, **wanted)])[
        0
    ].value


def a_check_every(backend, clock, monitors, days, times):
    for _ in range(times):
        hand_in(backend, [result(monitor, clock.ms) for monitor in monitors])
        clock.advance(days * 86_400)
        compacted(backend)


@on_sqlite
@pytest.mark.parametrize(
    ("plan_days", "cap", "hourly"), [(None, "", 12), (30, "", 6), (30, "20", 4), (1, "", 2)]
)
def test_raw_results_and_hourly_rollups_expire_and_days_stay(
    backend, clock, tmp_path, monkeypatch, plan_days, cap, hourly
):
    monkeypatch.setenv(CAP_VARIABLE, cap)
    backend.table.write(PLANS.put(Plan("default", retention_days=plan_days), "default"))
    [monitor] = make_monitors(backend, "shop")
    a_check_every(backend, clock, [monitor], days=5, times=12)
    assert len(check_log(backend, monitor, LogFilter(), 100).checks) == 2
    assert in_parquet(backend, tmp_path) == [(2, 2)]
    assert len(latency_series(backend, monitor, "90d", "1h")["points"]) == hourly
    assert monitor_stats(backend, monitor, "90d")["checks"] == 12


@on_sqlite
def test_a_repeat_from_before_the_raw_results_is_not_counted_again(backend, clock):
    [monitor], began_ms = make_monitors(backend, "shop"), clock.ms
    hand_in(backend, [result(monitor, began_ms), result(monitor, began_ms + MINUTE_MS)])
    clock.advance(20 * 86_400)
    compacted(backend)
    hand_in(backend, [result(monitor, began_ms)])
    assert monitor_stats(backend, monitor, "30d")["checks"] == 2
    compacted(backend)
    assert monitor_stats(backend, monitor, "30d")["checks"] == 2


@on_sqlite
def test_superseded_and_orphaned_packs_are_removed(backend, clock):
    [monitor] = make_monitors(backend, "shop")
    backend.blobs.put(f"{PACKS}0/recent-orphan", b"")
    for _ in range(4):
        hand_in(backend, [result(monitor, clock.ms)])
        compacted(backend)
        clock.advance(300)
    clock.advance(600)
    compacted(backend)
    named = {PACKS + pack.name for pack in load_catalogs(backend, [0])[0].packs()}
    assert {blob.key for blob in backend.blobs.list(PACKS)} == named


def test_purges_remove_all_history_and_leave_the_neighbours(backend, clock, tmp_path):
    gone, kept = make_monitors(backend, "gone", "kept")
    [theirs] = make_monitors(backend, "theirs", workspace="other")
    put_incident(backend, gone, clock.ms, clock.ms + 1000)
    a_check_every(backend, clock, [gone, kept, theirs], days=1, times=2)
    hand_in(backend, [result(monitor, clock.ms) for monitor in (gone, kept, theirs)])
    gone, theirs = change(backend, gone, deleted_ms=clock.ms), change(backend, theirs, deleted_ms=clock.ms)
    runs = 0
    while not all([purge_monitor(backend, gone), purge_workspace(backend, "other")]):
        assert (runs := runs + 1) <= 3
        compacted(backend)
        clock.advance(300)
    packs = load_catalogs(backend, [0])[0].packs()
    assert {key for pack in packs for key in read_pack(backend, pack)} == {f"default/{kept.id}"}
    assert len(list(backend.blobs.list(PACKS))) == len(packs)
    assert in_parquet(backend, tmp_path, "SELECT monitor, count(*) FROM {} GROUP BY 1") == [(kept.id, 2)]
    assert not list(backend.blobs.list(f"{RESULTS}workspace=other/"))
    for monitor in (gone, theirs):
        for grain in ("hourly", "daily"):
            assert not list(backend.table.query(f"{grain}#{monitor.workspace}/{monitor.id}"))
    assert read_tail(backend, 0) == []
    assert monitor_stats(backend, kept, "7d")["checks"] == 3


def notices(backend):
    return [
        (event.workspace, event.type, event.data.count)
        for event in sorted(
            outbox.all_waiting(backend, 100), key=lambda event: (event.at_ms, event.workspace)
        )
        if event.type.startswith("monitors.")
    ]


@on_sqlite
def test_silence_raises_one_notice_per_workspace_and_one_when_it_ends(backend, clock, monkeypatch):
    monkeypatch.setattr(shards, "CAPACITY", 20)
    silent = make_monitors(backend, *(f"m{n:02}" for n in range(25)))
    assert len({monitor.shard for monitor in silent}) == 2
    fine, paused = make_monitors(backend, "fine", "paused")
    make_monitors(backend, "hourly", interval="1h")
    make_monitors(backend, "job", type="heartbeat", period="1m")
    make_monitors(backend, "theirs", workspace="other")
    change(backend, paused, paused_by="user")

    def five_minutes(*results):
        hand_in(backend, [result(fine, clock.ms), *results])
        compacted(backend)
        clock.advance(300)

    five_minutes(*(result(monitor, clock.ms) for monitor in silent))
    five_minutes()
    assert notices(backend) == []
    for _ in range(3):
        five_minutes(result(silent[0], clock.ms, status="unknown"))
    raised = [("default", "monitors.unobserved", 25), ("other", "monitors.unobserved", 1)]
    assert notices(backend) == raised
    data = msgspec.to_builtins(outbox.waiting(backend, "default-coverage")[0].value.data)
    assert data["summary"].startswith("25 monitors are not being observed: m")
    assert len(data["monitors"]) == 20
    change(backend, silent[0], paused_by="user")
    for _ in range(2):
        five_minutes(*(result(monitor, clock.ms, status="down") for monitor in silent[1:]))
    assert notices(backend) == [*raised, ("default", "monitors.observed", 24)]
    assert [each.value.data.remaining for each in outbox.waiting(backend, "default-coverage")] == [25, 0]
    for _, monitor, _ in MONITORS.scan(backend, "other"):
        change(backend, monitor, paused_by="user")
    five_minutes(*(result(monitor, clock.ms) for monitor in silent[1:]))
    assert notices(backend)[-1] == ("other", "monitors.observed", 0)


@on_sqlite
def test_a_failing_or_held_shard_shows_as_lag_and_holds_up_no_other(backend, clock, monkeypatch):
    monkeypatch.setattr(shards, "CAPACITY", 1)
    monitors = make_monitors(backend, "a", "b")
    assert compaction_lag_ms(backend) is None
    compacted(backend)
    clock.advance(300)
    hand_in(backend, [result(monitor, clock.ms) for monitor in monitors])

    def around(name, call, *arguments):
        if name == "blobs.put" and arguments[0].startswith(f"{PACKS}0/"):
            raise BackendError("throttled")
        return call()

    assert len(compact(Tapped(backend, around).backend).errors) == 1
    with leased(backend, 0):
        compacted(backend)
    assert [len(read_tail(backend, shard)) for shard in (0, 1)] == [1, 0]
    assert compaction_lag_ms(backend) == 300_000
    compacted(backend)
    assert compaction_lag_ms(backend) == 0


@on_sqlite
def test_a_compaction_writes_no_more_for_many_monitors_than_for_one(backend, clock):
    def calls_with(monitors):
        for _ in range(3):
            clock.advance(60)
            hand_in(backend, [result(monitor, clock.ms) for monitor in monitors])
            tapped = Tapped(backend)
            compacted(tapped.backend)
        return tapped.calls

    few = make_monitors(backend, "first")
    assert calls_with(few) == calls_with(few + make_monitors(backend, *(f"m{n}" for n in range(40))))


@on_sqlite
def test_a_late_result_rewrites_only_its_own_monitors_rollups(backend, clock):
    monitors = make_monitors(backend, "a", "b", "c")
    a_check_every(backend, clock, monitors, days=1, times=1)
    hand_in(
        backend, [result(monitors[1], clock.ms - DAY_MS + MINUTE_MS), result(monitors[2], clock.ms - DAY_MS)]
    )
    written = []

    def around(name, call, *arguments):
        written.extend(write.key.partition for write in (arguments[0] if name == "table.write_many" else ()))
        return call()

    compacted(Tapped(backend, around).backend)
    assert written == [f"{grain}#default/{monitors[1].id}" for grain in ("hourly", "daily")]
