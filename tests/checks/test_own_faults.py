"""Our stalls, our bursts and our lack of room are never reported as a target's failure."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from farwatch.checks.address_pace import BURST, RATE
from farwatch.checks.engine import Engine
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.network import NetworkSettings
from farwatch.locations.protocol import Assignment
from farwatch.probe.run import run_work
from farwatch.results.work import Task
from farwatch_cli.agent.runner import Runner
from farwatch_cli.agent.schedule import Round, Schedule
from tests.support.http import http, verdict
from tests.support.processes import Serve
from tests.support.servers import Reply, Site, closed_port, wait_for
from tests.support.streams import stalled

ENGINE = """
import json, resource, sys, threading
from farwatch.checks.engine import Engine
from farwatch.checks.types import MONITOR_TYPES
from farwatch.fields.network import NetworkSettings

def run(fields):
    monitors = [MONITOR_TYPES.parse({"name": f"m{n}", **each}) for n, each in enumerate(fields)]
    print(json.dumps([f"{o.status} {o.error}" for o in engine.submit(monitors).outcomes()]), flush=True)

resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
engine = Engine(NetworkSettings.parse(["127.0.0.0/8"], None, sys.argv[1], None))
for line in sys.stdin:
    threading.Thread(target=run, args=(json.loads(line),), daemon=True).start()
