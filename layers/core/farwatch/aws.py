"""Calls to SES and SNS, made with the deployment's own role."""

import threading
from functools import cache
from typing import Any

_REFUSES_THE_MESSAGE = {"InvalidParameter", "InvalidParameterValue", "BadRequestException"}
_building = threading.Lock()


class AwsError(Exception):
    """It has AWS's code alone, because AWS's text names the operator's account and role."""

    def __init__(self, cause: str, code: str | None = None) -> None:
        super().__init__(cause)
        self.code = code
        self.permanent = code in _REFUSES_THE_MESSAGE


@cache
def _client(service: str, region: str | None) -> Any:
    import boto3
    from botocore.config import Config

    config = Config(retries={"total_max_attempts": 1}, connect_timeout=3, read_timeout=7)
    session: Any = boto3.Session()
    return session.client(service, region, config=config)


def call_aws(service: str, region: str | None, operation: str, **parameters: Any) -> None:
    """Raises `AwsError`."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        with _building:
            client = _client(service, region)
        getattr(client, operation)(**parameters)
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "an error")
        raise AwsError(f"AWS answered {code}", code) from None
    except BotoCoreError as error:
        raise AwsError(f"AWS could not be asked: {type(error).__name__}") from None
