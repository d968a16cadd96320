"""What every route gets from the framework, shown on routes of the test's own."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import pytest

from farwatch.backends.errors import BackendError
from farwatch.fields.base import Model
from farwatch.workspaces.access import Permission
from farwatch.workspaces.throttle import Rate
from farwatch_functions.api import app, authentication, routing
from farwatch_functions.api.paging import PageQuery, paginate_all
from farwatch_functions.api.reply import Reply
from farwatch_functions.api.routing import PUBLIC, route
from tests.support.api import anonymous, client, operator

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


@pytest.fixture
def own_routes(deployment, monkeypatch):
    """Routes that a test adds are gone after it."""
    app.all_routes()
    monkeypatch.setattr(routing, "ROUTES", {})
    monkeypatch.setattr(app, "all_routes", lambda: list(routing.ROUTES.values()))
    monkeypatch.setattr(app, "_patterns", cache(app._patterns.__wrapped__))


@pytest.fixture
def echo(own_routes):
    @route("POST", "/echo", PUBLIC, max_body_bytes=100_000)
    def echo(request, body: dict[str, Any]):
        return body

    return lambda **options: anonymous().post("/echo", **options)


@pytest.fixture
def calls(backend, monkeypatch):
    made = []
    for name in ("get_many", "query", "write", "write_many"):  # SQLite's `get` is a `get_many`.
        real = getattr(backend.table, name)
        monkeypatch.setattr(
            backend.table, name, lambda *a, n=name, f=real, **k: (made.append(n), f(*a, **k))[1]
        )
    return made


@on_sqlite
def test_requests_run_side_by_side_and_each_keeps_its_own_event(own_routes):
    everyone_inside = threading.Barrier(8, timeout=30)

    @route("POST", "/together/{name}", PUBLIC)
    def together(request, name: str):
        everyone_inside.wait()
        return {"name": name, "sent": request.content.decode()}

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: anonymous().post(f"/together/{n}", content=str(n)), range(64)))
    assert [reply.json() for reply in replies] == [{"name": str(n), "sent": str(n)} for n in range(64)]


@on_sqlite
def test_the_most_literal_path_wins_and_parameters_are_decoded(own_routes):
    for path in ("/f/{rest+}", "/f/{name}", "/f/{name}.csv", "/f/all"):
        route("GET", path, PUBLIC)(lambda request, path=path: [path, request.parameters])
    api = anonymous()
    assert api.get("/f/all").json() == ["/f/all", {}]
    assert api.get("/f/a%2Fb%20%C3%A9").json() == ["/f/{name}", {"name": "a/b é"}]
    assert api.get("/f/a.csv").json() == ["/f/{name}.csv", {"name": "a"}]
    assert api.get("/f/a-csv").json() == ["/f/{name}", {"name": "a-csv"}]
    assert api.get("/f/a/b.css").json() == ["/f/{rest+}", {"rest": "a/b.css"}]
    assert api.head("/f/all").status_code == 200
    assert (api.put("/f/all").status_code, api.put("/f/all").headers["allow"]) == (405, "GET")
    assert api.get("/f/" + "x" * 2000).status_code == api.get("/g").status_code == 404


@on_sqlite
@pytest.mark.parametrize(
    ("content", "encoding", "status", "cause"),
    [
        (b"{", "identity", 400, "not valid JSON"),
        (b'{"a": "\xff"}', "identity", 400, "not valid JSON"),
        (b'{"a": "\\ud800"}', "identity", 400, "not valid JSON"),
        (b"[]", "identity", 400, "JSON object"),
        (b'{"a":' * 33 + b"1" + b"}" * 33, "identity", 400, "nested more than 32"),
        (b"[" * 90_000, "identity", 400, "nested more than 32"),
        (b" " * 100_001, "identity", 413, "over 100000 bytes"),
        (gzip.compress(b" " * 10_000_000), "gzip", 413, "over 100000 bytes"),
        (gzip.compress(b"{}")[:-4], "gzip", 400, "whole gzip"),
        (b"{}", "gzip", 400, "not valid gzip"),
        (b"{}", "br", 400, "Content-Encoding"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_body_is_refused_with_its_cause(echo, content, encoding, status, cause):
    reply = echo(content=content, headers={"Content-Encoding": encoding})
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert cause in reply.json()["detail"]


@on_sqlite
def test_gzip_works_both_ways_and_only_when_accepted(echo):
    content = b'{"a": "%s"}' % (b"x" * 5000)
    reply = echo(content=gzip.compress(content), headers={"Content-Encoding": "gzip"})
    assert (reply.headers["content-encoding"], len(reply.json()["a"])) == ("gzip", 5000)
    assert reply.headers["x-content-type-options"] == "nosniff"
    for refusal in ("identity", "br, gzip;q=0"):
        assert "content-encoding" not in echo(content=content, headers={"Accept-Encoding": refusal}).headers


@on_sqlite
def test_a_fault_tells_the_caller_nothing_and_busy_storage_says_to_retry(own_routes):
    @route("GET", "/fail/{kind}", PUBLIC)
    def fail(request, kind: str):
        raise {"bug": KeyError, "storage": BackendError}[kind]("hunter2")

    bug, storage = anonymous().get("/fail/bug"), anonymous().get("/fail/storage")
    assert (bug.status_code, storage.status_code, storage.headers["retry-after"]) == (500, 503, "1")
    assert "hunter2" not in bug.text + storage.text


@on_sqlite
def test_a_page_takes_a_form_with_its_csrf_token_and_shapes_its_own_errors(own_routes, backend):
    class Ticks(Model):
        ids: tuple[int, ...]

    def as_page(request, problem):
        return Reply(f"<p>{problem.code}</p>", problem.status, "text/html")

    @route("POST", "/page", Permission.MONITORS, form=True, on_error=as_page)
    def page(request, body: Ticks):
        return Reply(bytes(body.ids), content_type="image/png")

    api = client(backend, session=True)
    form = {"ids": [0, 255], "csrf_token": api.headers.pop("x-csrf-token")}
    assert api.post("/page", data=form).content == b"\x00\xff"
    assert api.post("/page", data={"ids": 1}).text == "<p>forbidden</p>"
    assert api.post("/page", data=form, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403


@on_sqlite
def test_pages_hold_each_item_once_even_as_items_are_added(own_routes):
    names = [f"é{number:02}" for number in range(10)]

    @route("GET", "/names", PUBLIC)
    def get_names(request, query: PageQuery):
        return paginate_all(names, query, str, str)

    first = anonymous().get("/names?limit=5").json()
    names.append("a")
    second = anonymous().get("/names", params={"limit": 5, "cursor": first["next_cursor"]}).json()
    assert (first["items"] + second["items"], second["next_cursor"]) == (names[:10], None)
    wrong = anonymous().get("/names?cursor=%21&limit=0&limt=1").json()["errors"]
    assert {error["field"] for error in wrong} == {"cursor", "limit", "limt"}


def test_an_etag_saves_a_download_and_prevents_a_lost_update(deployment, backend):
    api, path = client(backend), f"/api/v1/members/{client(backend, 'viewer').person.id}"
    etag = api.get(path).headers["etag"]
    unchanged = api.get(path, headers={"If-None-Match": f'"other", W/{etag}'})
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    assert api.patch(path, json={"role": "member"}, headers={"If-Match": etag}).status_code == 200
    assert api.patch(path, json={"role": "admin"}, headers={"If-Match": etag}).status_code == 412
    assert api.get(path, headers={"If-None-Match": etag}).json()["role"] == "member"


def test_a_repeated_create_gets_its_first_answer_and_only_its_own_caller_does(deployment, backend):
    api, other = client(backend), client(backend)

    def create(caller, name):
        return caller.post("/api/v1/tokens", json={"name": name}, headers={"Idempotency-Key": "k"})

    assert create(api, "").status_code == 422
    first, again = create(api, "ci"), create(api, "ci")
    assert (again.status_code, again.json(), again.headers["idempotent-replayed"]) == (
        201,
        first.json(),
        "true",
    )
    assert create(api, "another").json()["errors"][0]["field"] == "Idempotency-Key"
    assert create(other, "ci").json()["id"] != first.json()["id"]
    assert [token["name"] for token in api.get("/api/v1/tokens").json()["items"]].count("ci") == 2


@on_sqlite
def test_creates_that_race_under_one_key_make_one_record(deployment, backend):
    api = client(backend)
    with ThreadPoolExecutor(8) as pool:
        options = {"json": {"name": "ci"}, "headers": {"Idempotency-Key": "k"}}
        statuses = set(pool.map(lambda _: api.post("/api/v1/tokens", **options).status_code, range(8)))
    assert statuses <= {201, 409}
    assert [token["name"] for token in api.get("/api/v1/tokens").json()["items"]].count("ci") == 1


@on_sqlite
@pytest.mark.parametrize("session", [False, True])
def test_authentication_takes_two_reads_and_no_write(own_routes, backend, calls, session):
    route("GET", "/nothing", Permission.READ)(lambda request: None)
    api = client(backend, session=session)
    calls.clear()
    assert api.get("/nothing").status_code == 204
    assert calls == ["get_many", "get_many"]


@on_sqlite
def test_a_workspace_that_floods_is_throttled_alone_until_the_minute_ends(
    own_routes, backend, calls, monkeypatch
):
    monkeypatch.setattr(authentication, "REQUESTS", Rate("requests", 200, 60_000))
    route("GET", "/nothing", Permission.READ)(lambda request: None)
    loud, quiet = client(backend), client(backend, workspace="other")
    calls.clear()
    replies = [loud.get("/nothing") for _ in range(402)]
    assert [reply.status_code for reply in replies] == [204] * 399 + [429] * 3
    assert (replies[-1].headers["retry-after"], calls.count("write")) == ("60", 1)
    assert quiet.get("/nothing").status_code == 204
    backend.clock.advance(60)
    assert loud.get("/nothing").status_code == 204


def test_only_the_operator_sees_more_of_the_pipeline_than_its_verdict(deployment, backend):
    for stranger in (anonymous(), anonymous("wrong"), client(backend)):
        assert stranger.get("/pipeline-status").json() == {"status": "degraded"}
    assert "the dispatcher is not running" in operator(backend).get("/pipeline-status").json()["problems"]
