"""Odd responses. Where the two could differ, the verdict is what Chromium showed for the same bytes."""

import gzip
import itertools
import time
import zlib

import pytest

from tests.support.http import http, raw, verdict
from tests.support.servers import Reply

PAGE = b"<p>Welcome</p>"
GZIPPED = gzip.compress(PAGE)
GZIP, CHUNKED = b"Content-Encoding: gzip", b"Transfer-Encoding: chunked"
CHUNKS = b"4\r\nWelc\r\n3\r\nome\r\n"
BROTLI = b"\x8b\x06\x80" + PAGE + b"\x03"
ODD = b"a line with no colon"
WELCOME = {"contains": "welcome"}

SHOWN = {
    "40 KB of headers": raw(*[b"X-Pad: " + b"a" * 1000] * 40),
    "one header of 150 KB": raw(b"X-Pad: " + b"a" * 150_000),
    "6000 headers": raw(*[b"X: a"] * 6000),
    "early hints": b"HTTP/1.1 103 Early Hints\r\nContent-Type: text/html; charset=utf-16\r\n\r\n" + raw(),
    "early hints, then an odd header": b"HTTP/1.1 103 Early Hints\r\n\r\n" + raw(ODD),
    "gzip": raw(GZIP, body=GZIPPED),
    "brotli": raw(b"Content-Encoding: br", body=BROTLI),
    "deflate": raw(b"Content-Encoding: deflate", body=zlib.compress(PAGE)),
    "raw deflate": raw(b"Content-Encoding: deflate", body=zlib.compress(PAGE, wbits=-15)),
    "raw deflate, odd header": raw(ODD, b"Content-Encoding: deflate", body=zlib.compress(PAGE, wbits=-15)),
    "gzip twice": raw(GZIP, GZIP, body=gzip.compress(GZIPPED)),
    "gzip with trailing garbage": raw(GZIP, body=GZIPPED + b"<!-- cached -->"),
    "gzip without its trailer": raw(GZIP, body=GZIPPED[:-8]),
    "gzip with a wrong checksum": raw(GZIP, body=GZIPPED[:-8] + bytes(8)),
    "a charset for an encoding": raw(b"Content-Encoding: UTF-8"),
    "an unknown transfer encoding": raw(b"Transfer-Encoding: binary"),
    "the same length twice": raw(b"Content-Length: 7"),
    "a length that is no number": raw(b"Content-Length: abc", length=False),
    "no length": raw(length=False),
    "a keyword split across chunks": raw(CHUNKED, body=CHUNKS + b"0\r\n\r\n", length=False),
    "chunks, odd header": raw(ODD, CHUNKED, body=CHUNKS + b"0\r\n\r\n", length=False),
    "a carriage return in a header": raw(b"X: a\rb"),
    "HTTP/1.2": raw(status=b"HTTP/1.2 200 OK"),
    "two spaces in the status line": raw(status=b"HTTP/1.1  200 OK"),
    "a blank line first": b"\r\n" + raw(),
    "bare line feeds": b"HTTP/1.1 200 OK\nX: a\n\nWelcome",
}
BROKEN = {
    "nothing": (b"", "empty_response"),
    "only early hints": (b"HTTP/1.1 103 Early Hints\r\n\r\n", "empty_response"),
    "another protocol": (b"SSH-2.0-OpenSSH\r\n", "protocol_error"),
    "a NUL in a header": (raw(b"X: a\0b"), "protocol_error"),
    "two lengths": (raw(b"Content-Length: 3"), "protocol_error"),
    "two locations": (raw(b"Location: /a", b"Location: /b", status=b"HTTP/1.1 302 Found"), "protocol_error"),
    "a bad chunk": (raw(CHUNKED, body=b"zz\r\n", length=False), "protocol_error"),
    "400 KB of headers": (raw(*[b"X: " + b"a" * 1000] * 400), "headers_too_large"),
    "one header of 400 KB": (raw(b"X: " + b"a" * 400_000), "headers_too_large"),
    "plain text labelled gzip": (raw(GZIP), "bad_encoding"),
    "gzip labelled twice": (raw(GZIP, GZIP, body=GZIPPED), "bad_encoding"),
    "a short body": (raw(b"Content-Length: 99", length=False), "incomplete_response"),
    "a short body, odd header": (raw(ODD, b"Content-Length: 99", length=False), "incomplete_response"),
    "no last chunk": (raw(CHUNKED, body=CHUNKS, length=False), "incomplete_response"),
}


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


