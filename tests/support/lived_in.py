"""A small company's workspace with a day of history, one outage and one failing location."""

import math
import random
from contextlib import contextmanager

from farwatch.fields.times import DAY_MS, HOUR_MS, MINUTE_MS
from farwatch.results.batch import Result
from farwatch.results.outcome import Outcome, Timings
from tests.support.api import client
from tests.support.history import compacted, hand_in, put_incident
from tests.support.pki import issue, root_of, server_context
from tests.support.servers import Reply, Site

_TRIPS_MS = {"eu-central-1": 9, "us-east-1": 42, "ap-southeast-1": 71}


@contextmanager
def lived_in(deployment, dns, authority, every_minutes=5):
    """Yields the site that the monitors check."""
    backend, owner = deployment.backend, client(deployment.backend)
    hosts = [f"{name}.acme.test" for name in ("www", "api", "pay", "search", "docs", "db", "staging")]
    for host in hosts:
        dns.zone[host] = {"A": ["127.0.0.1"]}
    with Site(tls=server_context(issue(root_of(authority), hosts[0], hosts[:5], days=(-30, 60)))) as site:
        site.default = Reply(200, '{"db": "ok", "text": "Welcome"}', delay_s=0.04)
        site.routes["/checkout"] = Reply(503, '{"db": "failing"}', {"Retry-After": "30"})
        site.routes["/find"] = lambda _: Reply(502 if deployment.region == "ap-southeast-1" else 200)
        healthy = {"json": [{"path": "$.db", "equals": "ok"}]}
        monitors = {
            "Website": {"url": site.url("/", hosts[0]), "tags": ["shop"], "expect": {"contains": "Welcome"}},
            "Public API": {"url": site.url("/health", hosts[1]), "tags": ["platform"], "expect": healthy},
            "Checkout": {"url": site.url("/checkout", hosts[2]), "tags": ["shop", "pci"], "expect": healthy},
            "Search": {"url": site.url("/find", hosts[3]), "tags": ["shop"]},
            "Documentation": {"url": site.url("/", hosts[4])},
            "Database": {"type": "tcp", "host": hosts[5], "port": site.port, "tags": ["platform"]},
            "Name servers": {"type": "dns", "host": hosts[0]},
            "Staging": {"url": site.url("/", hosts[6]), "paused": True},
            "Nightly backup": {"type": "heartbeat", "cron": "0 3 * * *", "grace": "1h", "tags": ["jobs"]},
        }
        for name, fields in monitors.items():
            every = {} if "cron" in fields else {"interval": f"{every_minutes}m"}
            owner.post("/api/v1/monitors", json={"name": name, **every, **fields}).raise_for_status()
        start_ms, rng = deployment.clock.now_ms(), random.Random(1)
        end_ms, outage_ms = start_ms + DAY_MS, start_ms + 15 * HOUR_MS
        checked = [deployment.monitor(name) for name in list(monitors)[:7]]
        for location, trip_ms in _TRIPS_MS.items():
            results = [
                _result(rng, monitor, slot_ms, trip_ms, 0 <= slot_ms - outage_ms < 20 * MINUTE_MS)
                for monitor in checked
                for slot_ms in range(start_ms, end_ms + 1, every_minutes * MINUTE_MS)
                if not 6 * HOUR_MS <= slot_ms - start_ms < 7 * HOUR_MS
            ]
            hand_in(backend, results, location)
        put_incident(backend, checked[2], outage_ms, outage_ms + 20 * MINUTE_MS, outage_ms)
        deployment.restart_at(end_ms)
        compacted(backend)
        deployment.run(every_minutes * 60 + 90)
        owner.post(f"/api/v1/monitors/{checked[2].id}/inspect-certificate").raise_for_status()
        deployment.run(1)
        yield site


def _result(rng, monitor, slot_ms, trip_ms, in_outage):
    busy = 1.3 + 0.5 * math.sin(slot_ms / DAY_MS * 2 * math.pi)
    means_ms = (8, trip_ms, trip_ms + 4, trip_ms + 55 * busy, 6)
    phases = [round(mean * 1000 * rng.lognormvariate(0, 0.12)) for mean in means_ms]
    phases = phases[: {"http": 5, "tcp": 2, "dns": 1}[monitor.type]]
    timings = Timings(*phases, total=sum(phases))
    outcome = Outcome("up", slot_ms, timings, 200 if monitor.type == "http" else None)
    if in_outage and monitor.name == "Checkout":
        outcome = Outcome("down", slot_ms, Timings(total=10_000_000), None, "timeout", "no answer in 10s")
    return Result(monitor.id, monitor.workspace, monitor.shard, monitor.revision, slot_ms, outcome)
