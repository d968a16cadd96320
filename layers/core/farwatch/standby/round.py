"""One minute of the standby: copy while the home region is alive, and run the pipeline while it is not."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf

from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError, Conflict
from farwatch.backends.parallel import side_by_side
from farwatch.events import outbox
from farwatch.fields.times import HOUR_MS, MINUTE_MS
from farwatch.incidents.apply import review
from farwatch.monitors.record import MONITORS, MonitorRef
from farwatch.self_monitoring.canary import is_within, last_canary_ms
from farwatch.self_monitoring.relief import (
    ADDRESS,
    DRILL,
    RELIEF,
    RELIEF_MS,
    SIGNS,
    TAKE_OVER_AFTER_MS,
    Relief,
    sign_of_life,
)
from farwatch.standby import pages
from farwatch.standby.copying import Copier
from farwatch.standby.duty import DUTY, TIMEOUT_S, Duty
from farwatch.standby.hand_back import forward_payloads, hand_back, move_results, remove_old_manifests
from farwatch.standby.take_over import take_over
from farwatch.status_pages.store import SLUGS
from farwatch.store.changes import LAST_COPY
from farwatch.store.lease import Lease
from farwatch.workspaces.record import workspace_ids

log = logging.getLogger(__name__)

STEADY_MS = 5 * MINUTE_MS
"""How long the home region must stay alive before it gets its work back."""
RELAPSE_STEADY_MS = 20 * MINUTE_MS
"""The same, if it failed again within an hour of the last hand-back."""

_ROUND_S = 57
_HAND_BACK_S = 20
_BETWEEN_MERGES_S = 30
"""While a hand-back takes several rounds, the pipeline runs for this long in each, so that alerts go on."""
_UNPROVED_MS = 4 * MINUTE_MS
"""Without a canary of its own for this long, the standby no longer holds the home region back."""
_LEASE = Lease(DUTY, TIMEOUT_S * 1000)

Pipeline = Callable[[Duty, Callable[[], bool]], None]
"""Runs a tick, and then feeds the queues to their handlers for as long as the function says."""


def stand_by(standby: Backend, home: Backend, pipeline: Pipeline) -> Duty | None:
    """None if another round held the lease throughout."""
    ends_s = time.monotonic() + _ROUND_S
    while not (hold := _LEASE.acquire(standby, new=Duty())):
        if time.monotonic() >= ends_s:
            return None
        time.sleep(1)
    this = _Round(standby, home, hold.stored.value, ends_s)
    try:
        this.run(pipeline)
    finally:
        this.save(until_ms=0)
    return this.duty


def is_quiet(duty: Duty, now_ms: int) -> bool:
    return not is_within(duty.life_ms, TAKE_OVER_AFTER_MS, now_ms)


@contextmanager
def _trying(what: str) -> Iterator[None]:
    try:
        yield
    except (BackendError, Conflict) as error:
        log.warning("%s failed, and is tried again in a minute: %s", what, error)


class _Round:
    def __init__(self, standby: Backend, home: Backend, duty: Duty, ends_s: float) -> None:
        self.standby, self.home, self.duty, self.ends_s = standby, home, duty, ends_s
        self.now_ms = standby.clock.now_ms
        self.copier = Copier(standby, home, duty, self.has_time)
        self.reached = self.caught_up = self.returning = False
        self.relief, self.drill_ms = Relief(), 0

    def has_time(self) -> bool:
        return time.monotonic() < self.ends_s

    def save(self, **changes: int) -> None:
        """Unconditionally, because the lease outlasts the function."""
        self.standby.table.write(DUTY.put(replace(self.duty, **changes)))

    def run(self, pipeline: Pipeline) -> None:
        duty = self.duty
        if duty.phase == "idle":
            self._watch()
        if duty.phase == "starting":
            take_over(self.standby, duty)
            duty.phase = "active"
            self.save()
        if duty.phase == "active":
            keep_s = time.monotonic() + _BETWEEN_MERGES_S if duty.merged else -inf

            def goes_on() -> bool:
                return self.has_time() and (not self.returning or time.monotonic() < keep_s)

            # A call to a region that is down takes many seconds to fail, so no alert waits for one.
            side_by_side(lambda: pipeline(duty, goes_on), self._attend)
        if self.returning:
            with _trying("handing back"):
                self._hand_back()

    def _watch(self) -> None:
        duty = self.duty
        self._look()
        wait_s = (duty.life_ms + TAKE_OVER_AFTER_MS - self.now_ms()) / 1000 + 0.1
        if 0 < wait_s < self.ends_s - time.monotonic():
            time.sleep(wait_s)
            self._look()
        quiet = is_quiet(duty, self.now_ms())
        asked = self.drill_ms > duty.drill_ms
        if (quiet or asked) and duty.life_ms and not duty.comparing:
            self._begin(drilling=not quiet)
        elif self.reached:
            with _trying("copying"):
                if self.relief.until_ms:
                    self.home.table.write(RELIEF.put(Relief(awaited=self.relief.awaited)))
                self._copy()
                self.copier.compare_tables()
            self._keep_house()

    def _begin(self, *, drilling: bool) -> None:
        duty = self.duty
        duty.since_ms, duty.drilling, duty.drill_ms = (
            self.now_ms(),
            drilling,
            max(duty.drill_ms, self.drill_ms),
        )
        duty.steady_ms, duty.proved_ms, duty.merged = 0, 0, None
        if self.reached:
            with _trying("the last copy"):
                self._relieve()
                self._copy()
        duty.phase = "starting"
        self.save()
        log.warning("the standby takes over%s", ", for a drill" * drilling)

    def _look(self) -> None:
        duty, self.reached = self.duty, False
        with _trying("reading the home region"):
            found = self.home.table.get_many([*SIGNS, DRILL.key(), ADDRESS.key()])
            relief, drill, address = RELIEF.among(found), DRILL.among(found), ADDRESS.among(found)
            self.relief, self.drill_ms = relief.value if relief else Relief(), drill.value if drill else 0
            duty.life_ms, self.reached = sign_of_life(found), True
            duty.public_url = address.value if address else duty.public_url

    def _copy(self) -> None:
        self.caught_up = self.copier.follow_changes()
        self.copier.copy_keys()
        if self.caught_up and not self.duty.comparing:
            for side in (self.home, self.standby) if self.duty.phase == "active" else (self.home,):
                side.table.write(LAST_COPY.put(self.duty.copied_ms))

    def _keep_house(self) -> None:
        duty, hourly = self.duty, not is_within(self.duty.upkeep_ms, HOUR_MS, self.now_ms())
        lately = is_within(duty.returned_ms, STEADY_MS, self.now_ms())  # Its work may still be running.
        with _trying("forwarding results"):
            forward_payloads(self.standby, self.home, self.has_time, look=hourly or lately)
        if hourly and not (duty.comparing or lately):
            with _trying("the hourly upkeep"):
                duty.keys_due = True
                self.copier.refresh(pages.page_keys(self.standby))
                for side in (self.standby, self.home):
                    pages.explain(side)
                pages.copy_history(self.standby, self.home)
                remove_old_manifests(self.standby)
                duty.upkeep_ms = self.now_ms()

    def _attend(self) -> None:
        """To the home region, while the pipeline runs."""
        duty = self.duty
        self._look()
        if is_quiet(duty, self.now_ms()):
            duty.steady_ms, duty.drilling = 0, False
        elif self.reached:
            duty.steady_ms = duty.steady_ms or self.now_ms()
        else:
            duty.steady_ms = 0
        if not duty.steady_ms:  # The home region may run by itself, and change what was merged.
            duty.merged = None
        if self.reached:
            with _trying("following the home region"):
                self._relieve()
                self._copy()
                self._follow_edits()
        while duty.drilling and duty.steady_ms and not self._may_return() and self.has_time():
            if (last_canary_ms(self.standby) or 0) >= duty.since_ms:
                duty.proved_ms = self.now_ms()
            else:
                time.sleep(1)
        if self.caught_up and self._may_return():
            with _trying("handing back results"):
                self.returning = move_results(self.standby, self.home, self.has_time)
        if not self.returning:
            with _trying("writing status pages to the home bucket"):
                pages.mirror(self.standby, self.home, duty.since_ms, caught_up=self.caught_up)

    def _relieve(self) -> None:
        works_ms = max(last_canary_ms(self.standby) or 0, self.duty.since_ms)
        if is_within(works_ms, _UNPROVED_MS, self.now_ms()):
            relief = Relief(self.now_ms() + RELIEF_MS, self.duty.since_ms, self.relief.awaited)
            self.home.table.write(RELIEF.put(relief))

    def _follow_edits(self) -> None:
        if written := self.copier.written:
            edited = filter(None, map(MONITORS.parts_of, written))
            review(self.standby, [MonitorRef(*parts.values()) for parts in edited])
            outbox.republish_pages(self.standby, workspace_ids(self.standby))
            if any(map(SLUGS.parts_of, written)):  # A page may have been deleted, and its files must go.
                pages.publish_afresh(self.standby, self.standby)

    def _may_return(self) -> bool:
        duty, now_ms = self.duty, self.now_ms()
        if not duty.steady_ms:
            return False
        if duty.drilling:
            return bool(duty.proved_ms) or now_ms - duty.since_ms > _UNPROVED_MS
        relapsed = duty.since_ms - duty.recovered_ms < HOUR_MS
        return now_ms - duty.steady_ms >= (RELAPSE_STEADY_MS if relapsed else STEADY_MS)

    def _hand_back(self) -> None:
        duty, self.ends_s = self.duty, max(self.ends_s, time.monotonic() + _HAND_BACK_S)
        if hand_back(self.standby, self.home, duty, self.has_time):
            duty.phase, duty.returned_ms, duty.merged = "idle", self.now_ms(), None
            duty.recovered_ms = duty.recovered_ms if duty.drilling else duty.returned_ms
            self.save()
            log.warning("the standby has handed back")
            self.home.table.write(RELIEF.put(Relief()))
            self._copy()
