"""PagerDuty's Events API v2. A trouble is triggered, acknowledged and resolved under one key."""

from typing import Any

from farwatch.alerts.alert import Alert, Sender
from farwatch.alerts.channels.post import post_json
from farwatch.channels.types import PagerDutyChannel
from farwatch.events.types import ACKNOWLEDGED, DOWN, REMINDER, TEST, TYPES, is_an_end


def send(channel: PagerDutyChannel, alert: Alert, sender: Sender) -> None:
    def enqueue(action: str, trouble: str, **fields: Any) -> None:
        event = {
            "routing_key": channel.routing_key.get_secret_value(),
            "event_action": action,
            "dedup_key": _key(alert, trouble),
            **fields,
        }
        post_json(sender, f"{channel.url}/v2/enqueue", event)

    if is_an_end(alert.type):
        for trouble in alert.ends or TYPES[alert.type].ends:
            enqueue("resolve", trouble)
    elif alert.type == ACKNOWLEDGED:
        enqueue("acknowledge", DOWN)
    else:
        enqueue("trigger", DOWN if alert.type == REMINDER else alert.type, **_trigger(alert))
        if alert.type == TEST:
            enqueue("resolve", TEST)


def _key(alert: Alert, trouble: str) -> str:
    if trouble == DOWN:
        return f"farwatch-{(alert.payload or {})['data']['incident']['id']}"
    return f"farwatch-{alert.subject}-{trouble}"


def _trigger(alert: Alert) -> dict[str, Any]:
    event = alert.payload or {}
    monitor = event["data"].get("monitor", {})
    return {
        "payload": {
            "summary": f"{alert.title}: {alert.lines[0]}" if alert.tone == "critical" else alert.title,
            "source": monitor.get("target", "farwatch")[:255],
            "severity": alert.tone,
            "timestamp": event["timestamp"],
            "class": alert.type,
            "custom_details": {"details": "\n".join(alert.lines), "event": alert.id},
        },
        "client": "Farwatch",
        "links": [{"href": url, "text": label} for label, url in alert.links.items()],
    }
