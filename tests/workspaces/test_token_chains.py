from farwatch.workspaces.tokens import TOKENS
from tests.support.api import anonymous, client


def make(api):
    made = api.post("/api/v1/tokens", json={"name": "next"}).raise_for_status().json()
    return anonymous(made["token"]), made["id"]


def test_revoking_a_token_stops_all_that_came_from_it_and_no_other(deployment, backend):
    root = client(backend)
    (parent, parent_id), (sibling, _) = make(root), make(root)
    child, _ = make(parent)
    grandchild, _ = make(child)
    root.delete(f"/api/v1/tokens/{parent_id}").raise_for_status()
    statuses = [api.get("/api/v1/tokens").status_code for api in (root, sibling, parent, child, grandchild)]
    assert statuses == [200, 200, 401, 401, 401]
    assert len(list(backend.table.query("tokens#default"))) == 2


def test_they_stop_even_if_the_revocation_is_cut_short(deployment, backend):
    root = client(backend)
    parent, parent_id = make(root)
    child, _ = make(parent)
    backend.table.write(TOKENS.delete("default", parent_id))
    assert child.get("/api/v1/tokens").status_code == 401
    assert len(root.get("/api/v1/tokens").json()["items"]) == 1
