"""What people write gives a value that reads back the same, or an error in this project's words."""

import re
from pathlib import Path

import pytest
from hypothesis import strategies as st

from farwatch.channels.model import CHANNEL_TYPES
from farwatch.checks.types import MONITOR_TYPES
from farwatch.config.load import load_config
from farwatch.fields.durations import format_duration, parse_duration
from farwatch.fields.errors import BadInput
from farwatch.fields.network import NetworkSettings
from farwatch.fields.problems import InvalidFields, validate
from farwatch.history.periods import last, parse_month
from farwatch.jobs.request import JobRequest, parse_target
from tests.fuzz.mutants import JSON_VALUES, fuzz, mutants

NOW_MS = 1_800_000_000_000
EXAMPLE = (Path(__file__).parents[2] / "farwatch.example.yaml").read_bytes()
ANCHORED = b"""source: shop
x-base: &base {interval: 30s, tags: [a, b]}
channels: [{name: ops, url: "https://a.test/${KEY}"}]
maintenance: [{name: nightly, at: "02:00", duration: 1h}]
monitors:
  - {<<: *base, name: a, url: a.test, expect: {json: [{path: $.a, equals: 1}]}}
  - name: b
    url: https://b.test
    depends_on: a
    body: |
      text
"""
YAML_WORDS = [b"&a ", b"*a", b"*base", b"<<: ", b"!!str ", b"!x ", b"\n---\n", b"? ", b"- ", b"${", b"\n  "]
PYTHONS_WORDS = (
    "invalid literal",
    "Exceeds the limit",
    "codec can't",
    "object ",
    "Traceback",
    "could not convert",
)

HTTP = {"url": "https://a.test"}
FIELDS = {
    "interval": (lambda text: {**HTTP, "interval": text}, ["90", "1h30m", "5 minutes"]),
    "status": (lambda text: {**HTTP, "expect": {"status": text}}, ["200-299, 404", "2xx"]),
    "url": (lambda text: {"url": text}, ["https://u:p@bücher.test:8443/a/../b?c#d", "[::1]:80", "0x7f.1"]),
    "host": (lambda text: {"type": "tcp", "port": 1, "host": text}, ["bücher.test.", "::1", "192.0.2.1"]),
    "pattern": (lambda text: {**HTTP, "expect": {"matches": text}}, [r"(?i)^a{2,3}[^\d]+(b|c)$"]),
    "json path": (
        lambda text: {**HTTP, "expect": {"json": {"path": text, "equals": 1}}},
        ["$.a[0:2]['b c']", "$..a[?@.b > 1.5e2 && match(@.c, '\\u0041')]"],
    ),
    "database url": (
        lambda text: {"type": "postgres", "url": text},
        ["postgres://u:p%40@[::1]:5432/a?sslmode=require", "postgresql://u@bücher.test"],
    ),
    "websocket url": (lambda text: {"type": "websocket", "url": text}, ["wss://a.test:8443/a?b=c"]),
    "cron": (lambda text: {"type": "heartbeat", "cron": text}, ["*/5 1-3 L jan,feb mon#2", "@daily"]),
    "name server": (
        lambda text: {"type": "dns", "host": "a.test", "name_server": text},
        ["ns.a.test:53", "[2001:db8::1]:5353"],
    ),
    **{
        f"{record} record": (
            lambda text, record=record: {
                "type": "dns",
                "host": "a.test",
                "record": record,
                "expect": {"values": [text]},
            },
            [sample],
        )
        for record, sample in {
            "MX": "10 mail.a.test.",
            "CAA": '0 issue "a.test"',
            "TXT": '"a\\"" "b"',
        }.items()
    },
}
CHANNELS = {
    "webhook": {"url": "https://a.test"},
    "email": {"to": "a@a.test"},
    "telegram": {"token": "1:" + "a" * 35, "chat_id": "1"},
    "ntfy": {"topic": "a"},
}
MONITORS = {
    "http": HTTP,
    "tcp": {"host": "a.test", "port": 1},
    **dict.fromkeys(("tls", "dns", "ping", "domain"), {"host": "a.test"}),  # noqa: RUF024
    "grpc": {"host": "a.test", "port": 1},
    "websocket": {"url": "wss://a.test"},
    "udp": {"host": "a.test", "port": 1, "send": "a"},
    **{kind: {"url": f"{kind}://u:p@a.test"} for kind in ("postgres", "mysql", "redis")},
    "heartbeat": {"period": "1h"},
}


