"""A whole deployment on the fake clock: the real handlers, fed with the events that AWS would send."""

import heapq
import itertools
import math
import time

import yaml

from farwatch.backends.queues import QUEUES
from farwatch.config.load import load_config
from farwatch.config.sync import sync
from farwatch.incidents.store import INCIDENTS
from farwatch.monitors.record import MONITORS
from farwatch_cli.local.invoke import feed, invoke, scheduled_event

WORKSPACE = "default"
MINUTE_MS = 60_000


class Deployment:
    """Time jumps from one message or tick to the next, so minutes pass in milliseconds."""

    def __init__(self, backend, folder):
        self.backend, self.clock, self.folder = backend, backend.clock, folder
        self.region = None
        """Where the probe that is running now is. A target can look, to treat locations differently."""
        self.dead_regions = set()
        """Their probes take work and never complete it."""
        self.held = set()
        """Queues that nothing reads."""
        self.meddle = lambda queue, messages: [messages]
        """Turns received messages into the batches that the handler gets."""
        self.errors = []
        """Exceptions that escaped handlers. A test that expects some clears the list."""
        self.tick_at_s, self.tick_delay_s = 45, 17.6
        """The second of the minute at which a tick is scheduled, and how much later it runs."""
        self._due, self._order = [], itertools.count()
        self._next_tick_ms = self._end_ms = self.clock.now_ms()
        self._watch_queues()

    def apply(self, monitors, channels=(), **sections):
        path = self.folder / "farwatch.yaml"
        path.write_text(yaml.safe_dump({"channels": list(channels), "monitors": monitors, **sections}))
        return sync(self.backend, WORKSPACE, load_config([str(path)], {}))

    def monitor(self, name):
        return next(
            found.value for found in MONITORS.scan(self.backend, WORKSPACE) if found.value.name == name
        )

    def incidents(self):
        return [record.incident for record in INCIDENTS.values(self.backend, WORKSPACE, descending=True)]

    def run(self, seconds):
        self._end_ms = self.clock.now_ms() + round(seconds * 1000)
        while (at_ms := min(self._due[0][0] if self._due else math.inf, self._next_tick_ms)) <= self._end_ms:
            self.clock.ms = max(self.clock.ms, at_ms)
            if at_ms == self._next_tick_ms:
                self._next_tick_ms = self._tick_after(self.clock.ms)
                self.tick()
            else:
                self._pump(*heapq.heappop(self._due)[2:])
        self.clock.ms = max(self.clock.ms, self._end_ms)

    def restart_at(self, at_ms):
        """As if everything had been switched off until then."""
        self.clock.ms = self._next_tick_ms = at_ms

    def step_clock(self, seconds):
        """The clock is set, and no time passes. As under `serve`, a tick follows at once."""
        self.restart_at(self.clock.ms + round(seconds * 1000))
        self._end_ms += round(seconds * 1000)
        self._due += [
            (at_ms + round(seconds * 1000), next(self._order), *rest) for at_ms, _, *rest in self._due
        ]
        heapq.heapify(self._due)

    def _tick_after(self, now_ms):
        """At least half a minute on, because the first tick comes at once."""
        phase_ms, from_ms = round((self.tick_at_s + self.tick_delay_s) * 1000), now_ms + MINUTE_MS // 2
        return from_ms + (phase_ms - from_ms) % MINUTE_MS

    def tick(self):
        scheduled_ms = self.clock.now_ms() - round(self.tick_delay_s * 1000)
        for function in ("dispatch", "sweep"):
            try:
                invoke(function, scheduled_event(scheduled_ms))
            except Exception as error:
                self.errors.append(error)

    def compact(self):
        """Ticks leave this out, so that the tail holds every result until a test asks."""
        invoke("compact", scheduled_event(self.clock.now_ms()))

    def release(self):
        self.held.clear()
        for queue in QUEUES:
            for region in self.backend.regions if queue.regional else [None]:
                self._expect(queue, region, 0)

    def _pump(self, queue, region):
        while queue not in self.held and (messages := self.backend.queues.receive(queue, region)):
            if region in self.dead_regions:
                self.backend.queues.delete(queue, [message.receipt for message in messages], region)
                continue
            self.region, began = region, time.monotonic()
            try:
                for batch in self.meddle(queue, messages):
                    feed(self.backend, queue, batch, region)
            except Exception as error:
                self.errors.append(error)
                self._expect(queue, region, queue.visibility_s)
            if queue.regional:  # Checks take real time, and the next one must not seem to start before this.
                self.clock.advance(min(time.monotonic() - began, 0.25) + 0.001)

    def _expect(self, queue, region, delay_s):
        heapq.heappush(self._due, (self.clock.now_ms() + delay_s * 1000, next(self._order), queue, region))

    def _watch_queues(self):
        queues = self.backend.queues
        send, retry_after = queues.send, queues.retry_after

        def watched_send(queue, messages, region=None):
            send(queue, messages, region)
            for delay_s in {message.delay_s for message in messages}:
                self._expect(queue, region, delay_s)

        def watched_retry_after(queue, receipt, delay_s, region=None):
            retry_after(queue, receipt, delay_s, region)
            self._expect(queue, region, delay_s)

        queues.send, queues.retry_after = watched_send, watched_retry_after
