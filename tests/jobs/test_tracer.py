"""The care of traceroute's processes, with scripts that stand in for it and send nothing."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from farwatch.checks.engine import Engine
from farwatch.fields.network import NetworkSettings
from farwatch.jobs.hops import parse_hops
from farwatch.jobs.run import run_order
from farwatch.jobs.tracer import Tracer
from farwatch.results.job import Answer, OpenOrder
from soak.usage import is_running
from tests.support.servers import wait_for

FIRST = r"printf 'traceroute to x (x), 30 hops max\n 1  10.0.0.1  1.000 ms  2.000 ms *'"
LAST = r"printf '\n 2  127.0.0.1  3.000 ms  2.500 ms  4.000 ms\n'"
HANG = 'sleep 100 & echo $! >> "$here/children"; wait'
UNTIL_TOLD = 'until [ -e "$here/go" ]; do sleep 0.05; done'


class Script:
    def __init__(self, folder):
        self.folder = folder

    def does(self, *lines):
        notes = f'here={self.folder}; echo $PPID >> "$here/workers"; echo $$ >> "$here/children"'
        path = self.folder / "traceroute"
        path.write_text("\n".join(["#!/bin/sh", notes, 'printf "%s\\n" "$*" >> "$here/arguments"', *lines]))
        path.chmod(0o755)

    def noted(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def leaves_no_process(self):
        pids = self.noted("workers") + self.noted("children")
        return wait_for(lambda: pids and not any(map(is_running, pids)))


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return Script(tmp_path)


def traced(engine, tracer, host="127.0.0.1", within_s=30, tests=("trace",), parts=None):
    parts = [] if parts is None else parts
    order = OpenOrder("w", "j", tests, f"http://{host}/", within_s)
    run_order(engine, tracer, order, lambda report: parts.extend(report.parts))
    return parts[-1]


def test_hops_and_other_tests_arrive_while_the_trace_runs_on_a_vetted_address(script, engine, dns):
    script.does(FIRST, UNTIL_TOLD, LAST)
    dns.zone["box.test"], parts = {"A": ["127.0.0.1"], "AAAA": ["::1"]}, []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(traced, engine, Tracer(), "box.test", tests=("trace", "dns"), parts=parts)
        early = {("trace", "running", 1), ("dns", "done", 0)}
        wait_for(lambda: early <= {(part.test, part.state, len(part.hops)) for part in parts})
        (script.folder / "go").touch()
    last = running.result()
    assert (last.state, last.outcome.status, last.outcome.timings.total) == ("done", "up", 2500)
    assert script.noted("arguments") == ["-n -q 3 -m 30 -w 2 -- 127.0.0.1"]
    assert script.leaves_no_process()


@pytest.mark.parametrize(
    ("then", "limits", "ending"),
    [
        (HANG, {"idle_s": 1}, ("timed_out", "trace_idle")),
        ("while :; do printf ' '; sleep 0.05; done", {"cap_s": 1}, ("timed_out", "trace_too_long")),
        ("yes", {}, ("failed", "probe_error")),
        ("echo; echo 'connect: Network is unreachable' >&2; exit 1", {}, ("failed", "probe_error")),
        ("true", {}, ("done", "not_reached")),
    ],
)
def test_every_trace_ends_keeps_its_hops_and_leaves_no_process(script, engine, then, limits, ending):
    script.does(FIRST, then)
    last = traced(engine, Tracer(**limits))
    assert ((last.state, last.outcome.error), last.outcome.status, len(last.hops)) == (ending, "unknown", 1)
    assert script.leaves_no_process()


def test_the_guard_refuses_a_trace_before_anything_starts(script, dns):
    script.does(FIRST)
    with Engine(NetworkSettings(resolver=dns.endpoint)) as engine:
        last = traced(engine, Tracer())
    assert (last.state, last.outcome.error, script.noted("arguments")) == ("failed", "blocked_target", [])


def test_a_worker_finishes_its_quota_beside_its_replacement_and_the_cap_holds(script, engine):
    script.does(FIRST, UNTIL_TOLD, LAST)
    tracer = Tracer(quota=3, at_once=5)
    with ThreadPoolExecutor(5) as pool:
        running = [pool.submit(traced, engine, tracer) for _ in range(5)]
        wait_for(lambda: len(script.noted("workers")) == 5)
        extra = traced(engine, tracer, within_s=0.1)
        (script.folder / "go").touch()
    workers = script.noted("workers")
    assert sorted(map(workers.count, set(workers))) == [2, 3]
    assert [each.result().outcome.status for each in running] == ["up"] * 5
    assert (extra.state, extra.outcome.error) == ("timed_out", "overloaded")
    assert script.leaves_no_process()


def test_a_killed_worker_fails_its_traces_and_the_next_one_works(script, engine):
    script.does(FIRST, HANG)
    tracer, parts = Tracer(), []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(traced, engine, tracer, parts=parts)
        wait_for(lambda: parts and parts[-1].hops and len(script.noted("children")) == 2)
        os.kill(int(script.noted("workers")[0]), signal.SIGKILL)
    assert (running.result().state, len(running.result().hops)) == ("failed", 1)
    assert script.leaves_no_process()
    script.does(FIRST, LAST)
    assert traced(engine, tracer).outcome.status == "up"


def test_a_killed_node_leaves_no_process(script):
    script.does(FIRST, HANG)
    code = "from farwatch.jobs.tracer import Tracer; list(Tracer(idle_s=100).trace('127.0.0.1', 1))"
    with subprocess.Popen([sys.executable, "-c", code]) as node:
        try:
            wait_for(lambda: len(script.noted("children")) == 2)
        finally:
            node.kill()
    assert script.leaves_no_process()


def test_output_cut_anywhere_gives_only_hops_that_will_not_change():
    output = (
        "traceroute to 192.0.2.9 (192.0.2.9), 30 hops max, 60 byte packets\n"
        " 1  192.0.2.1  0.031 ms  0.005 ms 192.0.2.2  12.004 ms\n"
        " 2  * * *\n"
        " 3  * fe80::1%eth0  1.000 ms *\n"
        "10  2001:db8::1  7.100 ms !H  7.200 ms !<10> *\n"
    )
    hops = parse_hops(output)
    assert hops == (
        (Answer("192.0.2.1", 31), Answer("192.0.2.1", 5), Answer("192.0.2.2", 12004)),
        (None, None, None),
        (None, Answer("fe80::1", 1000), None),
        (Answer("2001:db8::1", 7100, "!H"), Answer("2001:db8::1", 7200, "!<10>"), None),
    )
    for cut in range(len(output)):
        early = parse_hops(output[:cut])
        assert early == hops[: len(early)]
