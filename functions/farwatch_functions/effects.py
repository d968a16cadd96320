"""The one list of what events do besides alerting. Each module is imported when its first event comes."""

from importlib import import_module

from farwatch.alerts.effects import Effect, Effects
from farwatch.alerts.withdraw import withdraw_warnings
from farwatch.backends import Backend
from farwatch.events.outbox import Event
from farwatch.incidents.apply import review
from farwatch.monitors.record import MonitorRef
from farwatch.monitors.store import STOPPED
from farwatch.status_pages.schedule import on_change, on_edited
from farwatch.status_pages.store import EDITED
from farwatch.workspaces.lifecycle import DELETED
from farwatch.workspaces.links import MAIL_LINK
from farwatch.workspaces.plans import PLAN_CHANGED
from farwatch_functions import runtime

_SHOWN_ON_STATUS_PAGES = (
    "monitor.down",
    "monitor.recovered",
    "monitor.degraded",
    "monitor.up",
    "incident.closed",
    "monitors.unobserved",
    "monitors.observed",
)


def _lazily(reference: str) -> Effect:
    """`module:function`."""
    module, _, name = reference.partition(":")
    return lambda backend, event: getattr(import_module(module), name)(backend, event)


def _review_stopped(backend: Backend, event: Event) -> None:
    ref = MonitorRef(event.workspace, event.data["monitor"])
    review(backend, [ref])
    withdraw_warnings(backend, ref, event.at_ms)


def _mail_link(backend: Backend, event: Event) -> None:
    from farwatch.workspaces.link_mail import mail_link

    mail_link(backend, runtime.current().network, event)


EFFECTS = Effects(
    instead={
        MAIL_LINK: _mail_link,
        STOPPED: _review_stopped,
        EDITED: on_edited,
        PLAN_CHANGED: _lazily("farwatch.monitors.enforce_plans:on_plan_changed"),
        DELETED: _lazily("farwatch.purge:on_workspace_deleted"),
    },
    listeners=dict.fromkeys(_SHOWN_ON_STATUS_PAGES, (on_change,)),
)
