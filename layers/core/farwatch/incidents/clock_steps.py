"""After the clock is set back, a state's times lie in the future, so new results would be ignored as old."""

from farwatch.fields.times import CLOCK_TOLERANCE_MS
from farwatch.incidents.dependencies import RECOVERY_GRACE_MS
from farwatch.incidents.state import ANSWER_GRACE_MS, IncidentRules, State


def follow_clock(state: State, rules: IncidentRules, now_ms: int) -> None:
    """Moves those times back, in place. It changes nothing while the clock only goes forward."""
    latest_ms, suspicion = now_ms + CLOCK_TOLERANCE_MS, state.suspicion
    observations = [*state.confirmed.values(), *state.unconfirmed.values(), *state.not_passing.values()]
    answered_ms = latest_ms + rules.timeout_ms + ANSWER_GRACE_MS
    if suspicion:
        observations += [suspicion.first, *suspicion.answers.values()]
        if suspicion.began_ms > latest_ms:
            suspicion.began_ms = now_ms
        if suspicion.deadline_ms > answered_ms + rules.retry_after_ms:
            suspicion.deadline_ms = now_ms
    for seen in observations:
        if seen.at_ms > latest_ms:
            seen.at_ms = now_ms - rules.timeout_ms - ANSWER_GRACE_MS  # Before any check now under way.
    if state.inquiry and state.inquiry.deadline_ms > answered_ms + RECOVERY_GRACE_MS:
        state.inquiry.deadline_ms = now_ms
    if state.withheld and state.withheld.since_ms > latest_ms:
        state.withheld.since_ms = now_ms
    if state.well_since_ms and state.well_since_ms > latest_ms:
        state.review_ms = state.review_ms and state.review_ms - (state.well_since_ms - now_ms)
        state.well_since_ms = now_ms
