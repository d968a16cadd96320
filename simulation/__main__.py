"""`python -m simulation`: run many seeds on every core, or replay one with its trace."""

import argparse
import gc
import itertools
import os
import sys
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple, get_args

from simulation.account import Violation
from simulation.run import simulate
from simulation.scenario import Feature, Scenario
from simulation.standby import run as standby

_MOST_FAILURES = 20
_PROGRESS_EVERY = 1000
_COLLECT_EVERY = 100_000
"""Allocations. At the default, a twentieth of the time goes on collecting garbage."""


class _Outcome(NamedTuple):
    violation: Violation | None
    counts: Counter[str]
    cpu_s: float
    slowest_alert_ms: int = 0
    longest_gap_ms: int = 0


def main(arguments: list[str] | None = None) -> int:
    def setting(name: str, default: int) -> str:
        return os.environ.get(name) or str(default)

    parser = argparse.ArgumentParser(prog="python -m simulation", description=__doc__)
    parser.add_argument("--seeds", type=_positive, default=setting("SEEDS", 10_000), help="or SEEDS")
    parser.add_argument("--first-seed", type=int, default=setting("FIRST_SEED", 0), help="or FIRST_SEED")
    parser.add_argument("--jobs", type=_positive, default=os.cpu_count(), help="default: one for each core")
    parser.add_argument("--replay", type=int, metavar="SEED", help="print what happens in one seed")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--standby", action="store_true", help="let the home region fail instead")
    kind.add_argument(
        "--having", nargs="+", choices=get_args(Feature), default=[], help="skip seeds without these features"
    )
    options = parser.parse_args(arguments)
    if options.replay is not None:
        account = (standby.simulate if options.standby else simulate)(options.replay, traced=True)
        print(*account.trace or (), *map(_describe, account.violations[:1]), sep="\n")
        return int(bool(account.violations))
    seeds = (
        seed for seed in itertools.count(options.first_seed) if Scenario(seed).features >= {*options.having}
    )
    return _run_many(list(itertools.islice(seeds, options.seeds)), options.jobs, of_standby=options.standby)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above zero, not {text!r}")
    return int(text)


def _run_many(seeds: Sequence[int], jobs: int, *, of_standby: bool) -> int:
    counts: Counter[str] = Counter()
    ran, failed, cpu_s, alert_ms, gap_ms = 0, 0, 0.0, 0, 0
    with ProcessPoolExecutor(jobs, initializer=gc.set_threshold, initargs=(_COLLECT_EVERY,)) as pool:
        for seed, outcome in zip(seeds, pool.map(partial(_run_one, of_standby), seeds), strict=True):
            ran, cpu_s = ran + 1, cpu_s + outcome.cpu_s
            counts += outcome.counts
            alert_ms, gap_ms = max(alert_ms, outcome.slowest_alert_ms), max(gap_ms, outcome.longest_gap_ms)
            if outcome.violation:
                failed += 1
                print(f"seed {seed}: {_describe(outcome.violation)}")
                print(
                    f"  replay: python -m simulation {'--standby ' * of_standby}--replay {seed}", flush=True
                )
            if failed == _MOST_FAILURES:
                pool.shutdown(cancel_futures=True)
                break
            if ran % _PROGRESS_EVERY == 0 and ran < len(seeds):
                print(f"{ran:,} of {len(seeds):,}", flush=True)
    print(", ".join(f"{count:,} {what}" for what, count in counts.most_common()))
    if alert_ms:
        print(f"after a total loss: slowest alert {alert_ms // 1000} s, longest gap {gap_ms // 1000} s")
    print(f"{ran:,} seeds from {seeds[0]}: {failed} failed, {cpu_s / ran:.2f} s of CPU each")
    return int(bool(failed))


def _run_one(of_standby: bool, seed: int) -> _Outcome:
    began_s = time.process_time()
    try:
        account = (standby.simulate if of_standby else simulate)(seed)
    except Exception as error:
        return _Outcome(Violation(None, repr(error)), Counter(), time.process_time() - began_s)
    violation, cpu_s = next(iter(account.violations), None), time.process_time() - began_s
    return _Outcome(violation, account.counts, cpu_s, account.slowest_alert_ms, account.longest_gap_ms)


def _describe(violation: Violation) -> str:
    kind = f"promise {violation.promise} is broken" if violation.promise else "unexpected error"
    return f"{kind}: {violation.text}"


if __name__ == "__main__":
    sys.exit(main())
