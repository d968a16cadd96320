"""In each region: run work and rechecks."""

import msgspec
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes import SQSEvent, event_source
from aws_lambda_powertools.utilities.typing import LambdaContext

from farwatch.checks.model import MAX_TIMEOUT_S
from farwatch.probe.run import refuse_if_foreign, run_work
from farwatch.results.work import Work
from farwatch_functions import runtime
from farwatch_functions.batches import consume
from farwatch_functions.observability import logger

_RESERVE_S = MAX_TIMEOUT_S + 30
"""The last check to start must still end, test the node and be handed in."""


@logger.inject_lambda_context
@event_source(data_class=SQSEvent)
def handler(event: SQSEvent, context: LambdaContext) -> PartialItemFailureResponse:
    current = runtime.current()
    region = context.invoked_function_arn.split(":")[3]
    works: list[Work] = []
    reply = consume(
        current.backend,
        event,
        lambda body: works.append(refuse_if_foreign(msgspec.json.decode(body, type=Work), region)),
    )
    if works:
        run_work(
            current.backend,
            current.engine,
            region,
            works,
            context.get_remaining_time_in_millis() / 1000 - _RESERVE_S,
        )
    return reply
