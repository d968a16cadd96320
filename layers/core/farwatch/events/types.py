"""The events that channels hear, and which of them end which."""

from fnmatch import fnmatchcase

from farwatch.fields.problems import unknown_key

DOWN = "monitor.down"
DEGRADED = "monitor.degraded"
REMINDER = "incident.reminder"
PAST_OUTAGE = "incident.past"
ACKNOWLEDGED = "incident.acknowledged"
UNOBSERVED = "monitors.unobserved"
OBSERVED = "monitors.observed"
CHANNEL_FAILING = "channel.failing"
CHANNEL_RECOVERED = "channel.recovered"
NEVER_PINGED = "heartbeat.never_pinged"
TEST = "channel.test"
WITHDRAWN = "alert.withdrawn"
"""Its subject is no longer watched. Only those who heard of a trouble hear this, so none can ask for it."""

ENDS: dict[str, tuple[str, ...]] = {
    "monitor.recovered": (DOWN,),
    "incident.closed": (DOWN,),
    "monitor.up": (DEGRADED,),
    "certificate.recovered": ("certificate.invalid",),
    OBSERVED: (UNOBSERVED,),
    "node.back": ("node.silent", "node.blind", "location.stale"),
    CHANNEL_RECOVERED: (CHANNEL_FAILING,),
}
"""Whoever heard of a trouble hears the event that ends it."""
TROUBLES = tuple(dict.fromkeys(trouble for troubles in ENDS.values() for trouble in troubles))

EVENT_TYPES = (
    *TROUBLES,
    *ENDS,
    REMINDER,
    ACKNOWLEDGED,
    PAST_OUTAGE,
    "certificate.expiring",
    "domain.expiring",
    "dns.changed",
    NEVER_PINGED,
)


def check_event_pattern(pattern: str) -> str:
    """A misspelt type would silence a channel, so it is refused."""
    if not any(fnmatchcase(kind, pattern) for kind in EVENT_TYPES):
        raise ValueError(unknown_key(pattern, EVENT_TYPES).replace("key", "type of event", 1))
    return pattern
