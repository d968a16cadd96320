"""The state machine: (state, observations, now) -> (state, transitions, rechecks). It does no I/O.

A scheduled result that differs from its location's confirmed one is only stored, as unconfirmed. It then
becomes a suspicion: the same location checks again, and then all of the monitor's locations vote. Only
answers to that vote open or close an incident, so a late, repeated or reordered result cannot create one.
Each suspicion consumes one unconfirmed result and a vote adds none, so rechecks cannot go on for ever.
"""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from farwatch.incidents import dependencies, transitions
from farwatch.incidents.clock_steps import follow_clock
from farwatch.incidents.state import (
    ANSWER_GRACE_MS,
    IncidentRules,
    MachineStep,
    Observation,
    Recheck,
    State,
    Suspicion,
)
from farwatch.incidents.votes import count_votes, majority_for_change, supports_change

MAX_ROUNDS = 3
"""How often a location that is not stale is asked before the others decide without it."""
CALM_MS = 10 * 60_000
"""How long a flapping monitor must stay well before its incident closes."""
_MAX_BACKDATING_MS = 300_000


def advance(
    state: State,
    rules: IncidentRules,
    observations: Iterable[tuple[Observation, int | None]],
    now_ms: int,
    *,
    enforce_deadline: bool = False,
    wanted_since_ms: int | None = None,
) -> MachineStep:
    """Each observation comes with the id of the recheck that it answers, or None if it was scheduled.

    `wanted_since_ms` is a dependant's request for a check that is no older than that.
    """
    machine = _Machine(msgspec.msgpack.decode(msgspec.msgpack.encode(state), type=State), rules, now_ms)
    follow_clock(machine.state, rules, now_ms)
    machine.follow_edits()
    for seen, recheck in observations:
        if seen.location in rules.locations:
            machine.observe(seen, recheck)
    if enforce_deadline:
        machine.enforce_deadline()
    machine.resume()
    if wanted_since_ms is not None:
        dependencies.inquire(machine.step, rules, wanted_since_ms)
    dependencies.consult_parents(machine.step, rules)
    return machine.step


