"""A monitor with `invert` is up when its check fails: it watches something that must stay closed."""

from farwatch.checks.failure import CERTIFICATE_ERRORS
from farwatch.fields.base import printable
from farwatch.results.outcome import MAX_DETAIL_CHARS, Outcome

_PROVE_NOTHING = frozenset(
    {"blocked_target", "bot_challenge", "tls_name_mismatch", "tls_invalid", "tls_revoked"}
    | set(CERTIFICATE_ERRORS.values())
)
"""These stopped the check short of the target, which may be wide open. They stay failures."""


def inverted(outcome: Outcome, *, refuses_by_answering: bool = False) -> Outcome:
    if outcome.status == "unknown" or outcome.error in _PROVE_NOTHING:
        return outcome
    result = Outcome("up", timings=outcome.timings, status_code=outcome.status_code)
    if outcome.status == "down" and outcome.timings.connect is not None and not refuses_by_answering:
        result.status, result.error = "down", "unexpected_success"
        detail = f"the port is open, but this monitor is inverted and expects it closed: {outcome.detail}"
        result.detail = printable(detail, MAX_DETAIL_CHARS)
    elif outcome.status == "down":
        result.detail = printable(f"failed, as it should: {outcome.detail}", MAX_DETAIL_CHARS)
    else:
        answer = f" with status {outcome.status_code}" if outcome.status_code else ""
        result.status, result.error = "down", "unexpected_success"
        result.detail = f"the check passed{answer}, but this monitor is inverted and expects it to fail"
    return result