def test_an_encoding_that_we_cannot_undo_is_unknown(check, site):
    site.default = raw(b"Content-Encoding: zstd")
    assert verdict(check(url=site.url(), expect=WELCOME)) == "unknown unreadable_body"


@pytest.mark.parametrize("odd", [[], [ODD]])
@pytest.mark.parametrize(("method", "status"), [("GET", b"204"), ("HEAD", b"200")])
def test_no_body_is_awaited_where_there_can_be_none(check, site, method, status, odd):
    site.default = then_silence(raw(*odd, GZIP, body=b"", status=b"HTTP/1.1 " + status, length=False))
    assert verdict(check(url=site.url(), method=method, timeout=1)) == "up"


@pytest.mark.parametrize("odd", [[], [ODD]])
@pytest.mark.parametrize("length", [[], [b"Content-Length: 1000000000"]])
def test_an_endless_or_huge_body_is_judged_on_its_start(check, site, length, odd):
    site.default = lambda _: itertools.chain(
        [raw(*odd, *length, length=False)], itertools.repeat(b"x" * 65536)
    )
    assert verdict(check(url=site.url(), expect=WELCOME)) == "up"


def test_a_compression_bomb_is_judged_on_its_start(check, site):
    site.default = raw(GZIP, body=gzip.compress(PAGE + bytes(30_000_000), 1))
    assert verdict(check(url=site.url(), expect=WELCOME)) == "up"


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (raw(CHUNKED, body=b"", length=False), b"1\r\nx\r\n"),
        (raw(GZIP, body=GZIPPED[:10], length=False), b"\0\0\0\xff\xff"),
    ],
    ids=["tiny chunks", "empty blocks"],
)
def test_a_body_that_costs_much_and_yields_little_is_abandoned(check, site, start, filler):
    site.default = lambda _: itertools.chain([start], itertools.repeat(filler * 10_000))
    assert verdict(check(url=site.url())) == "up"
    assert verdict(check(url=site.url(), expect=WELCOME)) == "unknown unreadable_body"


def test_a_layered_bomb_that_yields_nothing_is_abandoned(check, site):
    empty_blocks = GZIPPED[:10] + b"\0\0\0\xff\xff" * 2_000_000
    site.default = raw(b"Content-Encoding: gzip, gzip", body=gzip.compress(empty_blocks + GZIPPED[10:], 1))
    assert verdict(check(url=site.url(), expect=WELCOME)) == "down keyword_mismatch"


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


@pytest.mark.parametrize("recheck", [False, True])
def test_only_the_first_256_kb_count_even_on_a_recheck(engine, site, recheck):
    site.routes = {
        "/inside": Reply(body=b"x" * (256 * 1024 - 7) + b"Welcome"),
        "/beyond": Reply(body=b"x" * (256 * 1024 - 6) + b"Welcome"),
        "/cut": raw(b"Content-Length: 999999", body=PAGE + b"x" * 400_000, length=False),
    }
    monitors = [http(site.url(path), expect=WELCOME) for path in site.routes]
    inside, beyond, cut = engine.submit(monitors, recheck=recheck).outcomes()
    assert (verdict(inside), verdict(beyond), verdict(cut)) == ("up", "down keyword_mismatch", "up")
    assert "first 256 KB" in beyond.detail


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
