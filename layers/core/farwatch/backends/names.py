"""What a deployment's AWS resources are called. The CDK app and the running code both ask here."""

import re
from dataclasses import dataclass

from farwatch.backends.queues import Queue

# The bucket's name is the tightest fit: lowercase, and 63 characters in all.
_DEPLOYMENT = re.compile(r"[a-z0-9]([a-z0-9-]{0,22}[a-z0-9])?")


@dataclass(frozen=True)
class Names:
    deployment: str
    account: str
    home_region: str

    def __post_init__(self) -> None:
        if not _DEPLOYMENT.fullmatch(self.deployment):
            raise ValueError(
                f"a deployment's name is up to 24 lowercase letters, digits and inner hyphens, "
                f"not {self.deployment!r}"
            )

    @property
    def prefix(self) -> str:
        return f"farwatch-{self.deployment}"

    @property
    def table(self) -> str:
        return f"{self.prefix}-table"

    @property
    def tail_table(self) -> str:
        return f"{self.prefix}-tail"

    @property
    def bucket(self) -> str:
        """Bucket names are global, so this one carries the account and the region."""
        return f"{self.prefix}-{self.account}-{self.home_region}"

    @property
    def mail_configuration_set(self) -> str:
        return f"{self.prefix}-mail"

    def queue(self, queue: Queue) -> str:
        return f"{self.prefix}-{queue.name}{_suffix(queue)}"

    def dead_letter_queue(self, queue: Queue) -> str:
        return f"{self.prefix}-{queue.name}-dead{_suffix(queue)}"

    def key_parameter(self, name: str) -> str:
        return f"/farwatch/{self.deployment}/keys/{name}"


def _suffix(queue: Queue) -> str:
    return ".fifo" if queue.fifo else ""
