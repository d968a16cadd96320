"""How maintenance windows are written."""

from typing import Any

from farwatch.monitors.section import MONITOR_SECTION
from farwatch.resources.section import Reference, Section


def _model() -> Any:
    from farwatch.maintenance.model import MaintenanceWindow

    return MaintenanceWindow


def _resource() -> Any:
    from farwatch.maintenance.resource import WINDOW_RESOURCE

    return WINDOW_RESOURCE


WINDOW_SECTION = Section(
    "maintenance",
    "maintenance window",
    _model,
    _resource,
    references=(Reference("monitors", MONITOR_SECTION, by_id=True),),
    limiting=("monitors", "tags", "days"),
)
