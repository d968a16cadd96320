"""In each region: run the tests of on-demand jobs, and send their reports home."""

import msgspec
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes import SQSEvent, event_source
from aws_lambda_powertools.utilities.typing import LambdaContext

from farwatch.backends.queues import PARTS, Message
from farwatch.jobs.run import run_order
from farwatch.jobs.tracer import Tracer
from farwatch.locations.job_orders import open_order
from farwatch.results.job import Order, RegionReport, Report
from farwatch_functions import runtime
from farwatch_functions.batches import consume
from farwatch_functions.observability import logger

_TRACER = Tracer()


@logger.inject_lambda_context
@event_source(data_class=SQSEvent)
def handler(event: SQSEvent, context: LambdaContext) -> PartialItemFailureResponse:
    current = runtime.current()
    # Reports are labelled with where they really ran, whatever the order says.
    region = context.invoked_function_arn.split(":")[3]

    def send(report: Report) -> None:
        current.backend.queues.send(
            PARTS, [Message(msgspec.json.encode(RegionReport(region, report)).decode())]
        )

    def handle(body: str) -> None:
        order = open_order(current.backend, msgspec.json.decode(body, type=Order))
        run_order(current.engine, _TRACER, order, send)

    return consume(current.backend, event, handle)
