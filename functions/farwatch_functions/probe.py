"""In each region: run work, rechecks and on-demand jobs."""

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


class _Kind(msgspec.Struct):
    """Neither `Work` nor `Order` has a tag. Only an order names a job."""

    job: str = ""


@logger.inject_lambda_context
@event_source(data_class=SQSEvent)
def handler(event: SQSEvent, context: LambdaContext) -> PartialItemFailureResponse:
    current = runtime.current()
    region = context.invoked_function_arn.split(":")[3]
    works: list[Work] = []

    def handle(body: str) -> None:
        if msgspec.json.decode(body, type=_Kind).job:
            from farwatch_functions.job import run_job  # Rare, so a cold start does not pay for it.

            run_job(current, region, body)
        else:
            works.append(refuse_if_foreign(msgspec.json.decode(body, type=Work), region))

    reply = consume(current.backend, event, handle)
    if works:
        run_work(
            current.backend,
            current.engine,
            region,
            works,
            context.get_remaining_time_in_millis() / 1000 - _RESERVE_S,
        )
    return reply
