"""What `farwatch deploy` asks, prints and does last, with the steps that change an account left out."""

import io
import os
import subprocess
import sys

import pytest

from farwatch_cli.commands import deploy as command
from farwatch_cli.live.run import StageReport
from farwatch_cli.main import main
from farwatch_cli.operator_backend import Opened
from farwatch_infra import account, rollout
from farwatch_infra.settings import DEFAULT_FILE, load_settings

pytestmark = pytest.mark.parametrize("backend", ["aws"], indirect=True)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def deploy(backend, tmp_path, monkeypatch):
    """Returns the exit status, and the steps that ran."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(account, "describe_stack", lambda *_: None)
    monkeypatch.setattr(command, "low_limits", lambda _: [])
    monkeypatch.setattr(command, "synthesise", lambda *_: None)
    monkeypatch.setattr(command, "open_aws", lambda settings: Opened(backend, "https://x.test", settings))

    def run(*options, typed=None, outcome="passed"):
        steps, report = [], StageReport("regions", outcome, "no result", "Read the log.")
        monkeypatch.setattr(sys, "stdin", io.StringIO("y\n") if typed is None else Terminal(typed))
        monkeypatch.setattr(rollout, "cdk", lambda step, *_, **__: steps.append(step))
        monkeypatch.setattr(rollout, "deploy", lambda *_: steps.append("deploy"))
        monkeypatch.setattr(command, "live_check", lambda *_: steps.append("live") or [report])
        return main(["deploy", *options]), steps

    yield run
    account.client.cache_clear()


def test_nothing_is_bootstrapped_without_a_yes(deploy, capsys):
    for typed in (None, "\n", "no\n", ""):
        assert deploy("--no-alarm-email", typed=typed) == (2, [])
        assert "pass --bootstrap" in capsys.readouterr().err
    assert deploy("--no-alarm-email", typed="y\n") == (0, ["bootstrap", "deploy", "live"])
    assert deploy("--no-alarm-email", "--bootstrap", "--no-live-check") == (0, ["bootstrap", "deploy"])


def test_the_alarm_address_is_asked_for_once_and_kept(deploy, capsys):
    assert deploy("--bootstrap") == (2, [])
    assert "pass --alarm-email" in capsys.readouterr().err
    assert deploy("--bootstrap", typed="nonsense\n") == (2, [])
    DEFAULT_FILE.write_text("name: main  # ours")
    assert deploy("--bootstrap", typed="ops@example.com\n")[0] == 0
    assert load_settings(None).alarm_email == "ops@example.com"
    assert deploy("--bootstrap")[0] == 0
    saved = DEFAULT_FILE.read_text()
    assert deploy("--bootstrap", "--alarm-email", "other@example.com") == (2, [])
    assert DEFAULT_FILE.read_text() == saved


def test_a_failed_live_check_fails_the_deploy_and_names_its_stage(deploy, capsys):
    assert deploy("--bootstrap", "--alarm-email", "ops@example.com", outcome="failed")[0] == 1
    assert "failed at the stage regions: no result\n  Read the log." in capsys.readouterr().err


def test_nodes_warnings_are_printed_as_text(backend, tmp_path):
    (tmp_path / "warn.js").write_text("if (process.argv[1].includes('jsii')) console.error('Node warns: é')")
    program = "import farwatch_infra.toolkit as t; t.pass_on_node_warnings(); import constructs"
    environment = os.environ | {"NODE_OPTIONS": f"--require {tmp_path / 'warn.js'}"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, check=True)
    assert "Node warns: é" in done.stderr.decode().splitlines()
