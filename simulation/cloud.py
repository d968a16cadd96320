"""What AWS does round the handlers: schedules, event source mappings, timeouts and cold starts."""

import itertools
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, cast

import msgspec

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError, Conflict
from farwatch.backends.queues import ANSWERS, RECHECKS, RESULTS, Message, Queue, Received
from farwatch.fields.network import NetworkSettings
from farwatch.fields.times import MINUTE_MS
from farwatch.intake.accept import node_of, payload_key, point_at
from farwatch.results.batch import Batch, Pointer
from farwatch_cli.local.gateway import http_event
from farwatch_cli.local.invoke import invoke, scheduled_event
from farwatch_functions.catalogue import function_for
from farwatch_functions.feeding import sqs_event
from farwatch_functions.runtime import Runtime
from simulation.account import Account, clock_of
from simulation.faults import faulty_backend
from simulation.scheduler import Crash, Event, Process
from simulation.witness import Witness
from simulation.world import ScriptedEngine

POISON = b"\xc1 not a batch"
MAX_SKEW_MS = 2000
"""Of any function's clock, all the time. An episode takes a region's much further."""
_PAGE_SKEW_MS = 1000
"""If two functions' clocks differ by over two seconds, a page may wait for its next refresh."""
_MOST_JITTER_MS = 20_000


