"""Every type of event, declared once. Routing, wording and the webhook reference all read these."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal

from farwatch.events import payloads
from farwatch.events.payloads import Payload, StatusChange
from farwatch.fields.problems import unknown_key

Tone = Literal["critical", "warning", "good", "info"]
Audience = Literal["monitor", "operators", "fixed", "nobody"]
"""Who hears it: its monitor's channels, the channels without tags, channels that Farwatch picks, or none."""


@dataclass(frozen=True)
class EventType:
    payload: type[Payload]
    audience: Audience
    meaning: str
    ends: tuple[str, ...] = ()
    """The troubles that it ends. Whoever heard of one of them hears this."""
    tone: Tone = "warning"
    state: str = ""
    """For a `StatusChange`: what an alert says that the monitor is."""
    urgent: bool = False
    """A channel's hourly limit does not hold it back."""


TYPES: dict[str, EventType] = {}


def _declare(name: str, payload: type[Payload], audience: Audience, meaning: str, **more: Any) -> str:
    more.setdefault("tone", "good" if "ends" in more else "warning")
    TYPES[name] = EventType(payload, audience, meaning, **more)
    return name


DOWN = _declare(
    "monitor.down", StatusChange, "monitor", "An incident opens.", state="down", tone="critical", urgent=True
)
RECOVERED = _declare(
    "monitor.recovered", StatusChange, "monitor", "Success is confirmed.", state="recovered", ends=(DOWN,)
)
CLOSED = _declare(
    "incident.closed",
    StatusChange,
    "monitor",
    "The monitor is paused, deleted or retargeted, as `incident.close_reason` says.",
    state="closed",
    tone="info",
    ends=(DOWN,),
)
REMINDER = _declare(
    "incident.reminder",
    StatusChange,
    "monitor",
    "`remind_every` has passed.",
    state="still down",
    tone="critical",
)
ACKNOWLEDGED = _declare(
    "incident.acknowledged",
    StatusChange,
    "monitor",
    "Someone acknowledges an incident. Those who heard of it are told.",
    state="down and acknowledged",
    tone="info",
)
PAST_OUTAGE = _declare(
    "incident.past", payloads.PastOutage, "monitor", "A node that was cut off saw an outage that is over."
)
DEGRADED = _declare("monitor.degraded", StatusChange, "monitor", "It becomes degraded.", state="degraded")
UP = _declare(
    "monitor.up",
    StatusChange,
    "monitor",
    "It stops being degraded.",
    state="back to normal",
    ends=(DEGRADED,),
)
CERTIFICATE_INVALID = _declare(
    "certificate.invalid", payloads.CertificateChange, "monitor", "A certificate stops being valid."
)
CERTIFICATE_RECOVERED = _declare(
    "certificate.recovered",
    payloads.CertificateChange,
    "monitor",
    "It is valid again.",
    ends=(CERTIFICATE_INVALID,),
)
CERTIFICATE_EXPIRING = _declare(
    "certificate.expiring", payloads.CertificateExpiry, "monitor", "A certificate expires soon."
)
DOMAIN_EXPIRING = _declare("domain.expiring", payloads.DomainExpiry, "monitor", "A domain expires soon.")
DNS_CHANGED = _declare("dns.changed", payloads.DnsChange, "monitor", "A DNS answer changes.")
NEVER_PINGED = _declare(
    "heartbeat.never_pinged",
    payloads.MonitorNotice,
    "monitor",
    "A new or resumed heartbeat's first ping is overdue.",
)
FAST_BURN = _declare(
    "budget.fast_burn",
    payloads.BudgetBurn,
    "monitor",
    "Short failures would spend an objective's error budget within days.",
    tone="critical",
)
FAST_BURN_ENDED = _declare(
    "budget.fast_burn_ended", payloads.BudgetBurn, "monitor", "They stop or ease.", ends=(FAST_BURN,)
)
SLOW_BURN = _declare(
    "budget.slow_burn", payloads.BudgetBurn, "monitor", "They would spend it within 30 days."
)
SLOW_BURN_ENDED = _declare(
    "budget.slow_burn_ended", payloads.BudgetBurn, "monitor", "They stop or ease.", ends=(SLOW_BURN,)
)