def assert_clear(error, start="."):
    assert re.match(start, str(error)), error
    assert not any(words in str(error) for words in PYTHONS_WORDS), error


def assert_refused_or_kept(family, fields):
    """What is accepted gets sealed, and must come back when a probe or a sender opens it."""
    try:
        parsed = family.parse({"name": "x", **fields})
    except InvalidFields as error:
        assert_clear(error)
    else:
        assert family.decode(family.encode(parsed)) == parsed


@fuzz(mutants("800ms", "1.5h", "1h 30m", "5 minutes", "60") | st.floats() | st.integers())
def test_durations(value):
    try:
        seconds = parse_duration(value)
    except ValueError as error:
        assert_clear(error)
    else:
        assert seconds > 10**6 or parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("field", FIELDS)
def test_fields_with_a_syntax(field):
    fields_of, samples = FIELDS[field]
    MONITOR_TYPES.parse({"name": "x", **fields_of(samples[0])})
    fuzz(mutants(*samples), examples=50)(
        lambda text: assert_refused_or_kept(MONITOR_TYPES, fields_of(text))
    )()


@pytest.mark.parametrize(("family", "kinds"), [(MONITOR_TYPES, MONITORS), (CHANNEL_TYPES, CHANNELS)])
def test_any_value_in_any_field(family, kinds):
    for kind, fields in kinds.items():
        family.parse({"name": "x", "type": kind, **fields})

    @fuzz(
        st.sampled_from([(kind, key) for kind in kinds for key in family.model(kind).model_fields]),
        JSON_VALUES,
    )
    def parse(place, value):
        kind, key = place
        assert_refused_or_kept(family, {"type": kind, **kinds[kind], key: value})

    parse()


@fuzz(mutants(ANCHORED, ANCHORED.decode().encode("utf-16"), EXAMPLE, words=YAML_WORDS), examples=200)
def test_the_monitors_file(tmp_path, source):
    (path := tmp_path / "farwatch.yaml").write_bytes(source)
    try:
        load_config([str(path)], {"KEY": "k"})
    except BadInput as error:
        assert_clear(error, start=rf"{re.escape(str(path))}:\d+: ")
        assert source != ANCHORED


@fuzz(mutants("a.test", "db.a.test:5432", "2001:db8::1", "https://u:p@a.test/b?c"))
def test_the_targets_of_jobs(text):
    try:
        target = parse_target(validate(JobRequest, {"target": text}).target)
    except InvalidFields as error:
        assert_clear(error)
    else:
        assert parse_target(target.display).url.host == target.url.host


@fuzz(mutants("24h", "90d", "2026-12"), st.sampled_from([last, parse_month]))
def test_periods(text, parse):
    try:
        period = parse(text, NOW_MS)
    except BadInput as error:
        assert_clear(error)
    else:
        assert period.start_ms <= NOW_MS
        assert period.start_ms < period.end_ms


@fuzz(mutants("10.0.0.0/8", "::1", "127.0.0.1:53", "[::1]:53"), st.sampled_from([0, 2, 3]))
def test_network_options(text, position):
    options = [[], None, None, None]
    options[position] = text if position else [text]
    try:
        settings = NetworkSettings.parse(*options)
    except BadInput as error:
        assert_clear(error)
    else:
        assert NetworkSettings.from_environment(settings.to_environment()) == settings
