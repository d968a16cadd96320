"""JSON bodies that are large, or wrongly labelled."""

import gzip
import json
import threading

import pytest

from tests.support.http import raw, verdict
from tests.support.servers import Reply

DB_OK = {"json": {"path": "$.db", "equals": "ok"}}
LARGE = json.dumps({"rows": [{"text": "x" * 500}] * 3800, "db": "ok"}).encode()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (raw(body=LARGE), "up"),
        (raw(b"Content-Encoding: gzip", body=gzip.compress(LARGE)), "up"),
        (raw(b"a line with no colon", body=LARGE), "up"),
        (raw(body=LARGE.replace(b"ok", b"no")), "down json_mismatch"),
        (raw(b"Content-Length: %d" % len(LARGE), body=LARGE[:-9], length=False), "down incomplete_response"),
        (raw(body=b"<html>" + b"a," * 1_500_000), "down json_mismatch"),
        (raw(body=b"[" + b"[]," * 200_000 + b"1]"), "degraded body_too_large"),
    ],
    ids=["plain", "gzip", "odd header", "wrong value", "cut short", "an error page", "too many values"],
)
def test_json_is_judged_up_to_2_mb(check, site, reply, expected):
    site.default = reply
    assert verdict(check(url=site.url(), expect=DB_OK)) == expected


def test_a_length_that_fails_is_named(check, site):
    site.default = Reply(body='{"nodes": [1, 2]}')
    outcome = check(url=site.url(), expect={"json": {"path": "$.nodes", "min_length": 3}})
    assert outcome.detail == "json $.nodes: got a length of 2: [1, 2], expected a length of at least 3"


def test_large_documents_take_turns_at_bounded_memory(check, site, monkeypatch):
    room = threading.BoundedSemaphore(1)
    monkeypatch.setattr("farwatch.checks.http.response._WHOLE_READS", room)
    site.default = Reply(body=LARGE)
    assert [verdict(check(url=site.url(), expect=DB_OK)) for _ in range(2)] == ["up", "up"]
    with room:
        assert verdict(check(url=site.url(), expect=DB_OK)) == "unknown overloaded"


@pytest.mark.parametrize(
    ("label", "codec"), [("iso-8859-1", "utf-8"), ("iso-8859-1", "latin-1"), ("utf-16le", "utf-16le")]
)
def test_json_is_utf_8_whatever_its_label_unless_it_cannot_be(check, site, label, codec):
    site.default = Reply(
        200, '{"db": "é"}'.encode(codec), {"Content-Type": f"application/json;charset={label}"}
    )
    assert verdict(check(url=site.url(), expect={"json": {"path": "$.db", "equals": "é"}})) == "up"
