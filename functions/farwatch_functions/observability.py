"""Logs and metrics. Both are billed by volume: never a line per check, or a metric per monitor."""

import logging
import os

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

NAMESPACE = "Farwatch"
ON_LAMBDA = "AWS_LAMBDA_FUNCTION_NAME" in os.environ

# Off Lambda, records reach whatever handlers the process has set up, as the layer's own do.
logger = Logger(service="farwatch.functions", logger_handler=None if ON_LAMBDA else logging.NullHandler())
if ON_LAMBDA:
    # Powertools' own helper for this skips a logger's parent, which the layer's logger is.
    for _each in (logging.getLogger("farwatch"), logging.getLogger(logger.name)):
        _each.setLevel(logger.log_level)
        _each.handlers, _each.propagate = [logger.registered_handler], False


def count(**counts: int) -> None:
    """Publish CloudWatch metrics. Each is billed for the hours in which it is, so count only trouble."""
    if ON_LAMBDA:
        metrics = EphemeralMetrics(namespace=NAMESPACE, service=os.environ["FARWATCH_DEPLOYMENT"])
        for name, value in counts.items():
            metrics.add_metric(name, MetricUnit.Count, value)
        metrics.flush_metrics()
