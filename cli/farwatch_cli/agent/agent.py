"""A node's three loops: sync, check and upload. None ever waits for another."""

import logging
import threading
from collections.abc import Callable

from farwatch import __version__
from farwatch.checks.engine import Engine
from farwatch.fields.base import printable
from farwatch.locations.abilities import machine_abilities
from farwatch.locations.names import display_name
from farwatch.locations.protocol import NodeMessage, Sync, Vitals, turns_digest
from farwatch_cli.agent.clock import DeploymentClock
from farwatch_cli.agent.folder import CachedManifest, Folder, SavedTime
from farwatch_cli.agent.jobs import Jobs
from farwatch_cli.agent.link import TokenRefused, Unreachable, Uplink, decode_part
from farwatch_cli.agent.messages import HANDLERS
from farwatch_cli.agent.runner import Runner
from farwatch_cli.agent.schedule import Schedule
from farwatch_cli.agent.spool import Spool
from farwatch_cli.agent.uploader import Uploader

log = logging.getLogger(__name__)

_ANSWERS_BYTES = 32 * 1024 * 1024
_EAGER_MS = 15_000
"""After news, or a message, rechecks are likely: for this long the node syncs each second."""
_EAGER_EVERY_MS = 1000
_NOTABLE_SKEW_MS = 2000
_STOP_WAIT_S = 3


