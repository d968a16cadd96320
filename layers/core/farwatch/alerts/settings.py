"""What the operator decides about alerts. No tenant can change it."""

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase

from farwatch.mail.settings import MailSettings, mail_settings


@dataclass(frozen=True)
class AlertSettings(MailSettings):
    sns_topics: tuple[str, ...]
    """Patterns of ARNs, in which `{workspace}` stands for the id of the channel's workspace."""

    def allows_topic(self, workspace: str, arn: str) -> bool:
        return any(fnmatchcase(arn, pattern.replace("{workspace}", workspace)) for pattern in self.sns_topics)


def alert_settings() -> AlertSettings:
    """Raises `BadInput`, naming the variable."""
    topics = os.environ.get("FARWATCH_SNS_TOPICS", "").replace(",", " ").split()
    return AlertSettings(**vars(mail_settings()), sns_topics=tuple(topics))
