"""Opening a job's order for the location that runs it."""

import msgspec

from farwatch.backends import Backend
from farwatch.locations.nodes import Node
from farwatch.results.job import OpenOrder, Order
from farwatch.store.vault import Unreadable, vault


def open_order(backend: Backend, order: Order) -> OpenOrder:
    """One that cannot be opened has no tests, so that it holds up nothing else. Its parts time out."""
    try:
        url = vault(backend, "checks").open(order.sealed_url, order.workspace).decode()
    except Unreadable:
        return OpenOrder(order.workspace, order.job, (), "", 0)
    start_within_s = (order.start_by_ms - backend.clock.now_ms()) / 1000
    return OpenOrder(order.workspace, order.job, order.tests, url, start_within_s)


def open_for_node(backend: Backend, node: Node, body: bytes) -> OpenOrder:
    order = msgspec.msgpack.decode(body, type=Order)
    return open_order(backend, order) if node.active else OpenOrder(order.workspace, order.job, (), "", 0)
