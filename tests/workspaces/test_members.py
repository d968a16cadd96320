"""Roles, invitations, tokens, the audit log, and deleting a workspace."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from farwatch.backends.table import Delete
from farwatch.monitors.trash import PURGES, Purge, grace_ms
from farwatch.purge import purge_if_due
from farwatch.workspaces.people import find_person
from farwatch.workspaces.record import WORKSPACES, is_deleted, list_workspaces
from tests.support.api import PASSWORD, anonymous, client, operator

pytestmark = pytest.mark.usefixtures("deployment")
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def invite(api, email, role="member"):
    return api.post("/api/v1/invitations", json={"email": email, "role": role})


def join(invitation, password=PASSWORD, api=None):
    secret = invitation.json()["link"].rpartition("/")[2]
    return (api or anonymous()).post("/api/v1/join", json={"secret": secret, "password": password})


def member(api):
    return f"/api/v1/members/{api.person.id}"


def works(api):
    return api.get("/api/v1/workspace").status_code == 200


def side_by_side(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return sorted(pool.map(lambda call: call().status_code, calls))


def limit_members(backend, seats):
    operator(backend).put("/api/v1/admin/plans/default", json={"members": seats}).raise_for_status()


def test_one_person_joins_several_workspaces_and_switches_between_them(backend):
    bo = client(backend, "viewer", session=True)
    invitation = invite(client(backend, workspace="acme"), bo.person.email, "admin")
    assert "give its password" in join(invitation, "someone else's guess").text
    assert [join(invitation).status_code for _ in range(2)] == [200, 404]
    assert bo.get("/api/v1/audit").status_code == 403
    assert bo.patch("/api/v1/session", json={"workspace": "acme"}).json()["workspace"] == "acme"
    assert bo.get("/api/v1/audit").json()["items"][0]["action"] == "member.joined"
    client(backend, workspace="strangers")
    assert bo.patch("/api/v1/session", json={"workspace": "strangers"}).status_code == 404


@on_sqlite
def test_an_invitation_dies_when_replaced_withdrawn_expired_or_its_sender_loses_the_right(backend):
    owner, admin = client(backend), client(backend, "admin")
    replaced, withdrawn = invite(owner, "a@example.com"), invite(owner, "a@example.com")
    owner.delete(f"/api/v1/invitations/{withdrawn.json()['id']}")
    orphaned = invite(admin, "b@example.com")
    owner.patch(member(admin), json={"role": "member"})
    assert [join(each).status_code for each in (replaced, withdrawn, orphaned)] == [404] * 3
    expired = invite(owner, "c@example.com")
    backend.clock.advance(7 * 86400)
    assert join(expired).status_code == 404


@on_sqlite
def test_no_one_raises_anyone_above_themselves(backend):
    owner, admin, viewer = client(backend), client(backend, "admin"), client(backend, "viewer")
    client(backend)
    refusals = [
        admin.patch(member(admin), json={"role": "owner"}),
        admin.patch(member(owner), json={"role": "viewer"}),
        admin.delete(member(owner)),
        invite(admin, "a@example.com", "owner"),
        invite(client(backend, scopes=["members"]), "a@example.com", "admin"),
        viewer.post("/api/v1/tokens", json={"name": "x", "scopes": ["monitors"]}),
        client(backend, "admin", session=True).post("/api/v1/account/workspaces", json={"name": "Mine"}),
    ]
    assert [reply.status_code for reply in refusals] == [403] * 7


def test_the_last_owner_stays_even_when_two_leave_at_once(backend):
    owners = [client(backend, session=True) for _ in range(2)]
    leaves = [lambda api=api: api.delete("/api/v1/account/workspaces/default") for api in owners]
    assert side_by_side(*leaves) == [204, 409]
    (last,) = filter(works, owners)
    assert last.patch(member(last), json={"role": "admin"}).status_code == 409


def test_invitations_and_joins_that_race_never_pass_the_member_limit(backend):
    owner = client(backend)
    early = [invite(owner, f"early{n}@example.com") for n in range(3)]
    limit_members(backend, 2)
    assert side_by_side(*(lambda each=each: join(each) for each in early)) == [200, 409, 409]
    limit_members(backend, 5)
    invites = [lambda n=n: invite(owner, f"late{n}@example.com") for n in range(4)]
    assert side_by_side(*invites) == [201, 409, 409, 409]


def test_a_token_follows_its_creators_role_and_does_not_return_with_them(backend):
    owner, admin = client(backend), client(backend, "admin")
    assert admin.get("/api/v1/audit").status_code == 200
    owner.patch(member(admin), json={"role": "viewer"})
    assert admin.get("/api/v1/workspace").json()["permissions"] == ["read", "tokens"]
    owner.delete(member(admin))
    assert join(invite(owner, admin.person.email, "admin")).status_code == 200
    assert not works(admin)


@on_sqlite
def test_a_token_stops_when_revoked_or_expired_and_cannot_outlive_itself_through_another(backend):
    api = client(backend)
    brief, revoked = (
        api.post("/api/v1/tokens", json={"name": "x", "expires_in": "1h"}).json() for _ in range(2)
    )
    child = anonymous(brief["token"]).post("/api/v1/tokens", json={"name": "child"}).json()
    assert client(backend, "member").delete(f"/api/v1/tokens/{revoked['id']}").status_code == 404
    api.delete(f"/api/v1/tokens/{revoked['id']}")
    assert [works(anonymous(made["token"])) for made in (brief, child, revoked)] == [True, True, False]
    backend.clock.advance(3600)
    assert [works(anonymous(made["token"])) for made in (brief, child)] == [False, False]


@on_sqlite
def test_the_operator_creates_a_workspace_and_has_no_way_into_it(backend):
    admin = client(backend, session=True, is_operator=True)
    made = admin.post("/api/v1/admin/workspaces", json={"name": "Acme", "owner": "bo@example.com"}).json()
    assert admin.patch("/api/v1/session", json={"workspace": made["workspace"]["id"]}).status_code == 404
    secret = made["invitation"]["link"].rpartition("/")[2]
    joined = anonymous().post("/api/v1/join", json={"secret": secret, "password": PASSWORD}).json()
    assert (joined["workspaces"][0]["role"], joined["operator"]) == ("owner", False)


@on_sqlite
def test_the_audit_log_outlives_its_actors_until_its_retention_ends(backend):
    owner, admin = client(backend), client(backend, "admin")
    admin.patch("/api/v1/workspace", json={"name": "Acme"})
    owner.delete(member(admin))
    newest = owner.get("/api/v1/audit?limit=1").json()
    earlier = owner.get("/api/v1/audit", params={"cursor": newest["next_cursor"]}).json()["items"][0]
    assert (newest["items"][0]["action"], newest["items"][0]["target_name"]) == (
        "member.removed",
        admin.person.email,
    )
    assert (earlier["action"], earlier["actor"], earlier["address"]) == (
        "workspace.renamed",
        admin.person.email,
        "192.0.2.1",
    )
    backend.clock.advance(400 * 86400)
    assert owner.get("/api/v1/audit").json()["items"] == []


def purge_now(backend, workspace, deleted_ms):
    queued = Purge(deleted_ms, workspace)
    backend.table.write(PURGES.put(queued, queued.position))
    backend.clock.advance(grace_ms() / 1000)
    purge_if_due(backend)
    assert PURGES.values(backend) == []


def test_deleting_a_workspace_stops_access_at_once_and_its_purge_leaves_only_the_audit_log(
    backend, monkeypatch
):
    keys, table = set(), backend.table
    write, write_many = table.write, table.write_many
    monkeypatch.setattr(table, "write", lambda *each: (keys.update(w.key for w in each), write(*each))[1])
    monkeypatch.setattr(
        table, "write_many", lambda each: (keys.update(w.key for w in each), write_many(each))[1]
    )
    owner, browser, shared = (
        client(backend, workspace="acme"),
        client(backend, "viewer", "acme", session=True),
        client(backend),
    )
    join(invite(owner, shared.person.email))
    waiting = invite(owner, "late@example.com")
    owner.post("/api/v1/tokens", json={"name": "x"}, headers={"Idempotency-Key": "k"})
    assert owner.post("/api/v1/workspace/delete", json={"password": "wrong"}).status_code == 422
    assert owner.post("/api/v1/workspace/delete", json={"password": PASSWORD}).status_code == 204
    assert (works(owner), works(browser), join(waiting).status_code, is_deleted(backend, "acme")) == (
        False,
        False,
        404,
        True,
    )
    table.write_many([Delete(key) for key in list(keys) if key.partition.startswith("outbox#")])
    purge_now(backend, "acme", WORKSPACES.value(backend, "acme").deleted_ms)
    left = {item.key.partition for item in table.get_many(keys).values() if "acme" in repr(item)}
    assert left == {"audit#acme", "audit#platform"}
    assert [workspace.id for workspace in list_workspaces(backend)] == ["default"]
    assert (find_person(backend, owner.person.email), works(shared)) == (None, True)


@on_sqlite
def test_a_purge_never_touches_a_workspace_that_was_not_deleted(backend):
    api = client(backend)
    purge_now(backend, "default", backend.clock.now_ms())
    assert works(api)
