"""Judging a certificate's dates, chain and names, each apart from the others."""

from OpenSSL.SSL import X509VerificationCodes

from farwatch.checks.failure import CERTIFICATE_ERRORS, Failure, Unobserved
from farwatch.checks.tls.certificates import Certificate
from farwatch.checks.tls.handshake import Handshake
from farwatch.fields.base import printable
from farwatch.results.facts import MAX_SUBJECT_NAMES, CertificateFacts, format_instant

_MAX_NAME_CHARS = 254
_DATE_FAULTS = (X509VerificationCodes.ERR_CERT_NOT_YET_VALID, X509VerificationCodes.ERR_CERT_HAS_EXPIRED)
_FAULT_WORDS = {
    number: name.removeprefix("ERR_").lower().replace("_", " ")
    for name, number in vars(X509VerificationCodes).items()
    if name.startswith("ERR_")
}


def judge(
    handshake: Handshake, name: str, address: str, now_s: float, *, has_trust_store: bool
) -> tuple[CertificateFacts, Failure | None]:
    """Of several faults, the failure is the one that libcurl reports: chain, then dates, then names."""
    leaf = handshake.path[0]
    chain = _chain_fault(handshake) if has_trust_store else None
    # Short of a trusted root, there is no telling which of the other certificates a client would need.
    path = handshake.path if has_trust_store and not chain else [leaf]
    dates = _dates_fault(path, now_s)
    listed = tuple(
        printable(text, _MAX_NAME_CHARS) for text in (leaf.names + leaf.addresses)[:MAX_SUBJECT_NAMES]
    )
    names = None
    if leaf.readable and not leaf.covers(name):
        instead = f"but for {_some(listed)}" if listed else "as it has no subject alternative name"
        names = Failure("tls_name_mismatch", f"the certificate is not for {name}, {instead}")
    first_to_end = min(path, key=lambda certificate: certificate.not_after)
    facts = CertificateFacts(
        dates="invalid" if dates else "valid",
        chain="invalid" if chain else "valid" if has_trust_store else "unknown",
        names="invalid" if names else "valid" if leaf.readable else "unknown",
        issuer=leaf.issuer,
        subject_names=listed,
        not_before=leaf.not_before,
        not_after=leaf.not_after,
        expires=first_to_end.not_after,
        expires_with=None if first_to_end is leaf else first_to_end.subject,
        fingerprint=leaf.fingerprint,
        address=address,
    )
    unjudged = None
    if not has_trust_store:
        unjudged = Unobserved("no_trust_store", "this location has no trust store to judge the chain with")
    elif not leaf.readable:
        unjudged = Unobserved("tls_unreadable", "the certificate is malformed, so its names cannot be read")
    return facts, chain or dates or names or unjudged


def _chain_fault(handshake: Handshake) -> Failure | None:
    fault = next((fault for fault in handshake.faults if fault not in _DATE_FAULTS), None)
    if fault is None:
        return None
    top = handshake.path[-1]
    match code := CERTIFICATE_ERRORS.get(fault, "tls_invalid"):
        case "tls_incomplete_chain":
            return Failure(
                code, f"the certificate of the issuer, {top.issuer}, was not sent and is not trusted"
            )
        case "tls_untrusted" if len(handshake.path) == 1:
            return Failure(code, "the certificate is self-signed")
        case "tls_untrusted":
            return Failure(code, f"the chain ends at {top.subject}, which is not trusted")
    return Failure(code, f"the certificate is not valid: {_FAULT_WORDS.get(fault, fault)}")


def _dates_fault(path: list[Certificate], now_s: float) -> Failure | None:
    for certificate in reversed(path):
        which = "the certificate" if certificate is path[0] else f"the certificate of {certificate.subject}"
        if now_s < certificate.not_before:
            return Failure(
                "tls_not_yet_valid", f"{which} is valid only from {format_instant(certificate.not_before)}"
            )
        if now_s >= certificate.not_after:
            return Failure("tls_expired", f"{which} expired on {format_instant(certificate.not_after)}")
    return None


def _some(names: tuple[str, ...]) -> str:
    return ", ".join(names[:3]) + (" and others" if len(names) > 3 else "")
