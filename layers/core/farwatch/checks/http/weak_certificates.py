"""Certificates that BoringSSL accepts and browsers refuse.

Only a private authority still issues them, and reading a certificate is dear. So they are looked for only
where such an authority is trusted, and a server that has passed is not examined again for a while.
"""

import os
import time

from farwatch.checks.failure import Failure
from farwatch.fields.network import NetworkSettings

_PASS_KEPT_S = 600
_MAX_KEPT = 50_000
_MIN_RSA_BITS = 1024
"""Chromium asks for 2,048 only under a public authority."""

Server = tuple[str, tuple[str, ...]]
"""An origin, and its addresses."""

_passed: dict[Server, float] = {}


def trusts_private_authority(settings: NetworkSettings) -> bool:
    return bool(settings.ca_file or os.environ.get("SSL_CERT_FILE"))


def passed_lately(server: Server) -> bool:
    return _passed.get(server, 0) > time.monotonic()


def weakness(server: Server, pem: bytes) -> Failure | None:
    """Judges the server's own certificate. Those above it may be spares that no client uses."""
    _passed.pop(server, None)
    if fault := _fault(pem):
        return Failure(fault[0], f"{server[0]}: {fault[1]}")
    if len(_passed) >= _MAX_KEPT:
        _passed.clear()
    _passed[server] = time.monotonic() + _PASS_KEPT_S
    return None


def _fault(pem: bytes) -> tuple[str, str] | None:
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

    try:
        certificate = x509.load_pem_x509_certificate(pem)
        named = any(isinstance(each.value, x509.SubjectAlternativeName) for each in certificate.extensions)
        key, digest = certificate.public_key(), certificate.signature_hash_algorithm
        self_signed = certificate.issuer == certificate.subject
    except (
        ValueError,
        TypeError,
        UnsupportedAlgorithm,
        x509.InvalidVersion,
        x509.DuplicateExtension,
        x509.UnsupportedGeneralNameType,
    ):
        return None  # BoringSSL has verified it, and is more lenient about its form.
    if not named:
        return "tls_name_mismatch", "the certificate has only a common name, which browsers ignore"
    if digest and digest.name == "sha1" and not self_signed:
        return "tls_invalid", "the certificate is signed with SHA-1"
    if isinstance(key, RSAPublicKey) and key.key_size < _MIN_RSA_BITS:
        return "tls_invalid", f"the certificate's RSA key has only {key.key_size} bits"
    return None
