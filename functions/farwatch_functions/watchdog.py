"""Each minute, in a second region: say whether a canary has lately passed through the home region."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from farwatch.self_monitoring.canary import is_home_alive
from farwatch_functions import runtime
from farwatch_functions.observability import count, logger


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, bool]:
    alive = is_home_alive(runtime.current().backend)
    count(HomeAlive=int(alive))
    return {"alive": alive}
