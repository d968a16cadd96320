"""What a file's monitors ask of a deployment: which checks run where, and which of them share a batch."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile

from farwatch.checks.heartbeat.model import HeartbeatMonitor
from farwatch.checks.model import MonitorBase
from farwatch.fields.calendar import cron_times
from farwatch.fields.times import DAY_MS
from farwatch.locations.abilities import LAMBDA_ABILITIES
from farwatch.locations.directory import DEFAULT_COUNT
from farwatch.locations.names import is_aws_region
from farwatch.monitors.record import split_fields
from farwatch.monitors.shards import CAPACITY, weight
from farwatch.monitors.slots import checks_between, phase_of
from farwatch.probe.observe import spec_for
from farwatch.results.work import Cadence, Task
from farwatch_infra.settings import Settings

DAY_S = DAY_MS // 1000
SOME_NODE = "a self-hosted node"
"""Stands in for the location of a check that no region can run, if the monitor names none that can."""

_CRON_SAMPLE = 2000


@dataclass
class Load:
    """Sums over some checks."""

    checks: float = 0
    recorded: float = 0
    """Those that go into history, which sub-checks do not."""
    inspected: float = 0
    """Those whose facts the drain compares with what it knows."""
    cpu_s: float = 0
    sent_bytes: float = 0
    timeout_s: float = 0
    """Summed over the recorded ones."""
    at_one_host: float = 0
    """The most checks that share a host. Different names for one address cannot be known without DNS."""

    def add(self, other: "Load", times: float = 1) -> None:
        for name, quantity in vars(other).items():
            vars(self)[name] += times * quantity


@dataclass
class Workload:
    regions: tuple[str, ...]
    """The deployment's, and any other that a monitor names."""
    monitors: int = 0
    shards: int = 0
    batches: list[tuple[str, Load, float]] = field(default_factory=list)
    """Location, contents, and how many such batches there are in a day."""
    series: Counter[float] = field(default_factory=Counter)
    """How many pairs of monitor and location have so many results a day."""
    placed: Counter[tuple[tuple[str, ...], float, int]] = field(default_factory=Counter)
    """How many probed monitors have these locations, this timeout and so many channels."""
    heartbeats: int = 0
    pings_a_day: float = 0
    late_ping_minutes: float = 0
    """Summed over the heartbeats: how long a missed ping is late before it counts as an outage."""
    pages: Sequence[int] = ()
    """The number of components on each status page."""

    @property
    def nodes(self) -> set[str]:
        return {location for location, _, _ in self.batches if location not in self.regions}

    @property
    def checks_a_day(self) -> float:
        return sum(load.checks * count for _, load, count in self.batches)


def workload_of(monitors: Sequence[MonitorBase], settings: Settings, pages: Sequence[int] = ()) -> Workload:
    named = [name for monitor in monitors for name in monitor.locations if is_aws_region(name)]
    work = Workload(tuple(dict.fromkeys([*settings.regions, *named])), len(monitors), pages=pages)
    for members in _shards(monitors):
        cadences: dict[Cadence, Load] = defaultdict(Load)
        hosts: Counter[tuple[Cadence, str]] = Counter()
        for monitor in members:
            if isinstance(monitor, HeartbeatMonitor):
                pings = _pings_a_day(monitor)
                work.heartbeats += 1
                work.pings_a_day += pings
                work.late_ping_minutes += 1 + monitor.grace / 60
                work.series[pings] += 1
                continue
            own = _locations(monitor, settings)
            turns = len(own) if monitor.spread == "rotate" else 1
            work.series[DAY_S / monitor.interval / turns] += len(own)
            work.placed[own, monitor.timeout, 1 if monitor.channels is None else len(monitor.channels)] += 1
            for cadence, load in _checks(monitor, own):
                cadences[cadence].add(load)
                if lookup := monitor.first_lookup:
                    hosts[cadence, lookup.name] += 1
        for (cadence, _), count in hosts.items():
            cadences[cadence].at_one_host = max(cadences[cadence].at_one_host, count)
        work.shards += 1
        work.batches += _batches(cadences)
    return work


def _shards(monitors: Sequence[MonitorBase]) -> list[list[MonitorBase]]:
    """Filled in the order of the file, as a first `apply` fills them."""
    shards: list[list[MonitorBase]] = []
    load = CAPACITY
    for monitor in monitors:
        if load >= CAPACITY:
            shards.append([])
            load = 0
        shards[-1].append(monitor)
        load += weight(split_fields(monitor)[1])
    return shards


def _locations(monitor: MonitorBase, settings: Settings) -> tuple[str, ...]:
    if monitor.needs <= LAMBDA_ABILITIES:
        return monitor.locations or settings.regions[:DEFAULT_COUNT]
    return tuple(name for name in monitor.locations if not is_aws_region(name)) or (SOME_NODE,)


def _checks(monitor: MonitorBase, own: tuple[str, ...]) -> Iterator[tuple[Cadence, Load]]:
    """A shard's number only shifts all its slots alike, so each is laid out as the first."""
    for sub_check, every_s in [(None, int(monitor.interval)), *monitor.sub_check_intervals_s().items()]:
        spec = spec_for(Task("", "", 0, 0, b"", sub_check=sub_check), monitor)
        phase_s = phase_of(0, every_s, scatter=monitor.name if spec.scattered else "")
        yield (
            Cadence(every_s, phase_s, own, rotate=bool(sub_check) or monitor.spread == "rotate"),
            Load(
                checks=1,
                recorded=not sub_check,
                inspected=spec.lasting_facts is not None,
                cpu_s=spec.cpu_cost_s,
                sent_bytes=spec.sent_bytes,
                timeout_s=0 if sub_check else monitor.timeout,
            ),
        )


def _batches(cadences: dict[Cadence, Load]) -> Iterator[tuple[str, Load, float]]:
    """Lays out one day of a shard. Checks of the same second and location share a batch."""
    loads = []
    due: dict[tuple[str, int], list[int]] = defaultdict(list)
    for position, (cadence, load) in enumerate(cadences.items()):
        checks = list(checks_between(cadence, cadence.locations, cadence.locations, 0, DAY_MS))
        per_interval = 1 if cadence.rotate else len(cadence.locations)
        # An interval such as seven hours fits no whole number of times into the day.
        loads.append(scaled := Load())
        scaled.add(load, DAY_S / cadence.interval_s * per_interval / len(checks))
        for slot_ms, location in checks:
            due[location, slot_ms].append(position)
    alike = Counter((location, tuple(positions)) for (location, _), positions in due.items())
    for (location, shared), count in alike.items():
        total = Load()
        for position in shared:
            total.add(loads[position])
        yield location, total, count


def _pings_a_day(monitor: HeartbeatMonitor) -> float:
    if monitor.period:
        return DAY_S / monitor.period
    year_ms = 365 * DAY_MS
    times = cron_times(monitor.cron or "", monitor.timezone, 0)
    sample = list(islice(takewhile(lambda at_ms: at_ms <= year_ms, times), _CRON_SAMPLE))
    return len(sample) * DAY_MS / (sample[-1] if len(sample) == _CRON_SAMPLE else year_ms)
