"""Each minute, in a second region: say whether a canary has lately passed through the home region."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from farwatch.self_monitoring.canary import is_home_alive
from farwatch_functions import runtime
from farwatch_functions.observability import logger


class HomeQuiet(Exception):
    pass


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, bool]:
    """It says no by failing: Lambda counts errors free of charge, and the `home-quiet` alarm reads those."""
    if not is_home_alive(runtime.current().backend):
        raise HomeQuiet("no canary has lately passed through the home region")
    return {"alive": True}