"""


class EngineProcess(subprocess.Popen):
    def __init__(self, resolver):
        command = [sys.executable, "-c", ENGINE, resolver]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def submit(self, *monitors):
        print(json.dumps(monitors), file=self.stdin, flush=True)

    def next_verdicts(self):
        return json.loads(self.stdout.readline())

    def pause(self, seconds):
        self.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def starved(self, *, stopped_s, running_s):
        """As under a CPU quota, which stops a process for part of each period."""
        over = threading.Event()

        def throttle():
            while not over.wait(running_s):
                self.pause(stopped_s)

        thread = threading.Thread(target=throttle)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()


@pytest.fixture
def process(dns):
    with EngineProcess(dns.endpoint) as started:
        yield started
        started.kill()


def test_checks_that_overlapped_a_stop_are_unknown(process, site):
    stopped = threading.Event()
    site.default = lambda _: stopped.wait(20) and Reply(delay_s=0.2)
    process.submit({"url": site.url(), "timeout": "2s"}, {"url": site.url(), "degraded_after": "1s"})
    wait_for(lambda: len(site.requests) == 2)
    stopped.set()
    process.pause(2.2)
    assert process.next_verdicts() == ["unknown stalled"] * 2
    process.submit({"url": site.url()})
    assert process.next_verdicts() == ["up None"]


def test_a_starved_process_reports_nothing_as_slow_or_timed_out_but_still_sees_an_error(process, site):
    site.routes = {"/": Reply(delay_s=0.05), "/broken": Reply(500)}
    process.submit({"url": site.url()})
    process.next_verdicts()
    with process.starved(stopped_s=0.4, running_s=0.01):
        process.submit(
            {"url": site.url(), "degraded_after": "250ms"},
            {"url": site.url(), "timeout": "300ms"},
            {"url": site.url("/broken")},
        )
        slow, late, broken = process.next_verdicts()
    assert {slow, late} <= {"unknown stalled", "up None"}
    assert broken.startswith("down")


def test_a_merely_busy_process_still_sees_a_hang_and_a_slow_site(process, site):
    site.default = Reply(delay_s=1.5)
    with stalled("127.0.0.1") as port, process.starved(stopped_s=0.02, running_s=0.2):
        process.submit(
            {"url": f"http://127.0.0.1:{port}", "timeout": "3s"},
            {"url": site.url(), "degraded_after": "300ms"},
        )
        assert process.next_verdicts() == ["down timeout", "degraded slow"]


def test_a_step_of_the_wall_clock_as_after_a_freeze_is_a_stall(check, site, monkeypatch):
    real = time.time
    site.default = lambda _: monkeypatch.setattr(time, "time", lambda: real() + 300) or Reply(504)
    assert verdict(check(url=site.url())) == "unknown stalled"


def test_2000_hanging_targets_leave_room_for_a_healthy_one_with_1024_descriptors(process, site):
    with stalled("127.0.0.2") as port:
        process.submit(*[{"url": f"http://127.0.0.2:{port}", "timeout": "50s"}] * 2000)
        wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/fd")) > 390, 40)
        for _ in range(3):
            began = time.monotonic()
            process.submit({"url": site.url(), "interval": "10s", "timeout": "5s"})
            assert process.next_verdicts() == ["up None"]
            assert time.monotonic() - began < 10


def test_a_check_that_made_way_is_run_again_in_full_but_a_post_is_sent_once(network, site, monkeypatch):
    monkeypatch.setattr("farwatch.checks.engine._MAX_IN_FLIGHT", 4)
    monkeypatch.setattr("farwatch.checks.engine._DISPLACE_AFTER_S", 0.1)
    site.default = Reply(delay_s=0.5)
    with Engine(network) as engine:
        outcomes = engine.submit([http(site.url(), method="POST")] * 2 + [http(site.url())] * 4).outcomes()
    assert [outcome.status for outcome in outcomes] == ["up"] * 6
    methods = [request.method for request in site.requests]
    assert (methods.count("POST"), methods.count("GET") > 4) == (2, True)


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def test_serve_keeps_a_healthy_monitors_slots_among_hanging_ones(site, dns, tmp_path):
    with stalled("127.0.0.2") as port:
        hanging = [{"name": f"hang{n}", "url": f"http://127.0.0.2:{port}/{n}"} for n in range(600)]
        healthy = {"name": "well", "url": site.url(), "interval": "10s", "timeout": "5s"}
        monitors = [*({**each, "timeout": "50s"} for each in hanging), healthy]
        (tmp_path / "monitors.yaml").write_text(json.dumps({"monitors": monitors}))
        seen = []
        site.default = lambda _: seen.append(time.monotonic()) or Reply()
        options = ["--data", tmp_path / "data", "--allow-net", "127.0.0.0/8", "--resolver", dns.endpoint]
        with Serve("-f", tmp_path / "monitors.yaml", *options, preexec_fn=few_descriptors):
            wait_for(lambda: len(seen) >= 3, 45)
    assert seen[2] - seen[1] < 15


def test_an_agents_hanging_rounds_do_not_hold_back_the_next(engine, site, clock):
    results = []
    spool = SimpleNamespace(append=lambda entries, _: results.extend(entries))
    uploader = SimpleNamespace(results=spool, uploads=0)
    runner = Runner(engine, clock, Schedule(), uploader, lambda _: None)
    with stalled("127.0.0.2") as port:
        for number, url in enumerate([f"http://127.0.0.2:{port}"] * 300 + [site.url()]):
            check = json.dumps({"type": "http", "url": url, "timeout": 50}).encode()
            assignment = Assignment(task=Task(f"m{number}", "w", 0, 1, b""), check=check, ticket=b"")
            runner.add(Round(clock.now_ms(), clock.now_ms() + 60_000, [assignment]))
        runner.step()
        wait_for(lambda: results)
        assert (len(results), len(site.requests)) == (1, 1)


def test_a_result_does_not_wait_for_a_hanging_check_of_its_batch(engine, site, clock, monkeypatch):
    handed_in = threading.Event()
    site.routes["/hangs"] = lambda _: Reply(200 if handed_in.wait(20) else 504)
    due = [(Task(path, "w", 0, 1, b""), http(site.url(path), timeout="30s")) for path in ("/", "/hangs")]
    batches = []
    monkeypatch.setattr("farwatch.probe.run._HOLD_S", 0.1)
    monkeypatch.setattr("farwatch.probe.run.due_checks", lambda *_: due)
    monkeypatch.setattr(
        "farwatch.probe.run.accept", lambda _, batch: batches.append(batch) or handed_in.set()
    )
    work = SimpleNamespace(slot_ms=clock.now_ms(), failing=())
    run_work(SimpleNamespace(clock=clock), engine, "local", [work], 60)
    assert [[result.monitor for result in batch.results] for batch in batches] == [["/"], ["/hangs"]]


def test_the_sites_of_one_address_are_started_apart_and_others_do_not_wait_for_them(engine, site, dns):
    dns.default = {"A": ["127.0.0.1"]}
    with Site(address="127.0.0.2") as other:
        shared = [http(site.url(f"/{number}", "shared.test")) for number in range(BURST + RATE)]
        *starts, others_start = (o.started_ms for o in engine.submit([*shared, http(other.url())]).outcomes())
    assert max(starts) - min(starts) >= 900
    assert others_start < max(starts)


def test_private_targets_are_unknown_while_the_reference_is_gone_and_down_while_it_answers(dns, site):
    site.default = Reply(500)
    with stalled("127.0.0.2") as port:
        monitors = [
            http(f"http://127.0.0.2:{port}", timeout="1s"),
            MONITOR_TYPES.parse({"name": "x", "type": "tcp", "host": "127.0.0.1", "port": closed_port()}),
            http(site.url()),
        ]
        with contextlib.ExitStack() as stack:
            reference = stack.enter_context(Site())
            settings = NetworkSettings.parse(
                ["127.0.0.0/8"], None, dns.endpoint, f"127.0.0.1:{reference.port}"
            )
            with Engine(settings) as engine:
                before = engine.submit(monitors).outcomes()
                stack.close()
                after = engine.submit(monitors).outcomes()
    assert [(each.status, each.blind) for each in before] == [("down", False)] * 3
    assert [(each.status, each.blind) for each in after] == [("unknown", True)] * 2 + [("down", False)]
