"""Telegram's Bot API. The text is marked as preformatted, or `@name` and `/command` would come alive."""

from farwatch.alerts.alert import Alert, Sender
from farwatch.alerts.channels.post import post_json
from farwatch.channels.types import TelegramChannel

_MAX_CHARS = 4096


def send(channel: TelegramChannel, alert: Alert, sender: Sender) -> None:
    link = "".join(f"\n{line}" for line in alert.link_lines)
    text = f"{alert.title}\n{alert.text(_MAX_CHARS - len(f'{alert.title} {link}'.encode()))}".strip()
    message = {
        "chat_id": channel.chat_id,
        "text": text + link,
        "entities": [{"type": "pre", "offset": 0, "length": len(text.encode("utf-16-le")) // 2}],
        "link_preview_options": {"is_disabled": True},
        **({"message_thread_id": channel.thread_id} if channel.thread_id else {}),
    }
    post_json(sender, f"{channel.url}/bot{channel.token.get_secret_value()}/sendMessage", message)
