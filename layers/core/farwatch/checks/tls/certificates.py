"""What a certificate says."""

import warnings
from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from cryptography import x509
from cryptography.utils import CryptographyDeprecationWarning
from OpenSSL import crypto

from farwatch.checks.endpoints import is_address
from farwatch.fields.base import printable

_MAX_LABEL_CHARS = 100
_MAX_KEPT = 256
_UNNAMED = "an unnamed authority"
_UNREADABLE = (
    ValueError,
    TypeError,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)

# Some of Mozilla's roots have a serial number of zero, which is no concern of an operator's.
warnings.filterwarnings("ignore", category=CryptographyDeprecationWarning, module=__name__)


class Certificate(NamedTuple):
    der: bytes
    fingerprint: str
    serial: int
    not_before: int
    not_after: int
    readable: bool = False
    """OpenSSL accepts some encodings that `cryptography` refuses. The fields below are then not known."""
    subject: str = _UNNAMED
    issuer: str = _UNNAMED
    names: tuple[str, ...] = ()
    """The host names that it is for. As in libcurl and browsers, the common name does not count."""
    addresses: tuple[str, ...] = ()
    crl_url: str | None = None

    def covers(self, host: str) -> bool:
        """A wildcard is a whole first label, stands for exactly one, and needs two more after it."""
        if is_address(host):
            return host in self.addresses
        parent = host.partition(".")[2]
        return host in self.names or ("." in parent and f"*.{parent}" in self.names)


_kept: dict[bytes, Certificate] = {}
"""A few authorities are on most paths."""


def read_certificate(certificate: crypto.X509) -> Certificate:
    """Raises `ValueError` if even its dates cannot be read."""
    der = crypto.dump_certificate(crypto.FILETYPE_ASN1, certificate)
    if der not in _kept:
        if len(_kept) >= _MAX_KEPT:
            _kept.clear()
        _kept[der] = _read(der, certificate)
    return _kept[der]


def _read(der: bytes, lenient: crypto.X509) -> Certificate:
    dates = _instant(lenient.get_notBefore()), _instant(lenient.get_notAfter())
    basics = Certificate(der, sha256(der).hexdigest(), lenient.get_serial_number(), *dates)
    try:
        parsed = x509.load_der_x509_certificate(der)
        extensions = {type(extension.value): extension.value for extension in parsed.extensions}
        alternatives = list(extensions.get(x509.SubjectAlternativeName, ()))
        return basics._replace(
            readable=True,
            subject=_label(parsed.subject),
            issuer=_label(parsed.issuer),
            names=tuple(
                name.value.lower().removesuffix(".")
                for name in alternatives
                if isinstance(name, x509.DNSName)
            ),
            addresses=tuple(str(name.value) for name in alternatives if isinstance(name, x509.IPAddress)),
            crl_url=_crl_url(extensions.get(x509.CRLDistributionPoints, ())),
        )
    except _UNREADABLE:
        return basics


def _instant(text: bytes | None) -> int:
    """From the form 20270101120000Z."""
    digits = (text or b"").decode()
    return int(datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}").timestamp())


def _label(name: x509.Name) -> str:
    """Such as `Let's Encrypt R11`."""
    attributes = {attribute.oid: str(attribute.value) for attribute in name}
    organisation = attributes.get(x509.NameOID.ORGANIZATION_NAME, "")
    common = attributes.get(x509.NameOID.COMMON_NAME, "")
    repeated = common.split()[:1] == organisation.split()[:1]
    label = common if repeated else f"{organisation} {common}".strip()
    return printable(label, _MAX_LABEL_CHARS) or _UNNAMED


def _crl_url(points: Iterable[x509.DistributionPoint]) -> str | None:
    urls = (
        name.value
        for point in points
        for name in point.full_name or ()
        if isinstance(name, x509.UniformResourceIdentifier)
    )
    return next((url for url in urls if url.lower().startswith(("http://", "https://"))), None)