class _Machine:
    def __init__(self, state: State, rules: IncidentRules, now_ms: int) -> None:
        self.state, self.rules, self.now_ms = state, rules, now_ms
        self.step = MachineStep(state, now_ms, bool(rules.parents) or rules.snoozed, rules.copied_ms)

    def follow_edits(self) -> None:
        state, rules = self.state, self.rules
        if state.revision != rules.revision:
            state.suspicion, state.last_vote, state.inquiry, state.unconfirmed = None, None, None, {}
            if state.revision < rules.target_revision:
                state.confirmed, state.not_passing, state.withheld = {}, {}, None
                transitions.close_incident(self.step, rules.stopped or "retargeted", [], self.now_ms)
                state.status, state.suppressed, state.review_ms = "up", False, None
            state.revision = rules.revision
        for by_location in (state.confirmed, state.unconfirmed, state.not_passing):
            for name in by_location.keys() - rules.locations:
                del by_location[name]
        transitions.update_status(self.step)

    def resume(self) -> None:
        """Start a vote that was postponed: on a failure in maintenance, or a flapping monitor's recovery."""
        state = self.state
        if state.suspicion or not (state.suppressed or state.well_since_ms) or self._awaits_calm:
            return
        if self._silenced:
            state.window = self.rules.window
            if (state.review_ms or 0) <= self.now_ms:
                state.review_ms = self.rules.silent_until_ms
            return
        # An outage that outlasts maintenance is dated from the window's end, however late this step runs.
        began_ms = min(state.review_ms or self.now_ms, self.now_ms) if state.suppressed else self.now_ms
        state.review_ms = None
        if for_change := [known for known in state.confirmed.values() if self._supports_change(known)]:
            self._put_to_vote(self._suspect(replace(for_change[0], at_ms=began_ms)), {})
        else:
            state.suppressed, state.well_since_ms = False, None
        transitions.update_status(self.step)

    def observe(self, seen: Observation, recheck: int | None) -> None:
        suspicion, inquiry = self.state.suspicion, self.state.inquiry
        if self._is_fresh(seen):
            self._note_result(seen)
        if recheck is None:
            self._scheduled(seen)
        elif inquiry and recheck == inquiry.recheck:
            dependencies.count_answer(self.state, inquiry, seen)
            self._scheduled(seen)
        elif suspicion and recheck == suspicion.recheck:
            self._answer(suspicion, seen)
        elif recheck == self.state.last_vote and seen.status != "unknown" and self._is_fresh(seen):
            self._confirm(seen)  # The vote was decided before this location answered.
        self._check_unconfirmed()

    def enforce_deadline(self) -> None:
        suspicion, inquiry = self.state.suspicion, self.state.inquiry
        if inquiry and self.now_ms >= inquiry.deadline_ms:
            dependencies.end_inquiry(self.state, inquiry)
        if not suspicion or self.now_ms < suspicion.deadline_ms:
            return
        asked = suspicion.voters or [suspicion.first.location]
        if suspicion.round < MAX_ROUNDS and any(
            name in self.rules.live and name not in suspicion.answers for name in asked
        ):
            suspicion.round += 1
            # Those that did answer are asked again too, so that no one decides on old evidence.
            self._ask(suspicion, asked, delay_ms=0)
        elif suspicion.voters:
            self._count_votes(suspicion, final=True)
        else:
            self._lose_first_location(suspicion)
        self._check_unconfirmed()

    def _is_fresh(self, seen: Observation) -> bool:
        known = (self.state.confirmed.get(seen.location), self.state.unconfirmed.get(seen.location))
        return all(earlier is None or earlier.at_ms < seen.at_ms for earlier in known)

    def _matches_confirmed(self, seen: Observation) -> bool:
        known = self.state.confirmed.get(seen.location)
        return seen.status == known.status if known else seen.status == "up" and not self.state.incident

    def _scheduled(self, seen: Observation) -> None:
        state, suspicion = self.state, self.state.suspicion
        if not self._is_fresh(seen) or seen.status == "unknown":
            return
        if suspicion and not suspicion.voters and suspicion.first.location == seen.location:
            if seen.at_ms <= suspicion.first.at_ms or self._repeats(suspicion, seen):
                return
            state.suspicion = None  # The streak is broken.
        if not self._matches_confirmed(seen):
            if (earlier := state.unconfirmed.get(seen.location)) is None or earlier.status != seen.status:
                state.unconfirmed[seen.location] = _brief(seen)
            return
        state.unconfirmed.pop(seen.location, None)
        if not (state.suspicion or state.suppressed or self._silenced or self._awaits_calm) and any(
            known.location == seen.location for known in majority_for_change(state, self.rules, seen.location)
        ):
            self._put_to_vote(self._suspect(seen), {})

    def _note_result(self, seen: Observation) -> None:
        state, first = self.state, self.state.not_passing.get(seen.location)
        if first and seen.at_ms < first.at_ms:
            return
        # A failure keeps the time of its start. An `unknown` is replaced when its cause changes.
        if first and seen.status == first.status and (seen.status == "down" or seen.error == first.error):
            return
        if seen.status in ("down", "unknown"):
            after_unknown = first is not None and seen.status == "down"
            state.not_passing[seen.location] = replace(_brief(seen), after_unknown=after_unknown)
        else:
            state.not_passing.pop(seen.location, None)
            state.passed_revision = self.rules.target_revision

    def _repeats(self, suspicion: Suspicion, seen: Observation) -> bool:
        """Whether it repeats the suspected change. For a recovery, a slow pass counts as a pass."""
        return self._supports_change(seen) if self.state.incident else seen.status == suspicion.first.status

    @property
    def _threshold(self) -> int:
        return self.rules.recovery_threshold if self.state.incident else self.rules.failure_threshold

    def _supports_change(self, seen: Observation) -> bool:
        return supports_change(self.state, seen)

    @property
    def _silenced(self) -> bool:
        """Maintenance stops only the opening of an incident. An open one still closes, with its alert."""
        return bool(self.rules.silent_until_ms) and not self.state.incident

    @property
    def _awaits_calm(self) -> bool:
        return self.state.well_since_ms is not None and self.now_ms < self.state.well_since_ms + CALM_MS

    def _check_unconfirmed(self) -> None:
        state = self.state
        for seen in sorted(state.unconfirmed.values(), key=lambda seen: not self._supports_change(seen)):
            # A possible outage does not wait for the question of whether a site is slow.
            if state.suspicion and (
                self._supports_change(state.suspicion.first) or not self._supports_change(seen)
            ):
                break
            del state.unconfirmed[seen.location]
            if not self._matches_confirmed(seen):
                self._check(seen)
        transitions.update_status(self.step)

    def _check(self, seen: Observation) -> None:
        rules = self.rules
        at_once = self._threshold == 1 or rules.self_reporting
        if self._silenced or self._awaits_calm:
            self._confirm(seen)
        elif self._supports_change(seen) and at_once:
            self._put_to_vote(self._suspect(seen), {})
        elif self._supports_change(seen) or self._would_change_status(seen):
            wait_ms = rules.retry_after_ms if self._threshold > 1 else 0
            self._ask(self._suspect(seen), [seen.location], wait_ms)
        else:
            self._confirm(seen)

    def _would_change_status(self, seen: Observation) -> bool:
        others = (known for name, known in self.state.confirmed.items() if name != seen.location)
        unwell = seen.status != "up" or any(known.status != "up" for known in others)
        return not self.state.incident and unwell != (transitions.reachable_status(self.step) == "degraded")

    def _suspect(self, first: Observation) -> Suspicion:
        began_ms = min(max(first.at_ms, self.now_ms - _MAX_BACKDATING_MS), self.now_ms)
        self.state.suspicion = Suspicion(
            recheck=self._new_id(), first=_brief(first), began_ms=began_ms, deadline_ms=0
        )
        return self.state.suspicion

    def _new_id(self) -> int:
        self.state.rechecks += 1
        return self.state.rechecks

    def _ask(self, suspicion: Suspicion, locations: list[str], delay_ms: int) -> None:
        at_ms = self.now_ms + delay_ms
        suspicion.deadline_ms = at_ms + self.rules.timeout_ms + ANSWER_GRACE_MS
        expires_ms = suspicion.deadline_ms + ANSWER_GRACE_MS * MAX_ROUNDS
        self.step.rechecks += [Recheck(suspicion.recheck, name, at_ms, expires_ms) for name in locations]

    def _answer(self, suspicion: Suspicion, seen: Observation) -> None:
        if suspicion.voters:
            earlier = suspicion.answers.get(seen.location)
            if seen.location in suspicion.voters and (not earlier or earlier.at_ms < seen.at_ms):
                suspicion.answers[seen.location] = seen
                self._count_votes(suspicion, final=False)
        elif seen.location == suspicion.first.location:
            self._retried(suspicion, seen)

    def _retried(self, suspicion: Suspicion, seen: Observation) -> None:
        state, suspected = self.state, suspicion.first.status
        if seen.status == "unknown":
            self._lose_first_location(suspicion)
        elif not self._repeats(suspicion, seen):
            state.suspicion = None
            if self._matches_confirmed(seen):
                self._confirm(seen)  # A repeat of the earlier result is now too old to count.
            elif seen.status == "down":
                state.unconfirmed[seen.location] = _brief(seen)
        elif (suspected != "up" or state.incident) and suspicion.streak + 1 < self._threshold:
            suspicion.streak, suspicion.round, suspicion.recheck = suspicion.streak + 1, 1, self._new_id()
            self._ask(suspicion, [seen.location], self.rules.retry_after_ms)
        elif self._supports_change(seen):
            self._put_to_vote(suspicion, {seen.location: seen})
        else:
            state.suspicion = None
            self._confirm(seen)

    def _lose_first_location(self, suspicion: Suspicion) -> None:
        """The location that saw the change can no longer check. If it saw a failure, the others vote."""
        origin = suspicion.first.location
        self.state.suspicion = None
        others = [name for name in self.rules.live if name != origin and name not in self.state.blind]
        if suspicion.first.status == "down" and others:
            self.state.suspicion = suspicion
            self._put_to_vote(suspicion, {origin: Observation(origin, "unknown", suspicion.first.at_ms)})

    def _put_to_vote(self, suspicion: Suspicion, answers: dict[str, Observation]) -> None:
        # A stale location is asked too: it may only look stale because our own queues are behind.
        suspicion.voters = sorted(self.rules.locations)
        if self.rules.self_reporting:
            answers = {suspicion.first.location: suspicion.first}
        suspicion.answers, suspicion.round, suspicion.recheck = answers, 1, self._new_id()
        self._ask(suspicion, [name for name in suspicion.voters if name not in answers], delay_ms=0)
        self._count_votes(suspicion, final=False)

    def _count_votes(self, suspicion: Suspicion, *, final: bool) -> None:
        state = self.state
        if not (result := count_votes(state, self.rules, suspicion, final=final)):
            return
        if result.carried and not state.incident and suspicion.began_ms < state.past_until_ms <= self.now_ms:
            # The failure that began this vote has been recorded meanwhile, as an outage that is over.
            failed_ms = min(vote.at_ms for vote in result.votes if vote.status == "down")
            if failed_ms < state.past_until_ms:
                self._put_to_vote(self._suspect(replace(suspicion.first, at_ms=self.now_ms)), {})
                return
            suspicion.began_ms = min(failed_ms, self.now_ms)
        state.suspicion, state.last_vote = None, suspicion.recheck
        state.unconfirmed = {
            name: seen
            for name, seen in state.unconfirmed.items()
            if name in suspicion.answers and seen.at_ms > suspicion.answers[name].at_ms
        }
        if state.suppressed:  # What was seen during maintenance was never confirmed.
            state.confirmed, state.suppressed = {}, False
        if not result.carried or self._silenced:
            state.well_since_ms = None
            for vote in result.votes:
                # While the vote waited for the others, a location that had failed may have passed again.
                if state.incident or vote.status != "down" or vote.location in state.not_passing:
                    self._confirm(vote)
            return
        state.confirmed = {vote.location: _brief(vote) for vote in result.votes}
        everyone, began_ms = list(suspicion.answers.values()), suspicion.began_ms
        if not state.incident:
            transitions.open_incident(self.step, self.rules.monitor, everyone, result.observers, began_ms)
            return
        if state.incident.flapping and state.well_since_ms is None:
            state.well_since_ms, state.review_ms = began_ms, began_ms + CALM_MS
            transitions.add_to_timeline(self.step, "seen", everyone)
        if not self._awaits_calm:
            transitions.close_incident(self.step, "recovered", everyone, state.well_since_ms or began_ms)

    def _confirm(self, seen: Observation) -> None:
        if not self._matches_confirmed(seen):
            transitions.add_to_timeline(self.step, "seen", [seen])
        state = self.state
        state.confirmed[seen.location] = _brief(seen)
        if self._silenced and seen.status != "up" and not state.suppressed:
            state.suppressed, state.review_ms = True, self.rules.silent_until_ms
        if state.well_since_ms and seen.status == "down" and not majority_for_change(state, self.rules):
            state.well_since_ms = state.review_ms = None


def _brief(seen: Observation) -> Observation:
    """Diagnoses go to the timeline. The state is read for every failing result, so it stays small."""
    return replace(seen, diagnosis=None, body_key=None, excerpt=None)
