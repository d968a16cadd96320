"""The state machine alone, as timelines."""

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from farwatch.incidents.machine import advance
from farwatch.incidents.state import IncidentRules, Observation, State, TimelineEntry


class World:
    def __init__(self, count, threshold=2):
        self.sees = {f"l{number}": "up" for number in range(count)}
        self.stale, self.silent, self.threshold = set(), set(), threshold
        self.dead, self.unheard = set(), set()
        self.state, self.now_ms, self.heard, self.asked, self.rechecks = State(1), 0, [], [], 0

    def step(self, *observations, enforce_deadline=False):
        live = tuple(name for name in self.sees if name not in self.stale | self.unheard)
        completed = dict.fromkeys(set(live) - self.dead, self.now_ms)
        rules = IncidentRules(
            "m", 1, 1, None, tuple(self.sees), live, completed, self.threshold, 5000, 10_000
        )
        step = advance(self.state, rules, observations, self.now_ms, enforce_deadline=enforce_deadline)
        changed, self.state = step.state != self.state, step.state
        self.heard += [transition.type.removeprefix("monitor.") for transition in step.transitions]
        self.asked += step.rechecks
        self.rechecks += len(step.rechecks)
        return changed

    def look(self, name, recheck=None):
        self.now_ms += 1
        return Observation(name, self.sees[name], self.now_ms), recheck

    def answer(self):
        for _ in range(500):
            if not self.asked:
                return
            recheck = self.asked.pop(0)
            if recheck.location not in self.silent | self.stale | self.dead:
                self.step(self.look(recheck.location, recheck.id))
        raise AssertionError("rechecks without end")

    def minutes(self, count=1):
        """Returns whether any scheduled result changed the state."""
        changed = False
        for _ in range(count):
            self.now_ms += 60_000
            self.step(enforce_deadline=True)
            for name in sorted(self.sees.keys() - self.stale - self.dead - self.unheard):
                changed |= self.step(self.look(name))
            self.answer()
        return changed

    def set(self, status, *numbers):
        self.sees.update(dict.fromkeys([f"l{number}" for number in numbers] or self.sees, status))


def test_two_of_fifteen_blocked_for_days_is_steadily_degraded():
    world = World(15)
    world.set("down", 3, 7)
    world.minutes(2)
    rechecks = world.rechecks
    assert not world.minutes(50)
    assert (world.heard, world.rechecks) == (["degraded"], rechecks)


def test_a_tie_neither_opens_nor_closes():
    world = World(2)
    world.set("down", 0)
    world.minutes(3)
    world.set("down")
    world.minutes(3)
    world.set("up", 0)
    world.minutes(3)
    assert world.heard == ["degraded", "down"]


def test_a_minority_becomes_a_majority_when_the_rest_go_stale_or_blind():
    world = World(3)
    world.set("down", 0)
    world.minutes(2)
    world.stale.add("l1")
    world.set("unknown", 2)
    world.minutes(3)
    assert world.heard == ["degraded", "down"]
    assert world.state.incident.observers == 1


def test_a_location_that_only_looks_stale_keeps_its_vote():
    """As every one does after an outage of ours, until its first batch is drained."""
    world = World(3)
    world.set("down", 0)
    world.unheard = {"l1", "l2"}
    world.minutes(5)
    assert world.heard == ["degraded"]


def test_a_majority_does_not_wait_for_a_stale_location():
    world = World(3)
    world.stale.add("l2")
    world.set("down")
    world.minutes()
    assert world.heard == ["down"]


def test_a_failure_that_ended_while_its_vote_waited_does_not_degrade():
    world = World(2)
    world.silent.add("l1")
    world.set("down", 0)
    world.minutes()
    world.set("up")
    world.step(world.look("l0"))
    world.step(world.look("l1", world.state.suspicion.recheck))
    assert (world.state.suspicion, world.state.status, world.heard) == (None, "up", [])


def test_the_threshold_counts_failures_in_a_row():
    world = World(1, threshold=4)
    world.set("down")
    world.minutes()
    assert (world.heard, world.rechecks) == (["down"], 3)


