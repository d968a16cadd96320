"""One HTTP check: fetch, judge, and explain a failure."""

from farwatch.checks.failure import Failure
from farwatch.checks.http.assertions import Finding, judge
from farwatch.checks.http.challenges import challenge_in
from farwatch.checks.http.diagnosis import diagnose, failure_of
from farwatch.checks.http.redaction import Redactor
from farwatch.checks.http.visit import Visit
from farwatch.checks.session import Session
from farwatch.model.http import HttpMonitor
from farwatch.model.outcome import Outcome

_ACCEPTED = 202
"""AWS WAF gives its challenge this status, which would otherwise pass for the site's own."""


async def check(monitor: HttpMonitor, session: Session, deadline: float) -> Outcome:
    visit = Visit(monitor, session, deadline)
    findings: list[Finding] = []
    try:
        response = await visit.fetch()
        findings = await judge(monitor.expect, response)
        failed = [finding for finding in findings if not finding.assertion.passed]
        if (failed or response.status == _ACCEPTED) and (challenge := challenge_in(response)):
            raise challenge
        if failed:
            raise failure_of(failed[0], Redactor(monitor))
        return Outcome(
            "up",
            timings=visit.timings(),
            status_code=response.status,
            detail=visit.note,
            address=visit.address,
        )
    except Failure as failure:
        await diagnose(failure, visit, findings, Redactor(monitor), with_body=session.recheck)
        raise
    finally:
        visit.close()
