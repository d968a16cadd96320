"""The address guard: only globally routable addresses, and the ranges that the operator allows."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from farwatch.checks.failure import Failure
from farwatch.fields.network import Network

# From IANA's special-purpose registries. Listed here because `is_global` differs between Python
# releases, and passes multicast.
_NOT_GLOBAL = tuple(
    ip_network(block)
    for block in """
    0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
    192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24
    224.0.0.0/3 2001::/23 2001:db8::/32 3fff::/20
    """.split()  # noqa: SIM905
)
_GLOBAL_IPV6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")


def _destination(text: str) -> IPv4Address | IPv6Address:
    """Where packets end up: an IPv4 address inside an IPv6 one is judged as itself."""
    address = ip_address(text)
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


@lru_cache(maxsize=32768)
def is_public(text: str) -> bool:
    address = _destination(text)
    if address.version == 6 and address not in _GLOBAL_IPV6:
        return False
    return not any(address in block for block in _NOT_GLOBAL)


class Guard:
    def __init__(self, allowed: Sequence[Network] = ()) -> None:
        self._allowed = allowed
        self.allows_private_ipv6 = any(block.version == 6 for block in allowed)
        self.permits = lru_cache(maxsize=32768)(self._permits)

    def _permits(self, text: str) -> bool:
        return is_public(text) or any(_destination(text) in block for block in self._allowed)

    def vet(self, host: str, addresses: Iterable[str]) -> tuple[str, ...]:
        """Those of a host's addresses that may be dialled. The caller must dial no other."""
        addresses = tuple(addresses)
        if permitted := tuple(filter(self.permits, addresses)):
            return permitted
        refused = _destination(addresses[0])
        subject = f"{host} is" if host == addresses[0] else f"{host} resolves to {addresses[0]}, which is"
        raise Failure(
            "blocked_target",
            f"{subject} not a public address; the operator can allow it with "
            f"--allow-net {refused}/{refused.max_prefixlen}",
        )
