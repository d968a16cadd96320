"""What a check may use to reach its target."""

import math
import socket
from collections.abc import Callable
from dataclasses import dataclass

from farwatch.checks.curl import Curl
from farwatch.checks.dialling import dial
from farwatch.checks.endpoints import is_address
from farwatch.checks.failure import Unobserved
from farwatch.checks.guard import Guard, is_public
from farwatch.checks.lookups import Lookup, Lookups, Question
from farwatch.checks.proxy import dial_through
from farwatch.checks.resolver import Answer, Resolver, lookup_failure
from farwatch.fields.network import NetworkSettings, Proxy


@dataclass(slots=True)
class CheckSession:
    """Belongs to one check."""

    settings: NetworkSettings
    guard: Guard
    lookups: Lookups
    resolver: Resolver
    """The batch's, for the first attempt of each lookup."""
    curl: Curl
    ipv6: bool
    """Whether this node can reach the IPv6 internet."""
    now: Callable[[], float]
    """Loop time, in which deadlines are given."""
    recheck: bool
    """This check confirms a suspicion, so it uses no kept answer, and a failure gets a fuller diagnosis."""
    known: dict[Question, Lookup]
    """What this check has looked up. The engine makes the first lookup before it starts the check."""
    lost_s: float = 0.0
    """Time in the check that went on waiting for a turn to look up, or on lookups that were lost."""
    proxied: bool = False
    """It has gone through the proxy, which may then be to blame for its failure."""

    def proxy_for(self, addresses: tuple[str, ...]) -> Proxy | None:
        proxy = self.settings.proxy_for(addresses[0])
        self.proxied |= bool(proxy)
        return proxy

    async def dial_web(
        self, addresses: tuple[str, ...], port: int, deadline: float
    ) -> tuple[socket.socket, str]:
        """As `dial`, but through the proxy if there is one."""
        if proxy := self.proxy_for(addresses):
            return await dial_through(proxy, addresses, port, deadline)
        return await dial(addresses, port, deadline)

    async def locate(
        self, host: str, deadline: float, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> tuple[str, ...]:
        """Resolve once and vet: the only addresses that a check of `host` may dial."""
        found = (host,) if is_address(host) else (await self._ask(Question(host, family), deadline)).addresses
        if not found:
            raise lookup_failure(host, None)
        addresses = self.guard.vet(host, found)
        if self.ipv6:
            return addresses
        if usable := tuple(address for address in addresses if ":" not in address or not is_public(address)):
            return usable
        raise Unobserved("no_ipv6", f"{host} has only IPv6 addresses, and this location has no IPv6")

    async def records(self, name: str, kind: int, deadline: float) -> Answer:
        """One type of record, under exactly this name. Raises `Failure` if no name server answers."""
        return (await self._ask(Question(name, record=kind), deadline)).answer

    def kept(self, question: Question) -> Lookup | None:
        return None if self.recheck else self.lookups.kept(self._narrowed(question))

    async def look_up(self, question: Question, timeout_s: float, due: float, give_up_at: float) -> Lookup:
        first = self._narrowed(question)
        lookup = await self.lookups.ask(first, self.resolver, timeout_s, due, give_up_at)
        if first == question or lookup.addresses or lookup.failure:
            return lookup
        second = question._replace(family=socket.AF_INET6)
        return await self.lookups.ask(second, self.resolver, timeout_s, due, give_up_at)

    def _narrowed(self, question: Question) -> Question:
        """A node that can dial no IPv6 address asks for one only to tell "IPv6 only" from "no such name"."""
        if question.record or question.family or self.ipv6 or self.guard.allows_private_ipv6:
            return question
        return Question(question.name, socket.AF_INET)

    async def _ask(self, question: Question, deadline: float) -> Lookup:
        lookup = self.known.get(question) or self.kept(question)
        if not lookup:
            began = self.now()
            # A check that is running goes ahead of those that have not started.
            lookup = await self.look_up(question, max(deadline - began, 0.1), -math.inf, deadline + 1)
            self.lost_s += self.now() - began - lookup.took_s
        self.known[question] = lookup
        if lookup.failure:
            raise lookup.failure.copy()
        return lookup
