"""Searching a body as it streams: far into it, across its pieces, and in bounded time and memory."""

import gzip
import itertools
import threading
import time
import tracemalloc
import zlib

import brotli
import pytest

from farwatch.checks.http.codings import Decoder
from tests.support.http import http, raw, verdict
from tests.support.odd_responses import CHUNKED, GZIP, GZIPPED, ODD, PAGE
from tests.support.servers import Reply

KB, MB = 1024, 1024 * 1024
WELCOME = {"contains": "welcome"}
EVENTS = b"Content-Type: text/event-stream"


@pytest.fixture
def verdicts(engine, site):
    def run(*expectations, recheck=False, timeout=60):
        monitors = [http(site.url(), expect=expect, timeout=timeout) for expect in expectations]
        return list(map(verdict, engine.submit(monitors, recheck=recheck).outcomes()))

    return run


def endless(start, filler=b"x" * 65536):
    return lambda _: itertools.chain([start], itertools.repeat(filler))


def then_silence(start):
    def route(_):
        yield start
        time.sleep(90)

    return route


@pytest.mark.parametrize("recheck", [False, True])
@pytest.mark.parametrize(
    "wire",
    [
        lambda page: raw(body=page[-400 * KB :]),
        lambda page: raw(body=page),
        lambda page: raw(ODD, body=page[-MB:]),
        lambda page: raw(GZIP, body=gzip.compress(page, 1)),
        lambda page: raw(b"Content-Encoding: br", body=brotli.compress(page, quality=1)),
        lambda page: raw(b"Content-Encoding: br", body=brotli.compress(page, quality=1) + b"garbage"),
    ],
    ids=["400 KB", "5 MB", "odd header", "gzip", "brotli", "brotli, then garbage"],
)
def test_text_at_the_end_of_a_long_page_is_found(verdicts, site, wire, recheck):
    site.default = wire(b"<p>row</p>" * (MB // 2) + b"Fatal error 42")
    assert verdicts(
        {"contains": "fatal error", "matches": r"error \d+$", "not_contains": "absent"},
        {"not_contains": "fatal error"},
        {"not_matches": r"error \d+"},
        recheck=recheck,
    ) == ["up", "down keyword_mismatch", "down regex_mismatch"]


@pytest.mark.parametrize(("text", "codec"), [("Fish &amp; chips à l'été", "utf-8"), ("欢迎光临", "gbk")])
def test_text_is_found_wherever_the_steps_of_the_search_cut_it(engine, site, text, codec):
    headers = {"Content-Type": f"text/html; charset={codec}", "Content-Encoding": "gzip"}
    for before in range(0, 30, 3):
        page = b"." * (288 * KB - before) + text.encode(codec) + b"." * 40 * KB
        site.routes[f"/{before}"] = Reply(body=gzip.compress(page), headers=headers)
    expect = {"contains": text.replace("&amp;", "&").upper(), "matches": text}
    monitors = [http(site.url(path), expect=expect) for path in site.routes]
    assert set(map(verdict, engine.submit(monitors).outcomes())) == {"up"}


def test_a_match_may_be_as_long_as_the_page(verdicts, site):
    site.default = Reply(body=b"<p>BEGIN" + b"x" * MB + b"END</p>")
    assert verdicts(
        {"not_matches": "BEGIN.*END"},
        {"matches": "^<p>BEGINx{2,}END</p>$"},
        {"not_matches": "END.+BEGIN|^x+|x+$"},
    ) == ["down regex_mismatch", "up", "up"]


def test_a_long_match_that_there_was_no_room_to_seek_is_unknown(verdicts, site, monkeypatch):
    monkeypatch.setattr("farwatch.checks.http.search._KEPT_WINDOWS", threading.BoundedSemaphore(2))
    site.default = Reply(body=b"BEGIN" + b"x" * 2 * MB + b"END")
    assert verdicts(
        {"not_matches": "BEGIN.*END"}, {"matches": "BEGIN.*END"}, {"matches": "END.*"}, {"not_matches": "a"}
    ) == ["unknown overloaded", "unknown overloaded", "up", "up"]
    site.default = Reply(body=b"BEGIN" + b"x" * 400 * KB + b"END")
    for _ in range(3):  # Each check gives its room back.
        assert verdicts({"matches": "BEGIN.*END"}) == ["up"]


def test_a_keyword_is_found_across_any_amount_of_white_space(verdicts, site):
    page = b"Fish &amp;" + b" \n\t" * 200 * KB + b"chips"
    site.default = Reply(body=page, headers={"Content-Type": "text/html"})
    assert verdicts({"not_contains": "Fish & chips"}, {"not_contains": "&chips"}) == [
        "down keyword_mismatch",
        "up",
    ]


def test_anchors_match_only_at_the_true_ends_of_a_long_page(verdicts, site):
    site.default = Reply(body=b"a" + b"x" * MB + b"z")
    assert verdicts({"matches": "^a", "not_matches": r"^x|x$|\bx|x\b"}, {"matches": "z$"}) == ["up", "up"]


@pytest.mark.parametrize(
    "source",
    [
        "Fish &amp; chips",
        "Fish&nbsp;&amp;&nbsp;chips",
        "Fish &#38; chips",
        "Fish &#x26;\n    chips",
        "Fish\xa0& c&#104;i&#x70;s",
        "&#" + "9" * 5000 + "; Fish &amp; chips",
    ],
    ids=range(6),
)
def test_a_keyword_is_found_as_the_page_shows_it(verdicts, site, source):
    site.default = Reply(body=source, headers={"Content-Type": "text/html"})
    assert verdicts(
        {"contains": "Fish & chips"}, {"not_contains": "fish & chips"}, {"contains": source[-9:]}
    ) == [
        "up",
        "down keyword_mismatch",
        "up",
    ]
    site.default = Reply(body=source, headers={"Content-Type": "text/plain"})
    assert verdicts({"not_contains": "Fish & chips"}) == ["up"]


@pytest.mark.parametrize(
    "reply",
    [
        endless(raw(length=False)),
        endless(raw(ODD, length=False)),
        endless(raw(b"Content-Length: 1000000000", length=False)),
        raw(GZIP, body=gzip.compress(PAGE + bytes(30 * MB), 1)),
        raw(b"Content-Encoding: br", body=brotli.compress(PAGE + bytes(30 * MB), quality=2)),
    ],
    ids=["endless", "endless, odd header", "1 GB", "gzip bomb", "brotli bomb"],
)
def test_size_alone_never_fails_and_what_was_not_read_never_passes_in_silence(check, site, reply):
    site.default = reply
    assert verdict(check(url=site.url(), expect=WELCOME)) == "up"
    missing, forbidden = (
        check(url=site.url(), timeout=60, expect={key: "sorry"}) for key in ("contains", "not_contains")
    )
    assert (verdict(missing), verdict(forbidden)) == ("down keyword_mismatch", "degraded body_unfinished")
    assert "first 10 MB" in missing.detail
    assert "first 10 MB" in forbidden.detail


def test_the_search_keeps_no_more_of_a_long_page_than_of_a_short_one(verdicts, site):
    site.default = endless(raw(length=False))
    verdicts({"matches": "Welcome"})
    tracemalloc.start()
    try:
        assert verdicts({"not_contains": "sorry", "not_matches": "sorry"}) == ["degraded body_unfinished"]
        assert tracemalloc.get_traced_memory()[1] < 2 * MB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "reply",
    [
        endless(raw(CHUNKED, body=b"", length=False), b"1\r\nx\r\n" * 10_000),
        endless(raw(GZIP, body=GZIPPED[:10], length=False), b"\0\0\0\xff\xff" * 10_000),
        raw(GZIP, GZIP, body=gzip.compress(GZIPPED[:10] + b"\0\0\0\xff\xff" * 3_000_000 + GZIPPED[10:], 1)),
    ],
    ids=["tiny chunks", "empty blocks", "a layer of empty blocks"],
)
def test_a_body_that_costs_much_and_yields_little_is_judged_on_what_was_read(verdicts, site, reply):
    site.default = reply
    assert verdicts({}, WELCOME, {"not_contains": "a"}) == [
        "up",
        "down keyword_mismatch",
        "degraded body_unfinished",
    ]


@pytest.mark.parametrize("odd", [[], [ODD]])
@pytest.mark.parametrize(("headers", "size"), [([], 600 * KB), ([EVENTS], 1)], ids=["page", "stream"])
def test_reading_stops_once_the_verdict_is_known(engine, site, headers, size, odd):
    site.default = then_silence(raw(*odd, *headers, body=b"Welcome" + b"." * size, length=False))
    expectations = [{}, WELCOME, {"matches": "^Wel"}, {"contains": "absent", "not_contains": "welcome"}]
    outcomes = engine.submit([http(site.url(), expect=each, timeout=60) for each in expectations]).outcomes()
    assert list(map(verdict, outcomes)) == ["up", "up", "up", "down keyword_mismatch"]
    assert outcomes[-1].detail == "'welcome' is in the body"
    assert max(outcome.timings.total for outcome in outcomes) < 30e6


@pytest.mark.parametrize(("headers", "size"), [([], 300 * KB), ([EVENTS], 9)], ids=["page", "stream"])
def test_forbidden_text_that_may_come_after_the_timeout_is_degraded(check, site, headers, size):
    site.default = then_silence(raw(*headers, body=b"." * size, length=False))
    outcome = check(url=site.url(), timeout=1, expect={"not_contains": "sorry"})
    assert verdict(outcome) == "degraded body_unfinished"
    assert f"{size:,} bytes that came before the timeout" in outcome.detail


@pytest.mark.parametrize("recheck", [False, True])
def test_a_long_page_that_is_cut_short_fails_only_if_the_verdict_needs_the_rest(verdicts, site, recheck):
    site.default = raw(b"Content-Length: 999999", body=PAGE + b"x" * 400_000, length=False)
    assert verdicts(WELCOME, {"not_contains": "sorry"}, recheck=recheck) == ["up", "down incomplete_response"]


@pytest.mark.parametrize("piece_bytes", [1, 1000, 100_000])
@pytest.mark.parametrize(
    ("coding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("br", lambda page: brotli.compress(page, quality=4)),
    ],
)
def test_decompression_gives_the_same_bytes_however_they_are_cut(coding, compress, piece_bytes):
    page = b"".join(b"<p>row %d</p>" % number for number in range(20_000))
    wire, decoder = compress(page) + b"<!-- cached -->", Decoder([coding])
    pieces = (wire[at : at + piece_bytes] for at in range(0, len(wire), piece_bytes))
    assert b"".join(output for piece in pieces for output in decoder.feed(piece)) == page