UNOBSERVED = _declare(
    "monitors.unobserved",
    payloads.CoverageNotice,
    "operators",
    "Monitors have had no results for too long.",
    urgent=True,
)
OBSERVED = _declare(
    "monitors.observed",
    payloads.CoverageNotice,
    "operators",
    "Some have results again. The trouble ends when `remaining` is 0.",
    ends=(UNOBSERVED,),
)
NODE_SILENT = _declare("node.silent", payloads.LocationNotice, "operators", "A location stops reporting.")
NODE_BLIND = _declare("node.blind", payloads.LocationNotice, "operators", "A location fails its self-test.")
LOCATION_STALE = _declare(
    "location.stale", payloads.LocationNotice, "operators", "A location completes none of its work."
)
NODE_BACK = _declare(
    "node.back",
    payloads.LocationNotice,
    "operators",
    "It works again.",
    ends=(NODE_SILENT, NODE_BLIND, LOCATION_STALE),
)
CHANNEL_FAILING = _declare(
    "channel.failing", payloads.ChannelNotice, "operators", "Another channel's alerts are not arriving."
)
CHANNEL_RECOVERED = _declare(
    "channel.recovered", payloads.ChannelNotice, "operators", "They arrive again.", ends=(CHANNEL_FAILING,)
)
STANDBY_ACTIVE = _declare(
    "standby.active",
    payloads.StandbyNotice,
    "operators",
    "The standby takes over from the home region.",
    urgent=True,
)
STANDBY_IDLE = _declare(
    "standby.idle", payloads.StandbyNotice, "operators", "It has handed back.", ends=(STANDBY_ACTIVE,)
)
DISK_LOW = _declare(
    "disk.low",
    payloads.NoticeData,
    "operators",
    "The disk under `farwatch serve` is nearly full.",
    urgent=True,
)
DISK_RECOVERED = _declare(
    "disk.recovered", payloads.NoticeData, "operators", "It has room again.", ends=(DISK_LOW,)
)
BACKUP_FAILED = _declare(
    "backup.failed", payloads.NoticeData, "operators", "The daily backup of `farwatch serve` fails."
)
BACKUP_RECOVERED = _declare(
    "backup.recovered",
    payloads.NoticeData,
    "operators",
    "One is made again, or they are turned off.",
    ends=(BACKUP_FAILED,),
)

WITHDRAWN = _declare(
    "alert.withdrawn",
    payloads.Withdrawal,
    "fixed",
    "A warning's subject is no longer watched. Those who heard the warning are told.",
    tone="info",
)
TEST = _declare("channel.test", payloads.ChannelNotice, "fixed", "Someone tests this channel.", tone="info")

STOPPED = _declare(
    "monitor.stopped_or_moved",
    payloads.MonitorStopped,
    "nobody",
    "A monitor is paused, deleted or retargeted.",
)
COVERAGE_CHANGED = _declare("coverage.changed", Payload, "nobody", "The set of unobserved monitors changes.")
PAGE_EDITED = _declare("status_page.edited", payloads.PageEdit, "nobody", "A status page changes.")
MAIL_LINK = _declare("link.mail", payloads.LinkMail, "nobody", "A one-time link is to be mailed.")
PLAN_CHANGED = _declare("plan.changed", Payload, "nobody", "A workspace's limits change.")
WORKSPACE_DELETED = _declare("workspace.deleted", Payload, "nobody", "A workspace is deleted.")

TROUBLES = frozenset(trouble for kind in TYPES.values() for trouble in kind.ends)
EVENT_TYPES = tuple(name for name, kind in TYPES.items() if kind.audience in ("monitor", "operators"))
"""Those that a channel can ask for."""
FOR_CLIENTS = frozenset(
    {DOWN, RECOVERED, CLOSED, REMINDER, ACKNOWLEDGED, PAST_OUTAGE, DEGRADED, UP}
    | {CERTIFICATE_INVALID, CERTIFICATE_RECOVERED, CERTIFICATE_EXPIRING, DOMAIN_EXPIRING}
)
"""Those that a client's channel can hear. `alerts.for_clients` says how much of each."""


_UNKNOWN = EventType(payloads.UnknownNotice, "operators", "A later release stored it before a rollback.")


def type_named(name: str) -> EventType:
    return TYPES.get(name, _UNKNOWN)


def is_an_end(name: str) -> bool:
    return name == WITHDRAWN or bool(type_named(name).ends)


def check_event_pattern(pattern: str) -> str:
    """A misspelt type would silence a channel, so it is refused."""
    if not any(fnmatchcase(kind, pattern) for kind in EVENT_TYPES):
        raise ValueError(unknown_key(pattern, EVENT_TYPES).replace("key", "type of event", 1))
    return pattern
