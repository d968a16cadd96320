"""Cursors, forms and uploads that `tests/api/test_fuzz.py` cannot make from the OpenAPI document."""

import httpx
import msgspec
import pytest
from hypothesis import strategies as st

from farwatch.intake.parked import parked
from farwatch.locations import protocol
from farwatch.locations.protocol import Receipt, Upload, unpack
from farwatch.results.diagnosis import Diagnosis
from farwatch.results.facts import DomainFacts, Facts
from farwatch.results.outcome import Outcome
from farwatch_functions.api.paging import PageQuery, encode_cursor
from farwatch_functions.api.route_table import all_routes
from farwatch_functions.api.routing import PARAMETER
from farwatch_functions.api.submissions import OWN_FIELDS
from tests.api.examples import EXAMPLES, Call, World
from tests.fuzz.mutants import AWKWARD_TEXT, fuzz, mutants
from tests.nodes.test_uploads import entries
from tests.support.api import anonymous, client
from tests.support.nodes import Fleet
from tests.support.pages import _filled, browser

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)

PAGED = [route for route in all_routes() if issubclass(route.hints.get("query", object), PageQuery)]
POSITIONS = [
    "1800000000000#local",
    "1800000000000 local",
    "name\x000123456789abcdef",
    "0123456789abcdef",
    "\U0010ffff",
]
FORMS = ["/monitors/new", "/monitors/new?type=dns", "/channels/new", "/maintenance/new", "/status-pages/new"]


def test_cursors(deployment, site):
    api = client(deployment.backend, session=True, is_operator=True)
    world, paths = World(deployment, api, site), []
    for route in PAGED:
        values = EXAMPLES.get(str(route), lambda _: Call())(world).path
        paths.append(PARAMETER.sub(lambda found, values=values: str(values[found[1]]), route.path))
    positions = mutants(*POSITIONS, words=["a" * 970])

    @fuzz(st.sampled_from(paths), positions.map(encode_cursor) | mutants(encode_cursor("a")), examples=80)
    def get(path, cursor):
        reply = api.get(path, params={"cursor": cursor})
        assert reply.status_code == 200 or (
            reply.status_code in (400, 422) and "cursor" in reply.text.lower()
        ), reply.text

    get()


@pytest.mark.parametrize("path", FORMS)
def test_forms(deployment, path):
    """Nothing reads the queues, so whatever is saved is never checked or sent to."""
    me = browser(deployment.backend)
    me.follow_redirects = False
    page = me.open(path)
    form = page.soup.main.select_one("form[method=post]")
    filled, action = _filled(form), page.reply.url.join(form.get("action") or "")
    usual = {
        "name": "a",
        "url": "https://a.test",
        "host": "a.test",
        "slug": "a",
        "at": "02:00",
        "duration": "1h",
    }
    filled |= {name: [value] for name, value in usual.items() if name in filled}
    names = st.sampled_from([name for name in filled if name not in OWN_FIELDS])
    values = st.lists(st.sampled_from(AWKWARD_TEXT) | mutants('{"a": [1]}', "2027-01-02T03:04"), max_size=2)

    @fuzz(st.dictionaries(names, values, max_size=3), examples=15)
    def post(changes):
        reply = me.post(action, data=filled | changes)
        assert reply.status_code in (303, 400, 409, 422), reply.text

    post()


def test_multipart_forms(deployment):
    me = client(deployment.backend, session=True)
    page = me.post("/api/v1/status-pages", json={"name": "a", "slug": "a"}).raise_for_status().json()
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    sample = httpx.Request("POST", "/", data={"a": "b"}, files={"logo": b"GIF89a\x01\0\x01\0"}, headers=kind)

    @fuzz(mutants(sample.read()), examples=25)
    def post(body):
        reply = me.post(f"/status-pages/{page['id']}/logo", content=body, headers=kind)
        assert reply.status_code in (303, 400, 413, 422), reply.text

    post()


def test_whatever_is_accepted_from_a_node_can_be_recorded(deployment, network, shop):
    fleet = Fleet(deployment, network)
    with fleet.engine:
        office = fleet.add("office")
        shop.watch(locations=["office"], interval="1h")
        fleet.run(12)
    node, [entry] = anonymous(office.token), entries(office)
    seen = {"diagnosis": Diagnosis("192.0.2.1"), "facts": Facts(domain=DomainFacts("a.test", True, 5, "b"))}
    entry.result.outcome = Outcome(
        "down", entry.result.slot_ms, status_code=500, error="a", detail="b", **seen
    )

    @fuzz(mutants(msgspec.msgpack.encode(Upload(1, [msgspec.Raw(msgspec.msgpack.encode(entry))] * 2))))
    def post(body):
        reply = node.post(protocol.UPLOAD_PATH, content=body)
        if reply.status_code == 200:
            assert all(rejection.reason for rejection in unpack(reply.content, Receipt).rejected)
        else:
            assert reply.json()["detail"].startswith("the upload cannot be read")

    post()
    deployment.run(1)
    assert list(deployment.backend.blobs.list("payloads/")) == list(parked(deployment.backend)) == []
    assert any(result.outcome.status == "down" for result in fleet.results(office))
