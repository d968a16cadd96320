"""The probe's other task: run the tests of an on-demand job, and send their reports home."""

import msgspec

from farwatch.backends.queues import PAGES, Message
from farwatch.jobs.run import run_order
from farwatch.jobs.tracer import Tracer
from farwatch.locations.job_orders import open_order
from farwatch.results.job import Order, RegionReport, Report
from farwatch_functions.runtime import Runtime

_TRACER = Tracer()


def run_job(current: Runtime, region: str, body: str) -> None:
    """Reports are labelled with where they really ran, whatever the order says."""

    def send(report: Report) -> None:
        message = Message(msgspec.json.encode(RegionReport(region, report)).decode())
        current.backend.queues.send(PAGES, [message])

    order = open_order(current.backend, msgspec.json.decode(body, type=Order))
    run_order(current.engine, _TRACER, order, send)
