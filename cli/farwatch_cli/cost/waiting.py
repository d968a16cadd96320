"""How long a probe's batch runs. It is billed until its slowest target answers."""

from functools import lru_cache
from math import exp, log
from statistics import NormalDist

from farwatch.checks import address_pace
from farwatch.checks.pacer import DUTY
from farwatch_cli.cost.usage import SLOWDOWN, cpu_share
from farwatch_cli.cost.workload import Load

MEDIAN_S, SLOWEST_S, SLOWEST_SHARE = 0.3, 3.0, 0.01
"""Healthy targets' latencies are log-normal, and the slowest share of them all take `SLOWEST_S`."""
TIMEOUT_SHARE = 0.5
"""Of failures. The others are refused or answered at once."""

_LOG_LATENCY = NormalDist(log(MEDIAN_S), log(SLOWEST_S / MEDIAN_S) / NormalDist().inv_cdf(1 - SLOWEST_SHARE))
_STEPS = 60
_STEP_S = SLOWEST_S / _STEPS


def latency_s(quantile: float) -> float:
    return min(exp(_LOG_LATENCY.inv_cdf(quantile)), SLOWEST_S)


def paced_s(cpu_s: float) -> float:
    """How long a probe takes to start checks that cost this much CPU time here."""
    return cpu_s * SLOWDOWN / (DUTY * cpu_share("probe"))


def spread_s(at_one_address: float) -> float:
    """How long it takes to start this many checks of one address."""
    return min(max(0, at_one_address - address_pace.BURST) / address_pace.RATE, address_pace.SPREAD_S)


def batch_s(load: Load, failure_rate: float) -> float:
    """Known failures start first, so waiting for their timeouts overlaps the pacing of the rest."""
    starts_s = max(paced_s(load.cpu_s), spread_s(load.at_one_host))
    healthy_s = last_answer_s(load.checks, starts_s)
    if not (load.recorded and failure_rate):
        return healthy_s
    one_hangs: float = 1 - (1 - failure_rate * TIMEOUT_SHARE) ** load.recorded
    hanging_s = last_answer_s(load.checks, starts_s, load.timeout_s / load.recorded)
    return healthy_s + one_hangs * (hanging_s - healthy_s)


@lru_cache(maxsize=4096)
def last_answer_s(checks: float, starts_s: float = 0, at_least_s: float = 0) -> float:
    """The mean time until the last of so many healthy checks ends, if they start evenly over `starts_s`."""
    steps_s = [(step + 0.5) * _STEP_S for step in range(_STEPS)]
    log_answered = [log(_LOG_LATENCY.cdf(log(each))) for each in steps_s]
    starting = max(1, round(starts_s / _STEP_S))
    total_s = max(starts_s, at_least_s)
    for step, since_last_start_s in enumerate(steps_s):
        if starts_s + since_last_start_s > at_least_s:
            # The checks that started n steps before the last one have had n steps longer to answer.
            all_answered = exp(checks / starting * sum(log_answered[step : step + starting]))
            total_s += (1 - all_answered) * _STEP_S
    return total_s
