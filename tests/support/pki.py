"""Certificates in shapes that trustme does not make: cross-signed, expiring authorities, no SAN."""

import ipaddress
import ssl
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


@dataclass
class Issued:
    certificate: x509.Certificate
    key: object

    @property
    def not_after(self):
        return int(self.certificate.not_valid_after_utc.timestamp())

    @property
    def pem(self):
        return self.certificate.public_bytes(PEM)

    @property
    def key_pem(self):
        return self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def root_of(authority):
    """A trustme authority, as an issuer."""
    return Issued(
        x509.load_pem_x509_certificate(authority.cert_pem.bytes()),
        serialization.load_pem_private_key(authority.private_key_pem.bytes(), None),
    )


def issue(issuer, subject, names=(), *, days=(-1, 90), ca=False, key=None, usage=None, crl=None):
    """Self-signed if `issuer` is None. `days` are its first and last, counted from now."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    if isinstance(subject, str):
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, subject)])
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        *((now + timedelta(days=day)).replace(tzinfo=None) for day in days),
    ).add_extension(x509.BasicConstraints(ca, None), critical=True)
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_name, names)), critical=False)
    if usage:
        builder = builder.add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
    if crl:
        point = x509.DistributionPoint([x509.UniformResourceIdentifier(crl)], None, None, None)
        builder = builder.add_extension(x509.CRLDistributionPoints([point]), critical=False)
    return Issued(builder.sign(issuer.key if issuer else key, hashes.SHA256()), key)


def revocation_list(issuer, *revoked, days=(-1, 7)):
    """In DER, as authorities publish it."""
    first, last = (datetime.now(UTC) + timedelta(days=day) for day in days)
    builder = x509.CertificateRevocationListBuilder().issuer_name(issuer.certificate.subject)
    for issued in revoked:
        entry = x509.RevokedCertificateBuilder().serial_number(issued.certificate.serial_number)
        builder = builder.add_revoked_certificate(entry.revocation_date(first).build())
    signed = builder.last_update(first).next_update(last).sign(issuer.key, hashes.SHA256())
    return signed.public_bytes(serialization.Encoding.DER)


def server_context(leaf, *others):
    """Serves these certificates, in this order."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as bundle:
        bundle.write(leaf.key_pem + b"".join(issued.pem for issued in (leaf, *others)))
        bundle.flush()
        context.load_cert_chain(bundle.name)
    return context


def _name(text):
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)
