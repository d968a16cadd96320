"""Slack's incoming webhooks. Plain-text blocks are read for neither markup nor mentions."""

import html
from functools import partial
from typing import Any

from farwatch.alerts.alert import Alert, Sender
from farwatch.alerts.channels.post import post_json
from farwatch.channels.types import SlackChannel

_MAX_SECTION_CHARS = 3000
_MARKS = {"critical": "🔴", "warning": "🟠", "good": "🟢", "info": "🔵"}
_escape = partial(html.escape, quote=False)


def send(channel: SlackChannel, alert: Alert, sender: Sender) -> None:
    title = f"{_MARKS[alert.tone]} {_escape(alert.title)}"
    blocks: list[dict[str, Any]] = [
        {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
        for text in (title, alert.text(_MAX_SECTION_CHARS, _escape))
        if text
    ]
    if links := [
        {"type": "mrkdwn", "text": f"<{_escape(url)}|{label}>"} for label, url in alert.links.items()
    ]:
        blocks.append({"type": "context", "elements": links})
    message = {"text": title, "mrkdwn": False, "unfurl_links": False, "blocks": blocks}
    post_json(sender, channel.url.get_secret_value(), message)
