"""`farwatch serve` and three agents, as real processes on the real clock."""

import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack, closing

import httpx
import msgspec

from farwatch.backends.sqlite import open_backend
from farwatch.fields.times import format_time
from farwatch.history.log import LogFilter, check_log
from farwatch.incidents.store import INCIDENTS
from farwatch.locations.nodes import node_id
from farwatch.locations.protocol import TOKEN_PREFIX, UploadEntry
from farwatch.monitors.record import MONITORS
from farwatch.workspaces.bearer import new_secret
from farwatch_cli.agent.spool import Spool
from tests.support.agents import AgentProcess, Line
from tests.support.dns import SERVFAIL, StubDns
from tests.support.processes import Serve, farwatch
from tests.support.servers import wait_for

NODES = ("berlin", "lima", "seoul")


def spooled(folder):
    """(monitor, slot) and status of each result that the agent has on disk."""
    copy = folder.with_name("copy")
    shutil.rmtree(copy, ignore_errors=True)
    try:
        shutil.copytree(next(folder.glob("*/results")), copy)
    except shutil.Error:  # A file was acknowledged meanwhile.
        return {}
    entries = Spool(copy, 10**8).take(10_000, 10**8).entries
    results = (msgspec.msgpack.decode(entry, type=UploadEntry).result for entry in entries)
    return {(result.monitor, result.slot_ms): result.outcome.status for result in results}


def test_one_of_three_agents_is_cut_off_and_killed_and_nothing_is_lost_or_invented(
    site, dns, authority, ca_file, tmp_path
):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    data = tmp_path / "data"
    with ExitStack() as stack:
        enter = stack.enter_context
        server = enter(Serve("--data", data, "--resolver", dns.endpoint))
        line, far_dns = enter(Line(server.url, tls=tls)), enter(StubDns())
        dns.default = far_dns.default = {"A": ["127.0.0.1"]}
        secret = farwatch("token", "create", "--data", data).stdout.strip()
        api = enter(
            httpx.Client(base_url=f"{server.url}/api/v1", headers={"Authorization": f"Bearer {secret}"})
        )
        tokens = {name: api.post("/nodes", json={"name": name}).json()["token"] for name in NODES}

        def start(name):
            url, resolver = (line.url(), far_dns) if name == "seoul" else (server.url, dns)
            return enter(
                AgentProcess(url, tokens[name], tmp_path / name, resolver.endpoint, "--ca-file", ca_file)
            )

        agents = {name: start(name) for name in NODES}
        for name, agent in agents.items():
            agent.wait_for(f"{name}: checking 0 monitors")
        for seconds in range(10, 18):  # Between them, a slot every second or two.
            monitor = {"name": f"m{seconds}", "url": site.url(host=f"site{seconds}.test"), "locations": NODES}
            api.post(
                "/monitors", json={**monitor, "interval": seconds, "failure_threshold": 1}
            ).raise_for_status()
        backend = enter(closing(open_backend(data)))
        monitors = MONITORS.values(backend, "default")

        def history():
            return {
                (check["location"], monitor.id, check["slot"]): check["status"]
                for monitor in monitors
                for check in check_log(backend, monitor, LogFilter(), 1000).checks
            }

        wait_for(lambda: len({key[:2] for key in history()}) == 3 * 8, 40)
        line.cut, far_dns.default = True, SERVFAIL
        wait_for(lambda: list(spooled(tmp_path / "seoul").values()).count("unknown") >= 2, 40)
        agents["seoul"].kill()
        before = spooled(tmp_path / "seoul")
        agents["seoul"] = start("seoul")
        wait_for(lambda: len(spooled(tmp_path / "seoul")) >= len(before) + 2, 40)
        owed = spooled(tmp_path / "seoul")
        assert owed.items() >= before.items()
        line.cut, far_dns.default = False, dns.default
        replayed = {("seoul", monitor, format_time(slot_ms)) for monitor, slot_ms in owed}
        wait_for(lambda: history().keys() >= replayed, 40)

        seen = history()
        assert {status for (place, *_), status in seen.items() if place != "seoul"} == {"up"}
        assert set(seen.values()) == {"up", "unknown"}
        assert list(INCIDENTS.values(backend, "default", descending=True)) == []
        assert api.get(f"/monitors/{monitors[0].id}/stats").json()["uptime"] == 100

        api.delete("/nodes/lima/token")
        assert agents["lima"].process.wait(30) == 2
        agents["lima"].wait_for("refuses this node's token")
        assert list((tmp_path / "lima").glob("*/manifest")) == []
    assert agents["berlin"].process.returncode == 0
    assert "Traceback" not in "".join(each.output for each in (server, *agents.values()))


def test_a_spool_that_cannot_be_opened_is_named_without_a_traceback(site, dns, tmp_path):
    node = node_id("office")
    (tmp_path / node).mkdir()
    (tmp_path / node / "results").touch()
    with AgentProcess(site.url(), f"{TOKEN_PREFIX}{node}_{new_secret()}", tmp_path, dns.endpoint) as agent:
        agent.wait_for(f"^farwatch: cannot use .*/{node}/results: File exists")
        assert agent.process.wait(30) == 2


def test_the_agent_imports_neither_aws_nor_the_server():
    code = "import sys, farwatch_cli.commands.agent; print(*sys.modules)"
    modules = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())
    assert "farwatch.checks.engine" in modules
    unwanted = {
        "boto3",
        "botocore",
        "aws_lambda_powertools",
        "duckdb",
        "sqlite3",
        "yaml",
        "rich",
        "farwatch.store.vault",
    }
    assert modules & unwanted == set()