class Agent:
    def __init__(
        self, link: Uplink, engine: Engine, clock: DeploymentClock, folder: Folder, spool_bytes: int
    ) -> None:
        self.link = link
        self.clock = clock
        self._folder = folder
        self._schedule = Schedule()
        self.wake_sync, self.wake_runner, self.wake_uploader = (threading.Event() for _ in range(3))
        results, answers = (
            Spool(folder.path / "results", spool_bytes),
            Spool(folder.path / "answers", _ANSWERS_BYTES),
        )
        self.uploader = Uploader(link, clock, results, answers, self._be_eager)
        self.runner = Runner(engine, clock, self._schedule, self.uploader, self._on_results)
        self.jobs: Jobs = Jobs(link.post, engine)
        self._manifest = CachedManifest()
        self._saved = True
        self._stamp = ""
        self._part_stamps: dict[int, str] = {}
        self._handled: list[str] = []
        """The messages of the latest reply, which the next sync acknowledges."""
        self._synced_ms: int | None = None
        self._eager_until_ms = 0
        self._connected: bool | None = None
        self._skewed = False
        self._resume()

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set. Raises `TokenRefused`, or whatever else ended a loop."""
        errors: list[Exception] = []

        def loop(step: Callable[[], float], wake: threading.Event) -> None:
            try:
                while not stop.is_set():
                    wake.clear()
                    wake.wait(step())
            except Exception as error:
                errors.append(error)
                stop.set()

        steps = (self.sync_step, self.runner.step, self.uploader.step)
        wakes = (self.wake_sync, self.wake_runner, self.wake_uploader)
        threads = [
            threading.Thread(target=loop, args=pair, daemon=True) for pair in zip(steps, wakes, strict=True)
        ]
        for thread in threads:
            thread.start()
        stop.wait()
        for wake in wakes:
            wake.set()
        for thread in threads:
            thread.join(_STOP_WAIT_S)
        if errors:
            if isinstance(errors[0], TokenRefused):
                self._folder.remove("manifest")
            raise errors[0]
        self._save_place()

    def sync_step(self) -> float:
        """Sync, if it is time to. Returns how many seconds may pass before the next step."""
        now_ms = self.clock.uptime.now_ms()
        eager = self._connected and now_ms < self._eager_until_ms
        every_ms = _EAGER_EVERY_MS if eager else self.link.sync_every_s * 1000
        if self._synced_ms is not None and now_ms < self._synced_ms + every_ms:
            return (self._synced_ms + every_ms - now_ms) / 1000
        self._synced_ms = now_ms
        try:
            self._sync()
        except Unreachable as error:
            if self._connected is not False:
                count = len(self._schedule.monitors)
                log.warning("cannot sync, so checking %d monitors from the cached manifest: %s", count, error)
            self._connected = False
        self._saved = self._saved or self._folder.save("manifest", self._manifest)
        self._save_place()
        return 0

    def _sync(self) -> None:
        digest = turns_digest(self._manifest.turns)
        stamp, news = self.link.sync(self._vitals(), self._stamp, digest, self._handled)
        if self._connected is False:
            log.info("syncing again")
        self._connected = True
        self._note_skew()
        handled, self._handled = self._handled, [message.id for message in news.messages] if news else []
        if news:
            for message in news.messages:
                if message.id not in handled:
                    self._handle(message)
            self._follow(stamp, news)

    def _vitals(self) -> Vitals:
        spools = (self.uploader.results, self.uploader.answers)
        oldest_ms = self.uploader.results.oldest_ms
        return Vitals(
            __version__,
            tuple(sorted(machine_abilities())),
            pending=sum(spool.pending for spool in spools),
            lag_ms=max(0, self.clock.now_ms() - oldest_ms) if oldest_ms else 0,
            dropped=self.uploader.given_up + sum(spool.dropped for spool in spools),
            skew_ms=self.clock.skew_ms,
        )

    def _handle(self, message: NodeMessage) -> None:
        """One that cannot be handled is acknowledged all the same, so that it blocks no other."""
        self._be_eager()
        if not (handler := HANDLERS.get(message.kind)):
            log.warning("ignored a %r message: this agent is out of date", printable(message.kind, 40))
            return
        try:
            handler(self, message.body)
        except Exception:
            log.exception("a %r message could not be handled", message.kind)

    def _follow(self, stamp: str, news: Sync) -> None:
        """The stamp is taken last, so that a failure half-way is mended by the next sync."""
        before = self._manifest
        parts = {shard: packed for shard, packed in before.parts.items() if shard in news.stamps}
        self._manifest = CachedManifest(news.location, news.active, news.turns, parts)
        self._saved = self._saved and self._manifest == before
        self._schedule.location = news.location
        self._schedule.set_turns(news.turns, self.clock.now_ms())
        self._schedule.keep_only(parts)
        for shard, part_stamp in news.stamps.items():
            if shard not in parts or self._part_stamps.get(shard) != part_stamp:
                parts[shard], part = self.link.part(shard)
                self._schedule.set_part(shard, part)
                self._part_stamps[shard], self._saved = part.stamp, False
        if stamp != self._stamp:
            monitors = self._schedule.monitors
            self.runner.forget_all_but(monitors)
            duty = f"checking {len(monitors)} monitors" if news.active else "inactive, so checking nothing"
            log.info("%s: %s", display_name(news.location), duty)
        self._stamp = stamp

    def _resume(self) -> None:
        if place := self._folder.load("place", SavedTime):
            self.clock.resume(place.skew_ms, place.through_ms, place.steps_back_ms)
            self._schedule.through_ms = place.through_ms
        if manifest := self._folder.load("manifest", CachedManifest):
            try:
                parts = {shard: decode_part(packed) for shard, packed in manifest.parts.items()}
            except Unreachable as error:
                log.warning("the cached manifest is of no use: %s", error)
                return
            self._manifest, self._schedule.location = manifest, manifest.location
            self._schedule.set_turns(manifest.turns, self.clock.now_ms())
            for shard, part in parts.items():
                self._schedule.set_part(shard, part)
                self._part_stamps[shard] = part.stamp

    def _save_place(self) -> None:
        through_ms = self._schedule.through_ms or self.clock.now_ms()
        self._folder.save("place", SavedTime(through_ms, self.clock.skew_ms, self.clock.steps_back_ms))

    def _note_skew(self) -> None:
        skew_ms = self.clock.skew_ms
        if (skewed := abs(skew_ms) > _NOTABLE_SKEW_MS) and not self._skewed:
            log.warning(
                "this machine's clock is %.0f s %s: results carry the deployment's time, "
                "but certificates are judged by the machine's",
                abs(skew_ms) / 1000,
                "ahead" if skew_ms > 0 else "behind",
            )
        self._skewed = skewed

    def _on_results(self, news: bool) -> None:
        if news:
            self.uploader.hurry()
            self._be_eager()
        self.wake_uploader.set()

    def _be_eager(self) -> None:
        self._eager_until_ms = self.clock.uptime.now_ms() + _EAGER_MS
        self.wake_sync.set()
