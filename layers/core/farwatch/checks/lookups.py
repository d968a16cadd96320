"""The engine's lookups: kept for their TTL, paced, retried, and blamed on the right party."""

import asyncio
import math
import socket
from contextlib import closing
from typing import Any, NamedTuple

import pycares

from farwatch.checks.failure import Failure, Unobserved
from farwatch.checks.lookup_pace import LookupPace
from farwatch.checks.resolver import Answer, Resolver, addresses_in, lookup_failure, name_is_absent
from farwatch.checks.self_test import SelfTest
from farwatch.checks.stalls import Stalls

FAMILIES = {None: socket.AF_UNSPEC, 4: socket.AF_INET, 6: socket.AF_INET6}
"""By `ip_version`."""
_MAX_TTL_S = 3600
_MAX_KEPT = 50_000
_MAX_ATTEMPTS = 7
_CLEAN_FAILURES = 2
"""How often in a row a retry must fail, while the resolver loses nothing else, before the name is blamed."""
_FIRST_TIMEOUT_S = 1.0
_RETRY_TIMEOUT_S = 2.5


class Question(NamedTuple):
    name: str
    family: socket.AddressFamily = socket.AF_UNSPEC
    record: int | None = None
    """A type of record, under exactly this name. None asks for the name's addresses."""


class Lookup(NamedTuple):
    """The result of asking a question."""

    addresses: tuple[str, ...] = ()
    answer: Answer = (None, None)
    """To a question about a type of record."""
    failure: Failure | None = None
    """No name server answered."""
    took_s: float = 0.0
    """Without the wait for a turn, the attempts that were lost, and stalls."""


class Lookups:
    def __init__(self, server: str | None, self_test: SelfTest, stalls: Stalls, most_retries: int) -> None:
        """Each retry in progress holds a descriptor, so `most_retries` bounds them."""
        self._server = server
        self._self_test = self_test
        self._stalls = stalls
        self._loop = asyncio.get_running_loop()
        self._pace = LookupPace()
        self._retries = asyncio.Semaphore(most_retries)
        self._kept: dict[Question, tuple[float, Lookup]] = {}

    def shared_resolver(self) -> Resolver:
        """For the first attempts of one batch."""
        return Resolver(self._server, timeout_s=_FIRST_TIMEOUT_S, tries=1)

    def kept(self, question: Question) -> Lookup | None:
        expires, lookup = self._kept.get(question, (-math.inf, None))
        return lookup if self._loop.time() < expires else None

    async def ask(
        self, question: Question, shared: Resolver, timeout_s: float, due: float, give_up_at: float
    ) -> Lookup:
        """The name's servers get `timeout_s` in all. No retry starts after `give_up_at`."""
        self._kept.pop(question, None)
        await self._pace.turn(due)
        began = self._loop.time()
        first_s = min(_FIRST_TIMEOUT_S, timeout_s / 4)
        answer, took_s = await self._attempt(question, shared, first_s)
        if name_is_absent(answer[1]):
            return self._answered(question, answer, took_s, retry=False)
        second_s = min(_RETRY_TIMEOUT_S, timeout_s / 4)
        clean: list[float] = []
        for _ in range(_MAX_ATTEMPTS - 1):
            failure = lookup_failure(question.name, answer[1])
            if isinstance(failure, Unobserved):
                return Lookup(failure=failure)
            async with self._retries:
                if self._loop.time() > give_up_at:
                    break
                await self._pace.turn(due)
                since = self._loop.time()
                # Started now, so that the test meets the resolver in the state in which the retry does.
                test = asyncio.create_task(self._loses_queries(since))
                answer, took_s = await self._retry(
                    question, timeout_s - first_s - second_s if clean else second_s
                )
            if name_is_absent(answer[1]):
                return self._answered(question, answer, took_s, retry=True)
            if not await test:
                clean.append(took_s)
            elif await self._self_test.resolver_is_dead(since) and not self._pace.answered_since(began):
                return Lookup(failure=failure.blinded("its resolver does not answer"))
            else:
                clean.clear()
            if len(clean) == _CLEAN_FAILURES:
                failure = lookup_failure(question.name, answer[1])
                failure.doubtful = False
                return Lookup(failure=failure, took_s=sum(clean))
        detail = f"looking up {question.name} failed, but this location's resolver is losing queries"
        return Lookup(failure=Unobserved("lookup_lost", detail))

    async def _loses_queries(self, since: float) -> bool:
        if loses := await self._self_test.resolver_loses_queries(since):
            self._pace.lost()
        return loses

    async def _retry(self, question: Question, timeout_s: float) -> tuple[Answer, float]:
        """With a resolver of its own: c-ares shortens the timeout of one that has had quick answers."""
        with closing(Resolver(self._server, timeout_s=min(timeout_s, 5), tries=1)) as resolver:
            return await self._attempt(question, resolver, timeout_s)

    async def _attempt(
        self, question: Question, resolver: Resolver, timeout_s: float
    ) -> tuple[Answer, float]:
        """An attempt that failed while this process was frozen is made again."""
        name, family, record = question
        while True:
            began, mark = self._loop.time(), self._stalls.begin()
            try:
                if record is None:
                    answer = await resolver.address_info(name, family, began + timeout_s)
                else:
                    answer = await resolver.records(name, record, began + timeout_s)
            finally:
                stall = self._stalls.end(mark)
            if name_is_absent(answer[1]) or not stall.freezes:
                return answer, max(0, self._loop.time() - began - stall.lost_s)

    def _answered(self, question: Question, answer: Answer, took_s: float, *, retry: bool) -> Lookup:
        self._pace.answered(retry=retry)
        if question.record is not None:
            return Lookup(answer=answer, took_s=took_s)
        addresses = tuple(addresses_in(answer))
        if addresses and (ttl_s := _ttl_s(answer[0])) > 0:
            if len(self._kept) >= _MAX_KEPT:
                self._kept.clear()
            self._kept[question] = (self._loop.time() + ttl_s, Lookup(addresses))
        return Lookup(addresses, took_s=took_s)


def _ttl_s(result: Any) -> int:
    return min(_MAX_TTL_S, *(int(record.ttl) for record in (*result.nodes, *result.cnames)))


def record_question(name: str, record: str) -> Question:
    return Question(name, record=getattr(pycares, f"QUERY_TYPE_{record}"))
