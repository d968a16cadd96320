"""Facts in a line each, for people to read."""

from farwatch.fields.base import printable
from farwatch.fields.durations import describe_duration
from farwatch.results.facts import (
    CertificateFacts,
    DnsFacts,
    DomainFacts,
    Facts,
    PingFacts,
    StepFacts,
    format_instant,
)

_SHOWN_ANSWERS = 4
_DAY_S = 86_400


def summarise(facts: Facts, now_s: float) -> list[str]:
    lines = (
        facts.certificate and _certificate(facts.certificate, now_s),
        facts.dns and _dns(facts.dns),
        facts.domain and _domain(facts.domain, now_s),
        facts.ping and _ping(facts.ping),
        *map(_step, facts.steps),
    )
    return [line for line in lines if line]


def _certificate(certificate: CertificateFacts, now_s: float) -> str:
    cause = f" with {certificate.expires_with}" if certificate.expires_with else ""
    parts = {"dates": certificate.dates, "chain": certificate.chain, "names": certificate.names}
    faults = "".join(f"; {part} {validity}" for part, validity in parts.items() if validity != "valid")
    if certificate.unreachable:
        faults += f"; no certificate from {', '.join(certificate.unreachable)}"
    subject = f"certificate of {certificate.host}" if certificate.host else "certificate"
    return f"{subject} {_expiry(certificate.expires, now_s)}{cause}, issued by {certificate.issuer}{faults}"


def _dns(dns: DnsFacts) -> str:
    shown = ", ".join(printable(answer, 80) for answer in dns.answers[:_SHOWN_ANSWERS])
    more = f" and {dns.count - _SHOWN_ANSWERS} more" if dns.count > _SHOWN_ANSWERS else ""
    return f"{dns.count} record{'s' * (dns.count > 1)}: {shown}{more}" if dns.count else ""


def _domain(domain: DomainFacts, now_s: float) -> str:
    if domain.expires is None:
        return ""
    registrar = f", registered with {domain.registrar}" if domain.registrar else ""
    return f"{domain.name} {_expiry(domain.expires, now_s)}{registrar}"


def _ping(ping: PingFacts) -> str:
    line = (
        f"{ping.address} answered {ping.received} of {ping.sent} ({1 - ping.received / ping.sent:.0%} loss)"
    )
    trips = [f"{trip / 1000:.2f}" for trip in (ping.min_us, ping.mean_us, ping.max_us) if trip is not None]
    return f"{line}, min/mean/max {'/'.join(trips)} ms" if trips else line


def _step(step: StepFacts) -> str:
    phases = ", ".join(f"{name} {span / 1000:.1f}" for name, span in step.phases_us.items() if span)
    answer = f"status {step.status_code}" if step.status_code else "no answer"
    line = f"{printable(step.name, 60)}: {'' if step.passed else 'failed, '}{answer}"
    return f"{line} in {step.total_us / 1000:.1f} ms ({phases})" if phases else line


def _expiry(expires: int, now_s: float) -> str:
    span_s = abs(expires - now_s)
    span = f"{int(span_s // _DAY_S)} days" if span_s >= 2 * _DAY_S else describe_duration(span_s)
    when = format_instant(expires)
    return f"expires {when} (in {span})" if expires > now_s else f"expired {when} ({span} ago)"
