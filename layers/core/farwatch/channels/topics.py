"""The SNS topics that the operator lets channels publish to."""

import os
from fnmatch import fnmatchcase


def allows_topic(workspace: str, arn: str) -> bool:
    """In the operator's patterns, `{workspace}` stands for the id of the channel's workspace."""
    patterns = os.environ.get("FARWATCH_SNS_TOPICS", "").replace(",", " ").split()
    return any(fnmatchcase(arn, pattern.replace("{workspace}", workspace)) for pattern in patterns)
