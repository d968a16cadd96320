"""Counting a vote: more than half of the locations that can observe a monitor decide."""

from typing import NamedTuple

from farwatch.incidents.state import IncidentRules, Observation, State, Suspicion

_MAX_BATCH_LAG_MS = 30_000


class VoteResult(NamedTuple):
    carried: bool
    votes: list[Observation]
    observers: int


def supports_change(state: State, seen: Observation) -> bool:
    """Whether it is a failure while no incident is open, or a pass while one is."""
    return seen.status != "unknown" and (seen.status == "down") != bool(state.incident)


def count_votes(
    state: State, rules: IncidentRules, suspicion: Suspicion, *, final: bool
) -> VoteResult | None:
    """None while the voters still to answer could make a difference. A tie changes nothing."""
    votes = [vote for vote in suspicion.answers.values() if vote.status != "unknown"]
    silent = [name for name in suspicion.voters if name in rules.locations and name not in suspicion.answers]
    awaited = 0 if final else len(silent)
    against = sum(_counts_against(state, rules, name, suspicion) for name in silent) if final else 0
    observers = len(votes) + awaited + against
    for_change = sum(supports_change(state, vote) for vote in votes)
    if 2 * for_change <= observers < 2 * (for_change + awaited):
        return None
    return VoteResult(2 * for_change > observers, votes, observers)


def _counts_against(state: State, rules: IncidentRules, location: str, suspicion: Suspicion) -> bool:
    """A working location that did not answer votes against the change, unless its last result agrees."""
    latest = state.unconfirmed.get(location) or state.confirmed.get(location)
    completed_ms = rules.completed_ms.get(location, 0) if location in rules.live else 0
    working = completed_ms > suspicion.began_ms + _MAX_BATCH_LAG_MS
    return working and location not in state.blind and not (latest and supports_change(state, latest))


def majority_for_change(state: State, rules: IncidentRules, *also_able: str) -> list[Observation]:
    """The confirmed observations that disagree with the status, if they are a majority.

    A minority can become a majority with no new result, when the other locations go stale or blind.
    """
    observers = {*rules.live, *also_able} - set(state.blind)
    for_change = [
        known
        for name, known in state.confirmed.items()
        if name in observers and supports_change(state, known)
    ]
    return for_change if 2 * len(for_change) > len(observers) else []
