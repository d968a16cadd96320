"""One HTTP check: fetch, judge, and explain a failure."""

from farwatch.checks.failure import Failure
from farwatch.checks.http.assertions import Finding, judge
from farwatch.checks.http.challenges import challenge_in
from farwatch.checks.http.diagnosis import diagnose, failure_of
from farwatch.checks.http.model import HttpMonitor, HttpRequest
from farwatch.checks.http.redaction import Redactor
from farwatch.checks.http.visit import Visit
from farwatch.checks.http.worker import Unproven
from farwatch.checks.session import Session
from farwatch.fields.base import printable
from farwatch.results.outcome import MAX_DETAIL_CHARS, Outcome

_ACCEPTED = 202
"""AWS WAF gives its challenge this status, which would otherwise pass for the site's own."""


async def check(monitor: HttpMonitor, session: Session, deadline: float) -> Outcome:
    visit = Visit(session, deadline)
    try:
        return await check_request(monitor, visit, recheck=session.recheck)
    finally:
        visit.close()


async def check_request(
    request: HttpRequest, visit: Visit, *, recheck: bool, keep_body: bool = False
) -> Outcome:
    """Raises `Failure`, with its diagnosis. The visit stays open for further requests."""
    findings: list[Finding] = []
    try:
        response = await visit.fetch(request, keep_body=keep_body)
        outcome = Outcome("up", 0, visit.timings(), response.status, detail=visit.note, address=visit.address)
        try:
            await judge(request.expect, response, findings)
        except Unproven as limit:
            outcome.status, outcome.error = limit.status, limit.error
            outcome.detail = printable(limit.detail, MAX_DETAIL_CHARS)
        failed = [finding for finding in findings if not finding.assertion.passed]
        if (failed or response.status == _ACCEPTED) and (challenge := challenge_in(response)):
            raise challenge
        if failed:
            raise failure_of(failed[0], Redactor(request, visit.secrets))
        return outcome
    except Failure as failure:
        await diagnose(failure, visit, findings, Redactor(request, visit.secrets), with_body=recheck)
        raise
