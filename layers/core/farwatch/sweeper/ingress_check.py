"""Whether a job's ping could reach us now, asked while any heartbeat is late."""

import logging

from farwatch.alerts.channels.post import post
from farwatch.alerts.failure import Undelivered
from farwatch.fields.network import NetworkSettings
from farwatch.mail.settings import mail_settings

log = logging.getLogger(__name__)

_TRIES = 2


def pings_get_in(network: NetworkSettings) -> bool:
    """Pings a heartbeat that does not exist, so "not found" is the healthy answer.

    Under `farwatch serve` the sweeper and the API are one process, so its `Listener` knows when it was down.
    """
    settings = mail_settings()
    if not (settings.on_aws and settings.public_url):
        return True
    for _ in range(_TRIES):
        try:
            post(f"{settings.public_url}/ping/none/none/none", b"", {}, network)
        except Undelivered as failure:
            if not failure.permanent:
                log.warning("pings cannot reach this deployment: %s", failure)
                continue
        return True
    return False
