"""Duplicates, reordering, poison and crashes."""

import msgspec
import pytest

from farwatch.backends.errors import BackendError
from farwatch.backends.queues import ALERTS, ANSWERS, RECHECKS, RESULTS, WORK, Message
from farwatch.backends.table import Put
from farwatch.incidents.store import STATES
from farwatch.intake.accept import PAYLOADS, accept, payload_key, point_at
from farwatch.intake.parked import park, parked
from farwatch.locations.health import load_health
from farwatch.results.batch import Batch, Result
from farwatch.results.outcome import Outcome
from farwatch.results.work import Work
from farwatch.self_monitoring.pipeline_status import pipeline_status
from farwatch.self_monitoring.redrive import redrive
from tests.support.backends import REGIONS
from tests.support.history import read_tail

FRANKFURT, VIRGINIA, _ = REGIONS


def result(monitor="0123456789abcdef", slot_ms=1, status="up"):
    return Result(monitor, "default", 0, 1, slot_ms, Outcome(status, slot_ms))


def batch(*results):
    return Batch(1, FRANKFURT, FRANKFURT, list(results))


def recorded(deployment):
    return sorted(found.slot_ms for _, found in read_tail(deployment.backend, 0))


def test_duplicated_and_reordered_deliveries_change_nothing(deployment, shop):
    earlier = {}

    def twice_with_an_old_one(queue, messages):
        old = earlier.setdefault((queue, deployment.region), [])
        batches = [messages[::-1], *old[-1:], messages]
        old.append(messages)
        return batches

    deployment.meddle = twice_with_an_old_one
    deployment.run(1)
    shop.watch()
    shop.fail()
    deployment.tick()
    deployment.run(90)
    shop.recover()
    deployment.tick()
    deployment.run(100)
    assert shop.heard == ["monitor.down", "monitor.recovered"]
    assert len(deployment.incidents()) == 1
    assert len(read_tail(deployment.backend, 0)) == 4 * len(REGIONS)


def test_results_are_counted_once_however_they_are_split(deployment):
    first, second, third = (result(slot_ms=slot) for slot in (1, 2, 3))
    for results in ([first, second, third], [first, second, third], [third], [second, first]):
        accept(deployment.backend, batch(*results))
    deployment.run(1)
    assert recorded(deployment) == [1, 2, 3]


def test_poison_is_parked_while_its_node_moves_on(deployment):
    backend = deployment.backend
    mixed = msgspec.msgpack.encode(batch(result(slot_ms=1), ["not", "a", "result"], result(slot_ms=2)))
    for encoded in (b"\xc1 not a batch", mixed):
        backend.blobs.put(payload_key(FRANKFURT, encoded), encoded)
        point_at(backend, payload_key(FRANKFURT, encoded), attempt=0)
    backend.queues.send(RESULTS, [Message("not a pointer", group=FRANKFURT, dedupe_id="x")])
    accept(backend, batch(result(slot_ms=3)))
    deployment.run(1)
    assert recorded(deployment) == [1, 2, 3]
    assert pipeline_status(backend)["problems"] == ["2 payloads are parked"]
    assert redrive(backend)["parked_payloads"] == 2
    deployment.run(1)
    assert len(list(parked(backend))) == 2
    assert recorded(deployment) == [1, 2, 3]


def test_a_parked_result_takes_effect_when_it_is_replayed(deployment, shop):
    backend = deployment.backend
    shop.watch(interval="24h", locations=[FRANKFURT])
    key = STATES.key(*deployment.monitor("shop").ref)
    backend.table.write(Put(key, b"damaged"))
    shop.fail()
    deployment.run(30)
    assert (shop.heard, pipeline_status(backend)["parked"]) == ([], 1)
    backend.table.write(Put(key, b'{"revision": 1}'))
    redrive(backend)
    deployment.run(30)
    assert (shop.heard, pipeline_status(backend)["parked"]) == (["monitor.down"], 0)


