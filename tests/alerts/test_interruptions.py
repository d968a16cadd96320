"""What is announced when Farwatch itself is restarted, restored or cut off."""

import dataclasses

import pytest
import yaml

from tests.support.nodes import Fleet
from tests.support.processes import Serve, farwatch
from tests.support.servers import Reply, Site, wait_for


def test_a_restart_repeats_no_event_and_a_restore_reuses_no_id(tmp_path, site, receiver, dns):
    monitor = {"name": "shop", "url": site.url(), "interval": "10s", "failure_threshold": 1}
    file, backup = tmp_path / "farwatch.yaml", tmp_path / "backup.tar.gz"
    file.write_text(
        yaml.safe_dump({"monitors": [monitor], "channels": [{"name": "ops", "url": receiver.url()}]})
    )

    def serve(data):
        return Serve(
            "-f", file, "--data", tmp_path / data, "--allow-net", "127.0.0.0/8", "--resolver", dns.endpoint
        )

    def heard():
        """As a receiver that drops repeated ids has it."""
        return list({body["id"]: body["type"] for body in (one.json() for one in receiver.requests)}.values())

    site.routes["/"] = Reply(200)
    with serve("data") as first:
        wait_for(lambda: site.requests, 45)
        assert farwatch("backup", backup, "--data", tmp_path / "data").returncode == 0
        site.routes["/"] = Reply(503)
        wait_for(heard, 45)
        first.kill()
    site.routes["/"] = Reply(200)
    with serve("data"):
        wait_for(lambda: len(heard()) > 1, 45)
    assert heard() == ["monitor.down", "monitor.recovered"]

    assert farwatch("restore", backup, "--data", tmp_path / "restored").returncode == 0
    site.routes["/"] = Reply(503)
    with serve("restored"):
        wait_for(lambda: len(heard()) > 2, 45)
    assert heard() == ["monitor.down", "monitor.recovered", "monitor.down"]


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_fifty_private_targets_that_vanish_with_the_reference_are_one_notice(alerting, deployment, network):
    with Site() as subnet:
        subnet.default = Reply(200)
        fleet = Fleet(deployment, dataclasses.replace(network, reference=f"127.0.0.1:{subnet.port}"))
        office = fleet.add("office")
        deployment.apply(
            [{"name": f"m{n}", "url": subnet.url(f"/{n}"), "locations": "office"} for n in range(50)]
        )
        alerting.channel("ops")
        fleet.run(60, step_s=30)
    gone_ms = deployment.clock.now_ms()
    with fleet.engine:
        fleet.run(240, step_s=60)
    assert {result.outcome.status for result in fleet.results(office) if result.slot_ms > gone_ms} == {
        "unknown"
    }
    assert (alerting.heard("ops"), deployment.incidents()) == (["node.blind"], [])
