import contextlib
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farwatch.fields.urls import normalise_url, parse_url

BASE = parse_url("http://a.test/b/c/d?q")
PIECES = [
    "http:",
    "https:",
    "//",
    "/",
    "\\",
    "@",
    ":",
    "?",
    "#",
    ".",
    "..",
    "%2e",
    "%",
    "%00",
    "[",
    "]",
    "::1",
]
PIECES += [
    "a",
    "B.test",
    "0x7f",
    "80",
    " ",
    "\t",
    "é",
    "ß",
    "\u3002",
    "\u2100",
    "\u0663",
    "\udce9",
    '"',
    "xn--",
]
soup = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("  Example.TEST ", "https://example.test/"),
        ("example.test:8443/a", "https://example.test:8443/a"),
        ("HTTP://example.test:80/a b?c=é#top", "http://example.test/a%20b?c=%C3%A9"),
        ("https://Bücher.test", "https://xn--bcher-kva.test/"),
        ("https://faß.test", "https://xn--fa-hia.test/"),
        ("http://[0:0::1]:81/a/./b/../c", "http://[::1]:81/a/c"),
    ],
)
def test_a_url_is_read_as_the_user_meant(typed, url):
    assert normalise_url(typed) == url


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "ftp://a.test",
        "http://",
        "http//a.test",
        "http://a.test:0",
        "http://a b",
        "http://1.2.3.999",
        "a.test/\nb",
        "a.test/" + "é" * 2000,
    ],
    ids=range(9),
)
def test_a_bad_url_is_refused(typed):
    with pytest.raises(ValueError, match=r"URL|valid|scheme"):
        normalise_url(typed)


@pytest.mark.parametrize(
    ("location", "url"),
    [
        ("g", "http://a.test/b/c/g"),
        ("g//h", "http://a.test/b/c/g//h"),
        ("..", "http://a.test/b/"),
        ("../../../%2e%2E/g", "http://a.test/g"),
        ("?y", "http://a.test/b/c/d?y"),
        ("#s", "http://a.test/b/c/d?q"),
        ("http:g", "http://a.test/b/c/g"),
        ("https:g.test", "https://g.test/"),
        ("//g.test", "http://g.test/"),
        ("/\\g.test", "http://g.test/"),
        ("/g?to=http://h.test/../i", "http://a.test/g?to=http://h.test/../i"),
    ],
)
def test_a_location_leads_where_a_browser_would_go(location, url):
    assert BASE.follow(location).text == url


@settings(max_examples=400)
@given(st.sampled_from(["", "//", "http://", "https://a.test"]), soup)
def test_any_location_is_refused_or_has_one_spelling_that_other_parsers_agree_on(start, rest):
    try:
        url = BASE.follow(start + rest)
    except ValueError:
        return
    assert parse_url(url.text) == url
    assert url.text.isascii()
    assert url.text.isprintable()
    assert " " not in url.text
    other = urlsplit(url.text)
    assert (other.hostname, other.port or url.port) == (url.host, url.port)


@settings(max_examples=300)
@given(soup)
def test_normalising_twice_changes_nothing(text):
    once = None
    with contextlib.suppress(ValueError):
        once = normalise_url(text)
    assert once is None or normalise_url(once) == once


@given(soup)
def test_neither_the_display_nor_an_error_repeats_credentials_or_a_query(path):
    try:
        shown = parse_url(f"https://ann:hunter2@a.test/{path}?key=hunter2").display
    except ValueError as error:
        shown = str(error)
    assert "hunter2" not in shown


def test_a_port_of_thousands_of_digits_gets_the_usual_message():
    with pytest.raises(ValueError, match="port must be a number"):
        parse_url("http://a.test:" + "9" * 5000)
