"""What SES reports after it has taken a mail, and whom we then stop mailing.

AWS pauses an account whose mail bounces or is marked as spam, and that would stop alerts too.
"""

from collections.abc import Iterable
from email.utils import parseaddr
from typing import Literal

from msgspec import Struct

from farwatch.backends import Backend
from farwatch.fields.times import DAY_MS, MINUTE_MS, describe_time
from farwatch.mail.refusal import Refusal
from farwatch.store.collection import Collection

MailKind = Literal["alert", "confirmation", "other"]
"""Any stranger can cause a confirmation to be sent, to any address."""

KIND_TAG = "farwatch-kind"
DROPPED_FOR_MS = 90 * DAY_MS
CONFIRMATIONS_PER_MINUTE = 5
"""So that the first bounces are known before many more are sent."""
BAD_CONFIRMATIONS_PER_DAY = 5


class _Bounce(Struct, rename="camel"):
    bounce_type: str


class _Complaint(Struct, rename="camel"):
    complaint_feedback_type: str | None = None


class _Mail(Struct):
    destination: list[str]
    tags: dict[str, list[str]] = {}


class Feedback(Struct, rename="camel"):
    """An event record of a configuration set, as SES publishes it to SNS."""

    event_type: str
    mail: _Mail
    bounce: _Bounce | None = None
    complaint: _Complaint | None = None


class Dropped(Struct):
    address: str
    reason: Literal["bounced", "was marked as spam"]
    at_ms: int
    stops_alerts: bool
    """False after a complaint about other mail, which a stranger could have caused."""
    missed_alert: bool = False

    @property
    def cause(self) -> str:
        return f"mail to it {self.reason} at {describe_time(self.at_ms)}, so no more is sent"


DROPPED = Collection(
    "mail-dropped", "{address}", Dropped, "An address that bounced or complained, for 90 days"
)
_CONFIRMATIONS = Collection(
    "mail-confirmations", "sent#{minute}", int, "Confirmations that SES got in a minute"
)
_BAD_CONFIRMATIONS = Collection(
    "mail-confirmations", "bad#{address}", int, "When a confirmation bounced or drew a complaint, for a day"
)


def note_feedback(backend: Backend, feedback: Feedback) -> None:
    """Safe to repeat. Each mail has one recipient, who is dropped even if they forward it elsewhere."""
    bounced = bool(feedback.bounce and feedback.bounce.bounce_type == "Permanent")
    complained = bool(feedback.complaint and feedback.complaint.complaint_feedback_type != "not-spam")
    if not (bounced or complained):
        return
    kinds, now_ms = feedback.mail.tags.get(KIND_TAG, []), backend.clock.now_ms()
    for address in (parseaddr(each)[1].lower() for each in feedback.mail.destination):
        new = Dropped(
            address,
            "bounced" if bounced else "was marked as spam",
            now_ms,
            stops_alerts=bounced or "alert" in kinds,
            missed_alert="alert" in kinds,
        )
        _drop(backend, new)
        if "confirmation" in kinds:
            backend.table.write(_BAD_CONFIRMATIONS.put(now_ms, address, expires_ms=now_ms + DAY_MS))


def _drop(backend: Backend, new: Dropped) -> None:
    def stricter(old: Dropped | None) -> Dropped:
        return max(new, old or new, key=lambda each: (each.stops_alerts, each.missed_alert))

    DROPPED.update(backend, stricter, new.address, expires_ms=new.at_ms + DROPPED_FOR_MS)


def refuse_dropped(backend: Backend, addresses: Iterable[str], kind: MailKind) -> dict[str, Refusal]:
    refusals = {}
    for address in addresses:
        stored = DROPPED.get(backend, address.lower())
        if not stored or (kind == "alert" and not stored.value.stops_alerts):
            continue
        dropped = stored.value
        if kind == "alert" and not dropped.missed_alert:
            dropped.missed_alert = True
            backend.table.write(
                DROPPED.put(dropped, dropped.address, expires_ms=dropped.at_ms + DROPPED_FOR_MS)
            )
        refusals[address] = Refusal(dropped.cause, permanent=True, dropped=True)
    return refusals


def hold_confirmation(backend: Backend) -> Refusal | None:
    """Dropping is not enough here, since a stranger can name a new address each time."""
    now_ms = backend.clock.now_ms()
    if len(bad := _BAD_CONFIRMATIONS.values(backend)) >= BAD_CONFIRMATIONS_PER_DAY:
        cause = f"{len(bad)} confirmations have bounced or been marked as spam within a day"
        return Refusal(cause, general=True, retry_after_s=(min(bad) + DAY_MS - now_ms) // 1000 + 1)
    minute = now_ms // MINUTE_MS
    sent = _CONFIRMATIONS.update(
        backend, lambda count: (count or 0) + 1, minute, expires_ms=(minute + 1) * MINUTE_MS
    )
    if sent > CONFIRMATIONS_PER_MINUTE:
        cause = f"only {CONFIRMATIONS_PER_MINUTE} confirmations are sent in a minute"
        return Refusal(cause, general=True, retry_after_s=60)
    return None
