"""Publish status pages, and mail their subscribers."""

import msgspec
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes import SQSEvent, event_source
from aws_lambda_powertools.utilities.typing import LambdaContext

from farwatch.mail.feedback import Feedback, note_feedback
from farwatch.status_pages.publish import publish
from farwatch.status_pages.schedule import Publish, Send
from farwatch.status_pages.send import send_lane
from farwatch_functions import runtime
from farwatch_functions.batches import consume
from farwatch_functions.observability import logger


class _Origin(msgspec.Struct, rename="camel"):
    event_type: str | None = None
    """Only the messages of SES have one."""


_ORIGIN = msgspec.json.Decoder(_Origin)
_MESSAGE = msgspec.json.Decoder(Publish | Send)


@logger.inject_lambda_context
@event_source(data_class=SQSEvent)
def handler(event: SQSEvent, context: LambdaContext) -> PartialItemFailureResponse:
    current = runtime.current()

    def handle(body: str) -> None:
        if _ORIGIN.decode(body).event_type:
            note_feedback(current.backend, msgspec.json.decode(body, type=Feedback))
            return
        message = _MESSAGE.decode(body)
        if isinstance(message, Publish):
            publish(current.backend, message)
        else:
            send_lane(current.backend, current.network, message)

    return consume(current.backend, event, handle)
