"""The dated price list, and what a month's usage costs by it."""

import tomllib
from collections import defaultdict
from datetime import date
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from farwatch_cli.cost.usage import Usage

EGRESS = "egress_gb"


class Price(Struct):
    service: str
    unit: str
    usd: float
    per: float = 1
    free: float = 0
    """How many units each account gets free every month."""


class Prices(Struct):
    as_of: date
    items: dict[str, Price]
    transfer_multiples: dict[str, float]


class Line(NamedTuple):
    service: str
    unit: str
    quantity: float
    usd: float
    usd_after_allowances: float


@cache
def prices() -> Prices:
    return msgspec.convert(tomllib.loads(Path(__file__).with_name("prices.toml").read_text()), Prices)


def transfer_multiple(region: str) -> float:
    return prices().transfer_multiples.get(region[:3], 1)


def bill(usage: Usage) -> dict[str, Line]:
    """By item, in the order of the price list. Egress is one of them."""
    quantities: dict[str, float] = defaultdict(float)
    for item, quantity in usage.billed():
        quantities[item] += quantity
    return {
        item: _line(price, quantities[item]) for item, price in prices().items.items() if quantities[item]
    }


def _line(price: Price, quantity: float) -> Line:
    each = price.usd / price.per
    return Line(price.service, price.unit, quantity, quantity * each, max(0, quantity - price.free) * each)


def usd_without_egress(usage: Usage) -> float:
    return sum(line.usd for item, line in bill(usage).items() if item != EGRESS)
