"""The quick set of seeds, and the replay of one."""

import os
import re
import subprocess
import sys
from collections import Counter
from itertools import count
from pathlib import Path
from typing import get_args

import pytest

from simulation.__main__ import main
from simulation.run import simulate
from simulation.scenario import Feature, Mishap, Scenario, Trouble

QUICK = range(30)
ROOT = Path(__file__).parents[2]


def test_the_promises_hold_under_every_kind_of_fault():
    counts = Counter()
    for seed in QUICK:
        account = simulate(seed)
        assert not account.violations, f"python -m simulation --replay {seed}"
        counts += account.counts
    faults = {*get_args(Mishap), *get_args(Trouble), "interleaved drains"}
    changes = {"edit", "pause", "delete", "maintain", "monitor.down", "monitor.recovered", "incident.closed"}
    features = {*(f"seeds with {feature}" for feature in get_args(Feature)), "pings", "sub-checks", "views"}
    features |= {"pages", "acknowledgements"}
    assert (faults | changes | features) - counts.keys() == set()


def test_a_seed_replays_alike_in_another_process():
    seed = next(
        seed
        for seed in count()
        if "crash" in (scenario := Scenario(seed)).rates
        and scenario.features >= {"agent", "heartbeats", "status page"}
    )
    simulate(3)  # Nothing may be left over from an earlier seed.
    here = simulate(seed, traced=True).trace
    there = subprocess.run(
        [sys.executable, "-m", "simulation", "--replay", str(seed)],
        cwd=ROOT,
        env={**os.environ, "PYTHONHASHSEED": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert any("CRASHES" in line for line in here)
    assert there.stdout.splitlines() == here


def test_a_sweep_takes_its_seeds_from_the_environment_and_names_those_that_fail(monkeypatch, capsys):
    monkeypatch.setenv("SEEDS", "2")
    monkeypatch.setenv("FIRST_SEED", "7")
    monkeypatch.setattr("simulation.__main__.simulate", lambda seed: 1 / 0)
    assert main(["--jobs", "1"]) == 1
    printed = capsys.readouterr().out
    assert "seed 8: unexpected error: ZeroDivisionError" in printed
    assert "--replay 8" in printed
    assert "2 seeds from 7: 2 failed" in printed


def test_a_sweep_can_skip_the_seeds_that_lack_a_feature(monkeypatch, capsys):
    monkeypatch.setattr("simulation.__main__.simulate", lambda seed: 1 / 0)
    main(["--jobs", "1", "--first-seed", "9400", "--seeds", "3", "--having", "heartbeats", "clock step"])
    seeds = [int(seed) for seed in re.findall(r"--replay (\d+)", capsys.readouterr().out)]
    assert len(seeds) == 3
    assert all(Scenario(seed).jobs and Scenario(seed).step.by_ms for seed in seeds)


def test_a_bad_number_of_seeds_is_refused(monkeypatch, capsys):
    monkeypatch.setenv("SEEDS", "0")
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "expected a whole number above zero, not '0'" in capsys.readouterr().err