def test_backend_errors_are_retried_in_order_and_park_nothing(deployment, monkeypatch):
    tail, written = deployment.backend.tail, []
    write_many, failures = tail.write_many, iter([False, *[True] * 8])

    def flaky(writes):
        if next(failures, False):
            raise BackendError("throttled")
        written.append(int(writes[0].key.sort.partition("#")[0]))
        write_many(writes)

    monkeypatch.setattr(tail, "write_many", flaky)
    for minute in (1, 2, 3):
        accept(deployment.backend, batch(result(slot_ms=minute * 60_000)))
    deployment.run(400)
    assert written == [1, 2, 3]
    assert pipeline_status(deployment.backend)["status"] == "ok"


@pytest.mark.parametrize("queue", [RESULTS, ANSWERS, RECHECKS, ALERTS], ids=lambda queue: queue.name)
def test_the_sweeper_makes_up_for_lost_messages(deployment, shop, queue):
    shop.watch(interval="24h")
    shop.fail()
    send = deployment.backend.queues.send
    deployment.backend.queues.send = lambda to, *rest: None if to == queue else send(to, *rest)
    deployment.run(20)
    assert shop.heard == []
    deployment.backend.queues.send = send
    deployment.run(250)
    assert shop.heard == ["monitor.down"]
    assert list(deployment.backend.blobs.list(PAYLOADS)) == []


@pytest.mark.parametrize("way", ["swept", "redriven"])
def test_an_old_payload_is_recorded_and_does_not_bring_its_dead_location_back(deployment, shop, way):
    backend, encoded = deployment.backend, msgspec.msgpack.encode(batch(result(slot_ms=1)))
    shop.watch()
    deployment.run(70)
    deployment.dead_regions = {FRANKFURT}
    if way == "swept":
        backend.blobs.put(payload_key(FRANKFURT, encoded), encoded)
        deployment.run(200)
    else:
        park(backend, FRANKFURT, encoded, ValueError("a fault that has since been fixed"))
        deployment.run(200)
        redrive(backend)
    deployment.run(60)
    assert recorded(deployment)[0] == 1
    assert load_health(backend, [FRANKFURT])[FRANKFURT].is_stale(backend.clock.now_ms())


def test_an_old_payload_does_not_make_its_working_location_look_idle(deployment, shop):
    backend, encoded = deployment.backend, msgspec.msgpack.encode(batch(result(slot_ms=1)))
    park(backend, FRANKFURT, encoded, ValueError("a fault that has since been fixed"))
    shop.watch()
    deployment.run(200)
    before_ms = load_health(backend, [FRANKFURT])[FRANKFURT].completed_ms
    redrive(backend)
    deployment.run(0.1)
    assert recorded(deployment)[0] == 1
    assert load_health(backend, [FRANKFURT])[FRANKFURT].completed_ms == before_ms


def test_a_probe_refuses_work_meant_for_another_region(deployment, shop):
    deployment.held = {WORK}
    shop.watch(locations=[VIRGINIA])
    [message] = deployment.backend.queues.receive(WORK, VIRGINIA)
    assert msgspec.json.decode(message.body, type=Work).location == VIRGINIA
    deployment.backend.queues.send(WORK, [Message(message.body)], FRANKFURT)
    deployment.release()
    deployment.run(10)
    assert FRANKFURT not in {region for region, _ in shop.checks}
    assert deployment.backend.queues.depth(WORK, FRANKFURT).dead == 1


def test_nothing_is_written_per_healthy_check_or_repeated_failure(deployment, shop, site, monkeypatch):
    site.routes["/down"] = b"HTTP/1.1 500 No\r\n\r\n"
    monitors = [{"name": f"m{n}", "url": site.url("/down" if n < 5 else "/up")} for n in range(20)]
    deployment.apply(monitors)
    deployment.run(130)
    table, partitions = deployment.backend.table, []
    write = table.write
    monkeypatch.setattr(
        table, "write", lambda *ws: (partitions.extend(w.key.partition for w in ws), write(*ws))
    )
    deployment.run(60)
    assert len(deployment.incidents()) == 5
    assert partitions.count("nodes") == partitions.count("recorded") == len(REGIONS)
    assert set(partitions) == {"nodes", "recorded", "pipeline", "dispatched", "shards"}
