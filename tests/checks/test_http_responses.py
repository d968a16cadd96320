"""Odd responses, and the code of each failure. test_http_browser.py compares them with Chromium."""

import time

import pytest

from tests.support.http import http, raw, verdict
from tests.support.odd_responses import BROKEN, CHUNKED, CHUNKS, GZIP, ODD, SHOWN
from tests.support.servers import Reply

WELCOME = {"contains": "welcome"}


def then_silence(start):
    def route(_):
        yield start
        time.sleep(2)

    return route


@pytest.mark.parametrize("case", SHOWN)
def test_a_page_that_a_browser_shows_is_up(check, site, case):
    site.default = SHOWN[case]
    outcome = check(url=site.url(), expect=WELCOME)
    assert (verdict(outcome), outcome.status_code) == ("up", 200)
    assert None not in (outcome.timings.connect, outcome.timings.first_byte)


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_response_is_down_with_its_own_code(check, site, case):
    site.default, error = BROKEN[case]
    assert verdict(check(url=site.url())) == f"down {error}"


@pytest.mark.parametrize("odd", [[], [ODD]])
@pytest.mark.parametrize(("method", "status"), [("GET", b"204"), ("HEAD", b"200")])
def test_no_body_is_awaited_where_there_can_be_none(check, site, method, status, odd):
    site.default = then_silence(raw(*odd, GZIP, body=b"", status=b"HTTP/1.1 " + status, length=False))
    assert verdict(check(url=site.url(), method=method, timeout=1)) == "up"


@pytest.mark.parametrize("odd", [[], [ODD]])
def test_a_body_unfinished_at_the_timeout_passes_only_if_its_type_is_a_stream(engine, site, odd):
    events = b"Content-Type: text/event-stream"
    starts = {
        "/stream": raw(*odd, events, CHUNKED, body=CHUNKS, length=False),
        "/chunked": raw(*odd, CHUNKED, body=CHUNKS, length=False),
        "/unframed": raw(*odd, length=False),
        "/huge": raw(*odd, b"Content-Length: 300000", length=False),
        "/small": raw(*odd, b"Content-Length: 99", length=False),
        "/empty": raw(*odd, events, CHUNKED, body=b"", length=False),
        "/other": raw(*odd, events, body=b"Sorry", length=False),
    }
    site.routes = {path: then_silence(start) for path, start in starts.items()}
    outcomes = engine.submit([http(site.url(path), timeout=1, expect=WELCOME) for path in starts]).outcomes()
    assert list(map(verdict, outcomes)) == ["up", *["down timeout"] * 5, "down keyword_mismatch"]
    assert "5 bytes that came before the timeout" in outcomes[-1].detail


def test_dripped_headers_are_down_at_the_timeout(check, site):
    def drip(_):
        for byte in raw(b"X: " + b"a" * 200):
            time.sleep(0.01)
            yield bytes([byte])

    site.default = drip
    assert verdict(check(url=site.url(), timeout=0.4)) == "down timeout"


def test_a_target_that_hangs_does_not_hold_up_the_rest_of_its_batch(engine, site):
    site.routes = {"/hang": Reply(delay_s=5)}
    run = engine.submit([http(site.url("/hang")), *[http(site.url())] * 20])
    finished = []
    for news in run.progress(0.01):
        if len(finished := finished + news) >= 20:
            break
    assert sorted(index for index, _ in finished) == list(range(1, 21))


@pytest.mark.parametrize(
    ("content_type", "body", "keyword"),
    [
        ("text/html; charset=GBK", "欢迎".encode("gbk"), "欢迎"),
        ('text/html; charset="gb2312"', "歡迎".encode("gbk"), "歡迎"),
        ("text/html; charset=shift_jis", "①番".encode("cp932"), "①番"),
        ("text/html; charset=iso-8859-1", "5 € Ü".encode("cp1252"), "€ ü"),
        ("text/html", "<meta charset='koi8-r'>Привет".encode("koi8-r"), "привет"),
        ("text/html", '<meta content="text/html; charset=big5">歡迎'.encode("big5"), "歡迎"),
        ("text/xml", '<?xml version="1.0" encoding="euc-kr"?>환영'.encode("euc-kr"), "환영"),
        ("text/html", b"<meta charset=utf-16>Welcome", "welcome"),
        ("text/html; charset=gbk", "Wélcome".encode("utf-16"), "wÉlcome"),
        ("text/html; charset=latin1", "Wélcome".encode("utf-8-sig"), "wélcome"),
        ("text/html", "Wélcome".encode("latin-1"), "wélcome"),
        ("text/html", "Wélcome".encode() + b"\xff.", "wélcome"),
        ("text/html", "Hauptstraße".encode(), "STRASSE"),
        *[
            (f"text/html; charset={name}", b"Welcome", "welcome")
            for name in ("hex", "rot13", "idna", "undefined", "x")
        ],
    ],
)
def test_a_keyword_is_found_in_the_encoding_that_a_browser_would_use(
    check, site, content_type, body, keyword
):
    site.default = Reply(body=body, headers={"Content-Type": content_type})
    assert verdict(check(url=site.url(), expect={"contains": keyword})) == "up"
    assert verdict(check(url=site.url(), expect={"not_contains": keyword})) == "down keyword_mismatch"


def test_an_error_that_is_also_slow_is_down(check, site):
    site.default = Reply(522, delay_s=0.05)
    assert verdict(check(url=site.url(), degraded_after="1ms")) == "down unexpected_status"


def test_an_expected_404_is_up(check, site):
    site.default = Reply(404)
    assert verdict(check(url=site.url(), expect={"status": 404})) == "up"
    assert verdict(check(url=site.url())) == "down unexpected_status"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply(403, headers={"cf-mitigated": "challenge"}), "down bot_challenge"),
        (Reply(202, headers={"x-amzn-waf-action": "challenge"}), "down bot_challenge"),
        (Reply(403, "<script src='https://ct.captcha-delivery.com/c.js'>"), "down bot_challenge"),
        (Reply(200, "<script src='https://ct.captcha-delivery.com/c.js'>"), "up"),
        (Reply(403, headers={"Server": "cloudflare"}), "down unexpected_status"),
    ],
)
def test_a_bot_challenge_has_its_own_code(check, site, reply, expected):
    site.default = reply
    assert verdict(check(url=site.url())) == expected
