import pytest

from farwatch_cli.local.gateway import http_event
from farwatch_functions.edge import SECRET_HEADER, VIEWER_HEADER, from_viewer

PROXY, VIEWER = "192.0.2.1", "2001:db8::7"


@pytest.mark.parametrize(
    ("secret", "shown", "address"),
    [("s3cret", "s3cret", VIEWER), ("s3cret", "gué\ud800ss", PROXY), ("s3cret", "", PROXY), ("", "", PROXY)],
)
def test_the_viewers_address_is_believed_only_beside_the_secret(monkeypatch, secret, shown, address):
    monkeypatch.setenv("FARWATCH_EDGE_SECRET", secret)
    headers = {SECRET_HEADER: shown, VIEWER_HEADER: VIEWER, "accept": "*/*"}
    event = from_viewer(http_event("GET", "/", headers, b"", PROXY))
    assert (event["requestContext"]["http"]["sourceIp"], event["headers"]) == (
        address,
        {"accept": "*/*", "content-length": "0"},
    )
