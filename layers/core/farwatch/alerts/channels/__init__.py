"""One module per type of channel, each with `send(channel, alert, sender)`."""

from importlib import import_module

from farwatch.alerts.alert import Alert, Sender
from farwatch.channels.model import ChannelBase

STRUCTURED = frozenset({"webhook", "sns", "pagerduty"})
"""The types that need an alert's `payload`."""


def send(channel: ChannelBase, alert: Alert, sender: Sender) -> None:
    """Raises `Undelivered`."""
    import_module(f"{__name__}.{channel.type}").send(channel, alert, sender)
