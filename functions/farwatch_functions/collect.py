"""Record what the regions report about on-demand jobs."""

import msgspec
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes import SQSEvent, event_source
from aws_lambda_powertools.utilities.typing import LambdaContext

from farwatch.jobs.record import record_report
from farwatch.results.job import RegionReport
from farwatch_functions import runtime
from farwatch_functions.batches import consume
from farwatch_functions.observability import logger


@logger.inject_lambda_context
@event_source(data_class=SQSEvent)
def handler(event: SQSEvent, context: LambdaContext) -> PartialItemFailureResponse:
    backend = runtime.current().backend

    def handle(body: str) -> None:
        message = msgspec.json.decode(body, type=RegionReport)
        record_report(backend, message.location, message.report)

    return consume(backend, event, handle)
