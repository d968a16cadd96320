"""`farwatch login`, `token` and `admin`, against a real server."""

import io
import json
import stat
from unittest.mock import patch

import httpx
import pytest

from farwatch.fields.errors import BadInput
from farwatch.workspaces.tokens import authenticate_token
from farwatch_cli import remote
from farwatch_cli.main import main
from tests.support.api import PASSWORD, URL, Gateway, client
from tests.support.backends import NAMES, REGIONS
from tests.support.processes import Serve
from tests.support.servers import Reply


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("FARWATCH_PUBLIC_URL")

    def run(*arguments, typed="", status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        assert main(list(map(str, arguments))) == status, capsys.readouterr().err
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else (out + err).strip()

    return run


def test_from_the_first_start_to_a_revoked_token(run, dns, tmp_path):
    data = tmp_path / "data"
    early = run("token", "create", "--data", data)
    with Serve("--data", data, "--resolver", dns.endpoint) as server:
        link = server.wait_for(r"http://\S+/setup/\w+")[0]
        assert "farwatch login" in httpx.get(link).text
        assert (
            "locations"
            in httpx.get(f"{server.url}/pipeline-status", headers={"Authorization": f"Bearer {early}"}).json()
        )
        assert "as ada@example.com" in run("login", link, typed=f"ada@example.com\n{PASSWORD}\n")
        assert stat.S_IMODE(remote.login_path().stat().st_mode) == 0o600
        assert "already set up" in run("admin", "setup-link", "--data", data, status=2)
        reset = run("admin", "reset-link", "Ada@example.com", "--data", data)
        run("login", reset, typed="another password\n")
        assert "wrong" in run("login", server.url, "--email", "ada@example.com", typed=PASSWORD, status=2)
        run("login", server.url, "--email", "ada@example.com", typed="another password")
        made = run("token", "create", "--name", "ci", "--scope", "monitors", "--expires-in", "90d", "--json")
        assert "monitors,read" in run("token", "list")
        assert run("login", server.url, "--json", typed=made["token"])["workspace"] == "default"
        run("token", "revoke", made["id"], "--data", data)
        assert "wrong, expired or revoked" in run("token", "list", status=2)


def test_the_operator_manages_plans_and_keys_in_a_data_folder(run, tmp_path):
    data = ("--data", tmp_path / "data")
    assert "holds no Farwatch data" in run("admin", "plan", "list", *data, status=2)
    run("token", "create", *data)
    assert "monitors: expected a whole number" in run(
        "admin", "plan", "define", "pro", "--monitors", "x", *data, status=2
    )
    run("admin", "plan", "define", "pro", "--monitors", 50, "--min-interval", "1m", *data)
    assert run("admin", "plan", "assign", "default", "pro", "--trial", "14d", "--json", *data)[
        "trial_ends_at"
    ]
    assert run("admin", "plan", "list", *data).splitlines()[1].split() == [
        "pro",
        "50",
        "1m",
        "any",
        "any",
        "any",
    ]
    assert run("admin", "workspaces", "--json", *data)["items"][0]["plan"] == "pro"
    assert run("admin", "rotate-keys", "--json", *data)["old_keys"] == 2
    assert "still being re-sealed" in run("admin", "rotate-keys", "--retire", *data, status=2)


@pytest.mark.parametrize("backend", ["aws"], indirect=True)
def test_the_operator_reaches_aws_through_what_its_stack_says(run, backend, tmp_path):
    from botocore.client import BaseClient

    (tmp_path / "d.yaml").write_text(f"name: {NAMES.deployment}\nhome_region: {NAMES.home_region}\n")
    outputs = {"Url": URL, "Regions": ",".join(REGIONS)}
    stack = {
        "StackId": f"arn:aws:cloudformation:{NAMES.home_region}:{NAMES.account}:stack/x/1",
        "Outputs": [{"OutputKey": key, "OutputValue": value} for key, value in outputs.items()],
    }
    real = BaseClient._make_api_call

    def with_a_stack(boto, operation, parameters):
        ours = (operation, parameters) == ("DescribeStacks", {"StackName": "farwatch-test-home"})
        return {"Stacks": [stack]} if ours else real(boto, operation, parameters)

    with patch.object(BaseClient, "_make_api_call", with_a_stack):
        assert run("admin", "setup-link", "--aws", tmp_path / "d.yaml").startswith(f"{URL}/setup/")
        token = run("token", "create", "--aws", tmp_path / "d.yaml")
    assert authenticate_token(backend, token)[1].operator


def test_a_saved_token_goes_only_to_the_address_that_it_was_saved_for(run, monkeypatch, site):
    remote.save_login(remote.Login("http://127.0.0.1:9", "saved"))
    monkeypatch.setenv("FARWATCH_URL", site.url(""))
    assert run("token", "list", status=2) == "farwatch: set FARWATCH_TOKEN, or run `farwatch login`"
    assert site.requests == []


def test_a_server_that_is_not_farwatch_is_a_clear_failure(site):
    for status, cause in ((200, "did not answer in JSON"), (502, "answered 502")):
        site.default = Reply(status, b"<html>")
        with remote.Remote(site.url(""), "x") as api, pytest.raises(remote.Unavailable, match=cause):
            api.get("/api/v1/tokens")
    with pytest.raises(BadInput, match="looks like"):
        remote.Remote("farwatch.example.com", "x")


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_the_client_follows_pages(deployment, backend):
    secrets = [client(backend).secret for _ in range(5)]
    with remote.Remote(URL, secrets[0], Gateway()) as api:
        assert len({member["id"] for member in api.items("/api/v1/members", limit=2)}) == 5