class Cloud:
    scheduled: tuple[str, ...] = ("dispatch", "sweep", "compact")

    def __init__(self, account: Account, real: Backend) -> None:
        self._account, self._scheduler, self._real = account, account.scheduler, real
        self.witness = Witness(account)
        self._warm: dict[tuple[str, str | None], tuple[Runtime, int]] = {}
        self._polls: set[tuple[str, str | None, int]] = set()
        self._numbers = itertools.count(1)
        self._draining = 0
        self._most_skew_ms = _PAGE_SKEW_MS if "status page" in account.scenario.features else MAX_SKEW_MS
        self.ticking = True

    def start(self, function: str, call: Callable[[Backend], object], region: str | None = None) -> Process:
        """Run `call` as an invocation of `function`."""
        account, place = self._account, (function, region)
        if place not in self._warm:
            runtime = self._runtime(function)
            self._warm[place] = runtime, account.random.randint(-self._most_skew_ms, self._most_skew_ms)
        runtime, skew_ms = self._warm[place]
        if skewed := account.scenario.during("skewed", region, self._scheduler.now_ms):
            skew_ms += skewed.skew_ms
        name = f"{function}#{next(self._numbers)} {region or ''}"
        ends_ms = self._scheduler.now_ms + self._timeout_s(function) * 1000
        process = Process(name, function, region, runtime, skew_ms, ends_ms)

        def run() -> None:
            try:
                call(runtime.backend)
            except (BackendError, Conflict) as error:
                account.note(f"fails: {error}")
                account.broken_ticks += function == "dispatch"
            except Crash:
                self._warm.pop(place, None)
                account.broken_ticks += function == "dispatch"
                account.hinder(account.scenario.locations if process.asking else process.carries)
            except Exception as error:
                account.blame(error)

        self._scheduler.spawn(run, 0, process)
        return process

    def _runtime(self, function: str) -> Runtime:
        backend = faulty_backend(self._account, self._real, self.witness, self._expect)
        return Runtime(backend, NetworkSettings(), _engine=cast(Any, ScriptedEngine(self._account)))

    def _timeout_s(self, function: str) -> int:
        return function_for(function).timeout_s

    def request(
        self,
        method: str,
        target: str,
        headers: dict[str, str],
        body: bytes = b"",
        carries: Iterable[str] = (),
    ) -> dict[str, Any] | None:
        """Call the API from outside, and wait. None if no answer comes."""
        replies, ended = [], Event(self._scheduler)

        def answer(_: Backend) -> None:
            try:
                replies.append(invoke("api", http_event(method, target, headers, body, "192.0.2.1")))
            finally:
                ended.set()

        self.start("api", answer).carries = set(carries)
        ended.wait(function_for("api").timeout_s)
        return replies[0] if replies else None

    def keep_time(self, reader: Callable[[Backend], None]) -> None:
        """`reader` races each compaction."""
        for function in self.scheduled:
            self._scheduler.spawn(partial(self._keep_schedule, function, reader))

    def _keep_schedule(self, function: str, reader: Callable[[Backend], None]) -> None:
        """A tick is dated at any second of its minute, and arrives at least once, up to 80 s later."""
        account, scheduler, random = self._account, self._scheduler, self._account.random
        second_ms, usual_ms = random.randrange(60) * 1000, random.randrange(random.choice((3000, MINUTE_MS)))
        jitter_ms = random.choice((100, _MOST_JITTER_MS))
        if function == "dispatch":
            account.tick_delay_ms = usual_ms + jitter_ms
        account.note(f"{function} ticks at :{second_ms // 1000:02}, {usual_ms} + up to {jitter_ms} ms late")
        # The schedule was running before the first monitor was saved.
        ago_ms = (scheduler.wall_ms() - second_ms) % MINUTE_MS + MINUTE_MS
        while self.ticking:
            scheduled_ms = scheduler.wall_ms() - ago_ms
            if scheduled_ms // MINUTE_MS % (function_for(function).every_minutes or 1) == 0:
                for _ in range(1 + account.strikes("tick")):
                    late_ms = random.randrange(150_000) if account.strikes("tick") else 0
                    if (delay_ms := usual_ms + random.randrange(jitter_ms) + late_ms - ago_ms) < 0:
                        continue
                    scheduler.spawn(partial(self.tick, function, scheduled_ms), delay_ms)
                    if function == "compact":
                        scheduler.spawn(partial(self.start, "api", reader), delay_ms + random.randrange(400))
            scheduler.sleep(max(MINUTE_MS - ago_ms, 0))
            ago_ms = max(ago_ms - MINUTE_MS, 0)

    def tick(self, function: str, scheduled_ms: int) -> None:
        if function == "dispatch":
            self._account.note(f"dispatch gets the tick of {clock_of(scheduled_ms)}")
        if function == "sweep":
            self._account.sweeps_ms.append(self._scheduler.now_ms)
        self.start(function, lambda _: invoke(function, scheduled_event(scheduled_ms)))

    def accept(self, backend: Backend, batch: Batch) -> None:
        """Stands between a probe and intake, to repeat its batches and to put poison ahead of them."""
        account = self._account
        if account.strikes("poison"):
            account.note(f"FAULT: poison from {batch.node}")
            backend.blobs.put(key := payload_key(batch.node, POISON), POISON)
            point_at(backend, key, attempt=self._scheduler.now_ms)
            backend.queues.send(
                RESULTS, [Message("{", group=batch.node, dedupe_id=f"{self._scheduler.now_ms}")]
            )
        self.witness.accept(backend, batch)
        if batch.results and account.strikes("resplit"):
            repeat = partial(self.start, "probe", partial(self._resplit, batch), batch.location)
            self._scheduler.spawn(repeat, account.random.randrange(200_000))

    def _resplit(self, batch: Batch, backend: Backend) -> None:
        results = self._account.random.sample(batch.results, len(batch.results))
        self._account.note(f"FAULT: repeats its batch of {clock_of(results[0].slot_ms)}, in halves")
        for half in filter(None, (results[::2], results[1::2])):
            self.witness.accept(backend, Batch(1, batch.node, batch.location, half))

    def _expect(self, queue: Queue, region: str | None, delay_s: float) -> None:
        delay_ms = round(delay_s * 1000)
        if (poll := (queue.name, region, self._scheduler.now_ms + delay_ms)) not in self._polls:
            self._polls.add(poll)
            self._scheduler.spawn(
                partial(self._poll, queue, region), delay_ms + self._account.random.randint(1, 40)
            )

    def _poll(self, queue: Queue, region: str | None) -> None:
        account, now_ms = self._account, self._scheduler.now_ms
        during = account.scenario.during
        if held := during("backlog", queue.name, now_ms) or during("halt", "everything", now_ms):
            if queue in (RECHECKS, ANSWERS):
                account.hinder([region] if region else account.scenario.locations, held.end_ms - now_ms)
            self._expect(queue, region, (held.end_ms - now_ms) / 1000)
            return
        while messages := self._real.queues.receive(queue, region):
            if region and during("dead", region, now_ms):
                self._expect(queue, region, queue.visibility_s)
            else:
                self._feed(queue, messages, region)
                if not queue.fifo and account.strikes("duplicate"):
                    self._feed(queue, messages, region)
            if not queue.fifo and len(messages) < queue.batch_size:
                return

    def _feed(self, queue: Queue, messages: list[Received], region: str | None) -> None:
        account, draining = self._account, queue.function == "drain"

        def consume(_: Backend) -> None:
            done: list[str] = []
            account.counts["interleaved drains"] += draining and self._draining > 0
            self._draining += draining
            try:
                reply = invoke(queue.function, sqs_event(queue, messages, region), region)
                failed = {failure["itemIdentifier"] for failure in reply["batchItemFailures"]}
                if not account.strikes("duplicate"):
                    done = [message.receipt for message in messages if message.id not in failed]
                    self._real.queues.delete(queue, done, region)
            finally:
                self._draining -= draining
                if len(done) < len(messages):
                    self._expect(queue, region, (visible_ms - self._scheduler.now_ms) / 1000)
                if queue.fifo and done:
                    self._expect(queue, region, 0)

        visible_ms = self._scheduler.now_ms + queue.visibility_s * 1000
        process = self.start(queue.function, consume, region)
        if queue == RECHECKS and region:
            process.carries = {region}
        elif queue == ANSWERS:
            payloads = (msgspec.json.decode(message.body, type=Pointer).payload for message in messages)
            process.carries = {node_of(payload).partition(".")[0] for payload in payloads}
