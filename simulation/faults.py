"""The backend as a process sees it: each call takes time, in which others run, and may go wrong."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from types import GeneratorType
from typing import Any

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError
from farwatch.backends.queues import MAX_DELAY_S, RECHECKS, Message, Queue
from farwatch.backends.table import Item, Key, Write
from simulation.account import Account
from simulation.scenario import AGENT
from simulation.scheduler import Crash, Reading
from simulation.witness import Witness

MAX_STALL_MS = 30_000
_WRITES = frozenset({"write", "write_many", "put", "delete", "send", "retry_after"})

Expect = Callable[[Queue, str | None, int], None]
"""Says that a message will be visible after so many seconds."""


def faulty_backend(account: Account, real: Backend, witness: Witness, expect: Expect) -> Backend:
    """Caches go by the backend's identity, so a new one is a cold start."""
    parts: dict[str, Any] = {
        "table": _Table(account, "table", real.table, witness),
        "tail": _Table(account, "tail", real.tail, witness),
        "blobs": _Service(account, "blobs", real.blobs, witness),
        "keys": _Service(account, "keys", real.keys, witness),
        "queues": _Queues(account, real.queues, witness, expect),
    }
    return Backend(**parts, clock=Reading(account.scheduler.local_ms), regions=real.regions)


class _Service:
    def __init__(self, account: Account, name: str, real: object, witness: Witness) -> None:
        self._account, self._name, self._real, self._witness = account, name, real, witness

    def __getattr__(self, method: str) -> Callable[..., Any]:
        setattr(self, method, call := partial(self._call, method))
        return call

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        account, scheduler = self._account, self._account.scheduler
        account.counts["calls"] += 1
        scheduler.sleep(1 + int(account.random.expovariate(0.1)))
        if scheduler.now_ms >= account.scenario.calm_ms:
            return self._apply(method, arguments, options)
        self._interrupt("before", method, arguments)
        if account.scenario.during("outage", self._name, scheduler.now_ms) or account.strikes("throttle"):
            raise self._error("is throttled", method, arguments)
        result = self._apply(method, arguments, options)
        self._interrupt("after", method, arguments)
        if method in _WRITES and account.strikes("unheard"):
            raise self._error("succeeds, and reports failure", method, arguments)
        return result

    def _apply(self, method: str, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        result = getattr(self._real, method)(*arguments, **options)
        self._witness.saw(self._name, method, arguments, result)
        return iter(list(result)) if type(result) is GeneratorType else result

    def _interrupt(self, when: str, method: str, arguments: Sequence[Any]) -> None:
        account, process = self._account, self._account.scheduler.process
        if account.strikes("crash") or account.scenario.during(
            "halt", "everything", account.scheduler.now_ms
        ):
            account.note(f"CRASHES {when} {self._describe(method, arguments)}")
            process.dead = True
            raise Crash
        if account.strikes("stall"):
            stall_ms = account.random.randint(1000, MAX_STALL_MS)
            account.note(f"STALLS for {stall_ms} ms {when} {self._describe(method, arguments)}")
            account.hinder(account.scenario.locations if process.asking else process.carries, stall_ms)
            account.scheduler.sleep(stall_ms)

    def _error(self, what: str, method: str, arguments: Sequence[Any]) -> BackendError:
        account = self._account
        account.hinder(account.scheduler.process.carries)
        if account.scheduler.process.asking and self._name == "table":  # An agent's rechecks are kept there.
            account.hinder([AGENT])
        if method == "send" and arguments[0] == RECHECKS:
            account.hinder([arguments[2]])
        account.note(f"FAULT: {self._describe(method, arguments)} {what}")
        return BackendError(what)

    def _describe(self, method: str, arguments: Sequence[Any]) -> str:
        subject = arguments[0] if arguments else ""
        if isinstance(subject, Queue):
            subject = f"{subject.name} {arguments[-1] if subject.regional else ''}".strip()
        elif isinstance(subject, list):
            subject = subject[0] if subject else ""
        subject = getattr(subject, "key", subject)
        return f"{self._name}.{method}({' '.join(subject) if isinstance(subject, Key) else subject})"


class _Table(_Service):
    def get_many(self, keys: Iterable[Key]) -> dict[Key, Item]:
        """Not a snapshot."""
        wanted = sorted(keys)
        if len(wanted) < 2 or not self._account.strikes("partial"):
            return dict(self._call("get_many", wanted))
        self._account.random.shuffle(wanted)
        return {**self._call("get_many", wanted[::2]), **self._call("get_many", wanted[1::2])}

    def write_many(self, writes: Sequence[Write]) -> None:
        """Not atomic."""
        ordered = sorted(writes, key=lambda write: write.key)
        if len(ordered) > 1 and self._account.strikes("partial"):
            self._call("write_many", self._account.random.sample(ordered, len(ordered) // 2))
            raise self._error("writes only half", "write_many", [ordered])
        self._call("write_many", ordered)


class _Queues(_Service):
    def __init__(self, account: Account, real: object, witness: Witness, expect: Expect) -> None:
        super().__init__(account, "queues", real, witness)
        self._expect = expect

    def send(self, queue: Queue, messages: Sequence[Message], region: str | None = None) -> None:
        account = self._account
        if account.scenario.during("unreachable", region, account.scheduler.now_ms):
            raise self._error("cannot reach its region", "send", [queue, messages, region])
        if not queue.fifo:
            # Sorted, so that the order of a set in the product cannot change what a seed does.
            messages = [copy for message in sorted(messages) for copy in self._copies(queue, message, region)]
        if len(messages) > 1 and account.strikes("partial"):
            self._call("send", queue, messages[: len(messages) // 2], region)
            raise self._error("sends only half", "send", [queue, messages, region])
        self._call("send", queue, messages, region)

    def _copies(self, queue: Queue, message: Message, region: str | None) -> Iterator[Message]:
        account = self._account
        for _ in range(1 + account.strikes("duplicate")):
            late_s = account.random.randint(1, 90) if account.strikes("reorder") else 0
            if late_s:
                account.note(f"FAULT: a message of {queue.name} {region or ''} is {late_s} s late")
                asked = [region] if region and queue == RECHECKS else account.scheduler.process.carries
                account.hinder(asked, (message.delay_s + late_s) * 1000)
            yield message._replace(delay_s=min(message.delay_s + late_s, MAX_DELAY_S))

    def _apply(self, method: str, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        result = super()._apply(method, arguments, options)
        if method == "send":
            for delay_s in sorted({message.delay_s for message in arguments[1]}):
                self._expect(arguments[0], arguments[2], delay_s)
        elif method == "retry_after":
            self._expect(arguments[0], arguments[3], arguments[2])
            self._account.hinder(self._account.scheduler.process.carries, arguments[2] * 1000)
        return result
