"""The ways in which a check ends early."""

import errno

from farwatch.fields.base import printable
from farwatch.results.diagnosis import Diagnosis
from farwatch.results.facts import Facts
from farwatch.results.outcome import MAX_DETAIL_CHARS, Outcome, Status, Timings

OUR_ERRNOS = frozenset(
    {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT}
)
"""Failures of this machine, whatever the target."""

CERTIFICATE_ERRORS = {
    9: "tls_not_yet_valid",
    10: "tls_expired",
    18: "tls_untrusted",
    19: "tls_untrusted",
    20: "tls_incomplete_chain",
    21: "tls_incomplete_chain",
}
"""The codes of OpenSSL's X509_V_ERR numbers. Any other is `tls_invalid`."""


class Failure(Exception):
    """The target failed. `error` is a stable code, and `detail` holds no secret."""

    status: Status = "down"

    def __init__(self, error: str, detail: str, *, doubtful: bool = False) -> None:
        super().__init__(detail)
        self.error = error
        self.detail = detail
        self.doubtful = doubtful
        """A node with no network would see the same, so it must test itself before reporting it."""
        self.blind = False
        self.timings: Timings | None = None
        self.status_code: int | None = None
        self.diagnosis: Diagnosis | None = None
        self.facts: Facts | None = None

    def outcome(self, elapsed_us: int) -> Outcome:
        return Outcome(
            self.status,
            timings=self.timings or Timings(total=elapsed_us),
            status_code=self.status_code,
            error=self.error,
            detail=printable(self.detail, MAX_DETAIL_CHARS),
            diagnosis=self.diagnosis,
            facts=self.facts,
            blind=self.blind,
        )

    def blinded(self, reason: str) -> "Failure":
        """The same failure, as seen by a node that has failed its self-test."""
        unseen = self.copy()
        unseen.status, unseen.blind = "unknown", True
        unseen.detail = f"{self.detail[:300]} (not counted: this location is blind, as {reason})"
        return unseen

    def copy(self) -> "Failure":
        """For a failure that several checks share, as each adds its own timings."""
        twin = type(self).__new__(type(self), self.detail)
        vars(twin).update(vars(self))
        return twin


class Unobserved(Failure):
    """We could not look. Never the target's fault."""

    status: Status = "unknown"
