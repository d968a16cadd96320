"""Deleting a channel, and the monitors that this affects."""

from functools import cache

from msgspec import Struct

from farwatch.alerts.audience import hears_outages
from farwatch.backends import Backend
from farwatch.channels.resource import CHANNEL_RESOURCE
from farwatch.channels.store import CHANNELS, Channel
from farwatch.monitors.listing import Listed, every_line
from farwatch.workspaces.access import Actor


class Affected(Struct, gc=False):
    monitor: Listed
    silenced: bool
    """No other channel would hear of its outages."""


def delete_channel(backend: Backend, actor: Actor, channel: str, expect: str | None = None) -> list[Affected]:
    """Alerts that it has yet to send are dropped."""
    found = CHANNEL_RESOURCE.find(backend, actor, channel).value
    affected = affected_by_removal(backend, found)
    CHANNEL_RESOURCE.delete(backend, actor, found.id, expect, monitors=len(affected))
    return affected


def affected_by_removal(backend: Backend, channel: Channel) -> list[Affected]:
    """Monitors that name it, and those whose outages only it hears. In order of name."""
    others = [other.route for other in CHANNELS.values(backend, channel.workspace) if other.id != channel.id]
    route = channel.route

    @cache
    def effect(channels: tuple[str, ...] | None, tags: tuple[str, ...]) -> tuple[bool, bool]:
        silenced = not any(hears_outages(other, channels, tags) for other in others)
        relies = silenced and hears_outages(route, channels, tags)
        return relies or channel.name in (channels or ()), silenced

    affected = []
    for line in every_line(backend, channel.workspace)[1]:
        matters, silenced = effect(line.channels, line.tags)
        if matters:
            affected.append(Affected(line, silenced))
    return sorted(affected, key=lambda one: one.monitor.name)
