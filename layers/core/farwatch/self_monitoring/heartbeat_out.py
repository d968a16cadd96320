"""The outbound heartbeat: a request to the operator's dead man's switch for each canary that passes."""

import logging
import os

from farwatch.alerts.channels.post import post
from farwatch.alerts.failure import Undelivered
from farwatch.fields.network import NetworkSettings

log = logging.getLogger(__name__)


def send_heartbeat(network: NetworkSettings) -> None:
    """Never retried: the next canary is a minute away."""
    if url := os.environ.get("FARWATCH_HEARTBEAT_URL"):
        try:
            post(url, b"", {}, network)
        except Undelivered as failure:
            log.warning("the outbound heartbeat was not delivered: %s", failure)
