"""The agent's share of on-demand jobs. Their reports are not spooled: a late one is of no use."""

import logging
import threading
from collections.abc import Callable

import msgspec

from farwatch.backends.errors import BackendError
from farwatch.checks.engine import Engine
from farwatch.jobs.run import run_order
from farwatch.jobs.tracer import Tracer
from farwatch.results.job import REPORTS_PATH, OpenOrder, Report
from farwatch_cli.agent.link import TokenRefused, Unreachable, UploadTooLarge

log = logging.getLogger(__name__)

_ORDERS_AT_ONCE = 200


class Jobs:
    def __init__(self, post: Callable[[str, object], None], engine: Engine) -> None:
        self._post, self._engine, self._tracer = post, engine, Tracer()
        self._room = threading.Semaphore(_ORDERS_AT_ONCE)

    def take(self, body: bytes) -> None:
        """Returns at once."""
        order = msgspec.msgpack.decode(body, type=OpenOrder)
        if self._room.acquire(blocking=False):
            threading.Thread(target=self._run, args=(order,), name="job", daemon=True).start()
        else:
            log.warning("left job %s to time out: %d are running", order.job, _ORDERS_AT_ONCE)

    def _run(self, order: OpenOrder) -> None:
        try:
            run_order(self._engine, self._tracer, order, self._send)
        except Exception:
            log.exception("job %s failed", order.job)
        finally:
            self._room.release()

    def _send(self, report: Report) -> None:
        try:
            self._post(REPORTS_PATH, report)
        except (Unreachable, TokenRefused) as error:
            raise BackendError(str(error)) from None
        except UploadTooLarge:
            log.warning("dropped a report of job %s: it was refused as too large", report.job)
