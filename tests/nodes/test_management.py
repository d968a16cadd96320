"""Nodes through the API and `farwatch node`."""

import pytest

from farwatch.fields.errors import BadInput
from farwatch.locations import protocol
from farwatch.locations.directory import load_directory
from farwatch.locations.enrolment import purge_workspace
from farwatch.locations.nodes import load_nodes
from farwatch.locations.protocol import ManifestPart, unpack
from farwatch_cli.agent.link import check_url
from farwatch_cli.main import main
from farwatch_cli.remote import Remote
from tests.support.api import URL, Gateway, anonymous, client, operator

sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def sync(token):
    return anonymous(token).get(protocol.SYNC_PATH, params={"version": "1.0", "abilities": "smtp,icmp"})


def checks_given_to(token):
    part = unpack(anonymous(token).get(f"{protocol.MANIFEST_PATH}/0").content, ManifestPart)
    return b"".join(assignment.check for group in part.groups for assignment in group.assignments)


def test_a_nodes_life_from_the_command_line(deployment, monkeypatch, capsys):
    secret = client(deployment.backend).secret
    monkeypatch.setattr(
        "farwatch_cli.commands.node.connect", lambda: Remote(URL, secret, transport=Gateway())
    )

    def node(*arguments):
        assert main(["node", *arguments]) == 0
        return capsys.readouterr().out

    token = node("add", "Office", "--inactive").strip()
    assert node("list").split()[-3:] == ["office", "inactive", "never"]
    assert node("activate", "office") == "office is active\n"
    assert sync(token).status_code == 200
    assert node("list").split()[-7:] == [
        "office",
        "ok",
        "2027-01-15T08:00:00Z",
        "0",
        "0s",
        "1.0",
        "icmp,smtp",
    ]
    new = node("token", "office").strip()
    assert (sync(token).status_code, sync(new).status_code) == (401, 200)
    node("revoke", "office")
    assert sync(new).status_code == 401
    assert '"state": "revoked"' in node("list", "--json")
    node("remove", "office")
    assert "no nodes" in node("list")
    assert main(["node", "remove", "office"]) == 2


@sqlite
def test_two_workspaces_each_have_an_office_and_neither_reaches_the_others(deployment):
    ours, theirs = client(deployment.backend), client(deployment.backend, workspace="other")
    tokens = [api.post("/api/v1/nodes", json={"name": "office"}).json()["token"] for api in (ours, theirs)]
    ours.post("/api/v1/nodes", json={"name": "vault"})
    for api, key in ((ours, "ours"), (theirs, "theirs")):
        monitor = {"name": "a", "url": "http://127.0.0.1:9", "headers": {"X": key}, "locations": ["office"]}
        assert api.post("/api/v1/monitors", json=monitor).status_code == 201
    assert [(b"ours" in given, b"theirs" in given) for given in map(checks_given_to, tokens)] == [
        (True, False),
        (False, True),
    ]
    for name in ("vault", "vault@default"):
        refusal = theirs.post("/api/v1/monitors", json={**monitor, "name": "b", "locations": [name]})
        assert "there is eu-central-1, us-east-1, ap-southeast-1, office" in refusal.text
        assert theirs.delete(f"/api/v1/nodes/{name}").status_code == 404
    directory = load_directory(deployment.backend)
    assert directory.assign(directory.qualify("other", ["vault@default"]), ()) == ()
    assert "vault" not in theirs.get("/api/v1/locations").text
    assert purge_workspace(deployment.backend, "other")
    assert [node.location for node in load_nodes(deployment.backend)] == ["office@default", "vault@default"]


@sqlite
def test_every_workspace_can_use_a_platform_node_and_only_the_operator_manages_it(deployment):
    api, boss = client(deployment.backend, workspace="other"), operator(deployment.backend)
    assert api.post("/api/v1/admin/nodes", json={"name": "seoul"}).status_code == 403
    token = boss.post("/api/v1/admin/nodes", json={"name": "seoul"}).json()["token"]
    sync(token)
    listed = {item["name"]: item for item in api.get("/api/v1/locations").json()["items"]}
    assert (listed["seoul"]["kind"], listed["seoul"]["abilities"]) == ("platform_node", ["icmp", "smtp"])
    assert api.get("/api/v1/nodes").json()["items"] == []
    assert api.delete("/api/v1/nodes/seoul").status_code == 404
    ping = {"name": "a", "type": "ping", "host": "127.0.0.1"}
    assert "name seoul" in api.post("/api/v1/monitors", json=ping).text
    assert api.post("/api/v1/monitors", json={**ping, "locations": ["seoul"]}).status_code == 201
    assert b"127.0.0.1" in checks_given_to(token)
    assert anonymous(token).get("/api/v1/monitors").status_code == 401
    assert sync(api.secret).status_code == 401


@sqlite
def test_names_that_are_taken_reserved_or_malformed_are_refused(deployment):
    api = client(deployment.backend)
    operator(deployment.backend).post("/api/v1/admin/nodes", json={"name": "seoul"})
    names = {"office": 201, "OFFICE": 409, "seoul": 409, "local": 400, "eu-west-9": 400, "a@b": 400, "": 400}
    assert {name: api.post("/api/v1/nodes", json={"name": name}).status_code for name in names} == names


@sqlite
def test_a_private_node_stays_while_a_monitor_names_it(deployment, shop):
    api = client(deployment.backend)
    api.post("/api/v1/nodes", json={"name": "office"})
    shop.watch(locations=["office"])
    assert "monitors still name 'office': shop" in api.delete("/api/v1/nodes/office").json()["detail"]
    shop.watch()
    assert api.delete("/api/v1/nodes/office").status_code == 204


def test_the_agent_refuses_plain_http_off_its_own_machine():
    with pytest.raises(BadInput, match="not encrypted"):
        check_url("http://farwatch.test", allow_http=False)
    assert check_url("http://farwatch.test/", allow_http=True) == "http://farwatch.test"
    assert check_url("http://127.0.0.1:8320", allow_http=False) == "http://127.0.0.1:8320"
