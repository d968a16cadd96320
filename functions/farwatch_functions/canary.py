"""Each minute: count missed checks, and send a canary. Now and then: count what has been set aside."""

from datetime import datetime

from aws_lambda_powertools.utilities.data_classes import EventBridgeEvent, event_source
from aws_lambda_powertools.utilities.typing import LambdaContext

from farwatch.monitors.coverage import measure_coverage
from farwatch.self_monitoring.canary import release_canary
from farwatch.self_monitoring.depths import SURVEY_EVERY_MINUTES, count_set_aside
from farwatch_functions import runtime
from farwatch_functions.observability import count, logger


@logger.inject_lambda_context
@event_source(data_class=EventBridgeEvent)
def handler(event: EventBridgeEvent, context: LambdaContext) -> None:
    backend = runtime.current().backend
    coverage = measure_coverage(backend)
    release_canary(backend, coverage)
    # A metric is billed for the hours in which it is published, and these two alarms read silence as zero.
    if missed := sum(shortfall.due - shortfall.recorded for shortfall in coverage.shortfalls):
        logger.warning("checks are being missed: %s", coverage.shortfalls)
        count(MissedChecks=missed)
    surveying = datetime.fromisoformat(event.time).minute % SURVEY_EVERY_MINUTES == 0
    if surveying and (set_aside := count_set_aside(backend)):
        count(SetAside=set_aside)
