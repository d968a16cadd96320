"""The events that stand in for API Gateway's, and the requests that those are known to damage."""

import base64
import gzip
import json
import subprocess
from urllib.parse import quote

import httpx
import pytest

from farwatch_cli.local.gateway import application, http_event
from farwatch_cli.main import main
from farwatch_cli.remote import Remote
from farwatch_functions.edge import VIEWER_FUNCTION, edge_headers
from tests.support.api import URL, Gateway, client
from tests.support.programs import program

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


def test_an_event_has_what_a_captured_one_has():
    """Values from a live capture: github.com/hotsock/voker, vokerhttp/testdata/apigwv2-request.json."""
    query = "repeat=one&repeat=two&redirect=https%3A%2F%2Fexample.com%2Fa%2Fb"
    query += "&literalPlus=a+b&encodedPlus=a%2Bb&empty="
    body = '{"message":"hello from the public internet","unicode":"lambda-λ"}'
    headers = {"content-type": "application/json", "cookie": "session=abc123; theme=dark"}
    event = http_event("POST", f"/capture/space%20value?{query}", headers, body.encode(), "192.0.2.1")
    assert event["rawPath"] == event["requestContext"]["http"]["path"] == "/capture/space value"
    assert (event["rawQueryString"], event["body"], event["isBase64Encoded"]) == (query, body, False)
    assert event["cookies"] == ["session=abc123", "theme=dark"]
    assert event["headers"] == {"content-type": "application/json", "content-length": "66"}
    assert event["queryStringParameters"] == {
        "empty": "",
        "encodedPlus": "a+b",
        "literalPlus": "a b",
        "redirect": "https://example.com/a/b",
        "repeat": "one,two",
    }


@pytest.mark.parametrize(
    ("kind", "is_text"),
    [
        *(
            (kind, True)
            for kind in ("text/plain", "application/json", "application/xml", "application/javascript")
        ),
        *((kind, False) for kind in ("", "application/octet-stream", "application/x-www-form-urlencoded")),
    ],
)
def test_only_a_body_of_a_text_type_arrives_as_text(kind, is_text):
    """As observed on AWS in github.com/ministackorg/ministack/pull/766."""
    event = http_event("POST", "/", {"content-type": kind}, b"a\xff", "192.0.2.1")
    expected = "a\ufffd" if is_text else base64.b64encode(b"a\xff").decode()
    assert (event["body"], event["isBase64Encoded"]) == (expected, not is_text)


@pytest.mark.parametrize("headers", [{"content-type": "text/plain"}, {"content-encoding": "gzip"}])
def test_cloudfronts_function_does_what_the_local_gateway_does(headers):
    request = {"uri": "/a%2Fb", "headers": {name: {"value": value} for name, value in headers.items()}}
    event = json.dumps({"viewer": {"ip": "2001:db8::7"}, "request": request})
    script = f"{VIEWER_FUNCTION}; console.log(JSON.stringify(handler({event}).headers))"
    sent = json.loads(subprocess.check_output([program("node"), "-e", script]))
    assert {name: each["value"] for name, each in sent.items()} == edge_headers(
        headers, "/a%2Fb", "2001:db8::7"
    )


def local_gateway(request):
    transport = httpx.WSGITransport(
        lambda environ, start: application(environ | {"REQUEST_URI": request.url.raw_path.decode()}, start)
    )
    return transport.handle_request(request)


WAYS_IN = {
    "cloudfront": Gateway(),
    "serve": httpx.MockTransport(local_gateway),
    "direct": Gateway(direct=True),
}


@on_sqlite
@pytest.mark.parametrize("way", WAYS_IN)
def test_a_channel_is_found_by_any_name(deployment, backend, receiver, way):
    # Called directly, API Gateway loses what would tell these from other paths.
    ambiguous = [] if way == "direct" else ["ops/test", "ops/deliveries", "ops?"]
    with Remote(URL, client(backend).secret, WAYS_IN[way]) as remote:
        for name in ["ops", "#alerts", "ops/db", "a%20b", "100%", "é ü", *ambiguous]:
            remote.post("/api/v1/channels", {"name": name, "url": receiver.url("/hook")})
            path = f"/api/v1/channels/{quote(name, safe='')}"
            assert remote.get(path)["name"] == name
            assert remote.get(f"{path}/deliveries")["items"] == []


@on_sqlite
@pytest.mark.parametrize("way", WAYS_IN)
def test_a_large_apply_arrives_whole(deployment, backend, way, tmp_path, monkeypatch):
    monitors = [{"name": f"shop {n}", "url": f"https://shop.example.com/{'x' * 100}{n}"} for n in range(150)]
    (path := tmp_path / "monitors.yaml").write_text(json.dumps({"monitors": monitors}))
    api, encodings = client(backend), []

    def send(_transport, request):
        encodings.append(request.headers.get("content-encoding"))
        return WAYS_IN[way].handle_request(request)

    monkeypatch.setenv("FARWATCH_URL", URL)
    monkeypatch.setenv("FARWATCH_TOKEN", api.secret)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", send)
    assert main(["apply", "-f", str(path)]) == 0
    assert "gzip" in encodings
    assert len(api.get("/api/v1/monitors?limit=1000").json()["items"]) == 150


@on_sqlite
@pytest.mark.parametrize("way", WAYS_IN)
def test_gzip_labelled_as_json_works_or_is_refused_with_the_remedy(deployment, backend, way):
    """It is what version 0.1.0 of the command sends."""
    api = httpx.Client(base_url=URL, transport=WAYS_IN[way], headers=client(backend).headers)
    labels = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    reply = api.post("/api/v1/tokens", content=gzip.compress(b'{"name": "ci"}'), headers=labels)
    expected = (400, "label it application/octet-stream") if way == "direct" else (201, '"name":"ci"')
    assert (reply.status_code, expected[1] in reply.text) == (expected[0], True)
    latin = api.post(
        "/api/v1/tokens", content=b'{"name": "\xe9"}', headers={"Content-Type": "application/json"}
    )
    assert "not valid UTF-8" in latin.json()["detail"]
