"""Each minute: send the coming work to the regions."""

from aws_lambda_powertools.utilities.data_classes import EventBridgeEvent, event_source
from aws_lambda_powertools.utilities.typing import LambdaContext

from farwatch.fields.times import to_ms
from farwatch.monitors.dispatch import dispatch
from farwatch_functions import runtime
from farwatch_functions.observability import count, logger


@logger.inject_lambda_context
@event_source(data_class=EventBridgeEvent)
def handler(event: EventBridgeEvent, context: LambdaContext) -> None:
    scheduled_ms = to_ms(event.time)
    done = dispatch(runtime.current().backend, scheduled_ms)
    if done.stale_locations:
        logger.warning("stale locations: %s", ", ".join(done.stale_locations))
        count(StaleLocations=len(done.stale_locations))
