"""What an event does besides alerting. The notify function supplies the tables, which name later stages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from farwatch.backends import Backend
from farwatch.events.outbox import Event

Effect = Callable[[Backend, Event], None]
"""Safe to repeat, also side by side. If it raises, it is tried again, and its subject's later events wait."""


@dataclass(frozen=True)
class Effects:
    instead: Mapping[str, Effect]
    """By type of event. These are requests from one stage to another, and no channel hears them."""
    listeners: Mapping[str, Sequence[Effect]]
    """By type of event. They run on a copy of it, so that one that is slow or broken delays no alert."""