def test_unknown_never_ends_an_incident_or_a_degradation():
    for failing, heard in (((), ["down"]), ((0,), ["degraded"])):
        world = World(3)
        world.set("down", *failing)
        world.minutes()
        world.set("unknown")
        world.minutes(5)
        assert world.heard == heard


def test_scheduled_results_alone_never_open_an_incident():
    world = World(3, threshold=1)
    world.set("down")
    for name in [*world.sees] * 10:
        world.step(world.look(name))
    assert world.heard == []


def test_locations_whose_rechecks_are_lost_still_count_by_what_they_see():
    world = World(3)
    world.set("down", 0)
    world.silent = {"l1", "l2"}
    world.minutes(10)
    assert world.heard == ["degraded"]
    world.set("down")
    world.minutes(10)
    assert world.heard == ["degraded", "down"]


def test_dead_locations_are_waited_for_but_not_for_ever():
    world = World(3)
    world.set("down", 0)
    world.dead = {"l1", "l2"}
    world.minutes(3)
    assert world.heard == []
    world.minutes()
    assert world.heard == ["down"]


def test_a_flaky_location_does_not_hide_an_outage_seen_by_the_others():
    world = World(3)
    world.set("down")
    for name in world.sees:
        world.step(world.look(name))
    world.set("up", 0)
    world.answer()
    assert world.heard == ["down"]


STATUSES = st.sampled_from(["up", "degraded", "down", "unknown"])
MOVES = st.lists(
    st.tuples(st.sampled_from(["turn", "check", "answer", "replay", "wait"]), st.integers(0, 99), STATUSES)
)


def play(world, moves, may_turn):
    sent = []
    for move, number, status in moves:
        name = f"l{number % len(world.sees)}"
        if move == "turn" and may_turn(name, status):
            world.sees[name] = status
        elif move == "check":
            sent.append(world.look(name))
            world.step(sent[-1])
        elif move == "answer" and world.asked:
            recheck = world.asked.pop(number % len(world.asked))
            sent.append(world.look(recheck.location, recheck.id))
            world.step(sent[-1])
        elif move == "replay" and sent:
            world.step(sent[number % len(sent)])
        elif move == "wait":
            world.answer()
            world.now_ms += 60_000
            world.step(enforce_deadline=True)


@settings(max_examples=200)
@given(st.integers(2, 6), st.integers(1, 3), MOVES)
def test_half_the_locations_can_never_open_an_incident(count, threshold, moves):
    world = World(count, threshold)
    play(world, moves, lambda name, status: int(name[1]) < count // 2 or status in ("up", "degraded"))
    assert "down" not in world.heard


@settings(max_examples=200)
@given(st.integers(1, 5), st.integers(1, 3), MOVES, st.lists(STATUSES, min_size=5, max_size=5))
def test_after_any_history_the_state_follows_the_majority_and_falls_quiet(count, threshold, moves, final):
    world = World(count, threshold)
    play(world, moves, lambda *_: True)
    world.sees = dict(zip(world.sees, final, strict=False))
    world.minutes(4)
    seen = [status for status in world.sees.values() if status != "unknown"]
    if 2 * seen.count("down") != len(seen):
        assert (world.state.status == "down") == (2 * seen.count("down") > len(seen))
    assert not world.minutes(2)
    changes = [word for word in world.heard if word in ("down", "recovered")]
    assert changes == (["down", "recovered"] * len(changes))[: len(changes)]


def test_a_state_is_stored_under_the_names_that_earlier_versions_used():
    seen = {"a": {"location": "a", "status": "down", "at_ms": 1}}
    stored = {"views": seen, "doubts": seen, "unwell": seen, "held": True}
    state = msgspec.convert(stored, State)
    assert state.confirmed == state.unconfirmed == {"a": Observation("a", "down", 1)}
    assert state.suppressed
    assert msgspec.to_builtins(state) == stored
    entry = {"number": 1, "at_ms": 1, "kind": "seen", "sightings": [seen["a"]]}
    assert msgspec.convert(entry, TimelineEntry).observations == [state.confirmed["a"]]
