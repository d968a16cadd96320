"""What a location can do beyond plain TCP and UDP over IPv4."""

import shutil
from functools import cache

from farwatch.checks.model import CHECKS_V2

LAMBDA_ABILITIES: frozenset[str] = frozenset({CHECKS_V2})
"""Lambda has no ICMP, no IPv6, no port 25 and no traceroute."""


def machine_abilities() -> frozenset[str]:
    """This machine's, as they are now. Sends nothing."""
    from farwatch.checks.ping.icmp import can_ping
    from farwatch.checks.self_test import has_ipv6

    found = {"smtp": True, "icmp": can_ping(), "ipv6": has_ipv6(), "traceroute": shutil.which("traceroute")}
    return frozenset(name for name, present in found.items() if present) | {CHECKS_V2}


@cache
def local_abilities() -> frozenset[str]:
    return machine_abilities()
