"""Each minute: dispatch, send a canary, and sweep. Together they take one place of Lambda's concurrency."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from farwatch_functions import canary, dispatch, sweep
from farwatch_functions.observability import logger


def handler(event: dict[str, Any], context: LambdaContext) -> None:
    """Dispatch goes first, so nothing delays it. A step that fails does not stop the others.

    The invocation then fails too, because the `dispatcher-silent` alarm reads Lambda's own count of errors.
    """
    errors = []
    for step in (dispatch, canary, sweep):
        try:
            step.handler(event, context)
        except Exception as error:
            logger.exception("%s failed", step.__name__)
            errors.append(error)
    if errors:
        raise errors[0]
