"""What a check learnt about its target, beyond whether it is up. Instants are Unix seconds."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct

Validity = Literal["valid", "invalid", "unknown"]

MAX_SUBJECT_NAMES = 10
MAX_OTHER_CERTIFICATES = 7
MAX_ANSWERS = 20
MAX_STEPS = 10
CLEANUP = "clean-up"
"""The name of a flow's last request, which does not count in its time."""
MAX_ANSWER_CHARS = 200


def format_instant(instant_s: int) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=instant_s)
    return f"{moment:%Y-%m-%d %H:%M} UTC"


class CertificateFacts(Struct, frozen=True, omit_defaults=True, gc=False):
    dates: Validity
    chain: Validity
    names: Validity
    issuer: str
    subject_names: tuple[str, ...]
    """The first `MAX_SUBJECT_NAMES`."""
    not_before: int
    not_after: int
    """Of the server's own certificate, as is `not_before`."""
    expires: int
    """The date to warn about: the earliest `not_after` on the path that a client verifies."""
    fingerprint: str
    """SHA-256, in hexadecimal."""
    address: str
    expires_with: str | None = None
    """The authority whose certificate sets `expires`, when it ends before the server's own."""
    host: str | None = None
    """The host that showed it, if the monitor's own host only redirects there."""
    others: "tuple[CertificateFacts, ...]" = ()
    """The different certificates of other addresses and hosts, without their `subject_names`."""
    unreachable: tuple[str, ...] = ()
    """The addresses that showed no certificate."""

    @property
    def invalid(self) -> bool:
        return "invalid" in (self.dates, self.chain, self.names)


class DnsFacts(Struct, frozen=True, gc=False):
    """Present whenever a name server gave an answer, even that there are no records."""

    answers: tuple[str, ...]
    """Normalised and sorted: the first `MAX_ANSWERS`, each cut to `MAX_ANSWER_CHARS`."""
    count: int
    digest: str
    """Of the whole answer, uncut. Compare this to tell whether the answer has changed."""


class DomainFacts(Struct, frozen=True, omit_defaults=True, gc=False):
    """Present whenever the registry gave an answer."""

    name: str
    """The registered domain: `example.co.uk` for `www.example.co.uk`."""
    registered: bool
    expires: int | None = None
    registrar: str | None = None


class PingFacts(Struct, frozen=True, omit_defaults=True, gc=False):
    address: str
    sent: int
    received: int
    min_us: int | None = None
    mean_us: int | None = None
    max_us: int | None = None


class StepFacts(Struct, frozen=True, omit_defaults=True, gc=False):
    """One request of a flow, with its phases in the order of `Timings`."""

    name: str
    passed: bool
    status_code: int | None = None
    dns_us: int | None = None
    connect_us: int | None = None
    tls_us: int | None = None
    first_byte_us: int | None = None
    download_us: int | None = None
    total_us: int = 0

    @property
    def phases_us(self) -> dict[str, int | None]:
        return {
            "DNS": self.dns_us,
            "connect": self.connect_us,
            "TLS": self.tls_us,
            "first byte": self.first_byte_us,
            "download": self.download_us,
        }


class Facts(Struct, omit_defaults=True):
    certificate: CertificateFacts | None = None
    dns: DnsFacts | None = None
    domain: DomainFacts | None = None
    ping: PingFacts | None = None
    steps: tuple[StepFacts, ...] = ()
    """Those that ran, and then the clean-up."""
