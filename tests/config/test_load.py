import pytest

from farwatch.config.load import load_config
from farwatch.fields.errors import BadInput

CLEAN = """\
monitors:
  - name: shop
    url: https://shop.test/health
    interval: 60s
    method: GET
    expect: {contains: "404", not_contains: "no"}
"""


@pytest.fixture
def load(tmp_path):
    def read(text, **environment):
        (tmp_path / "f.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config([str(tmp_path / "f.yaml")], environment)

    return read


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        "---\nchannels:\n" + CLEAN + "---\n",
        CLEAN.replace('"', ""),
        CLEAN.replace("GET", "get").replace("60s", "60"),
        CLEAN.replace("60s", "1 minute"),
        CLEAN.replace("https://shop.test/health", '"  HTTPS://Shop.Test:443/health "'),
        CLEAN.replace("https://", ""),
        CLEAN + "    headers:\n      # X-Key: old\n    tags:\n      # - old\n    sub_checks:\n",
        CLEAN.replace("60s", "${UNSET:-60s}"),
        "defaults: &unused {timeout: 5s}\n" + CLEAN,
        "defaults: {interval: 5m, expect: {contains: '404'}}\n" + CLEAN.replace('contains: "404", ', ""),
        "defaults: &usual {interval: 5m, method: GET}\n" + CLEAN.replace("method: GET", "<<: *usual"),
    ],
)
def test_a_file_is_read_as_it_was_meant(load, typed):
    assert [monitor.model_dump() for monitor in load(typed).monitors] == [
        load(CLEAN).monitors[0].model_dump()
    ]


def test_a_variable_is_text_whatever_it_holds(load):
    config = load(CLEAN + "    body: ${BODY} $${KEPT}\n", BODY="a: [b\n#c ${D}")
    assert config.monitors[0].body.get_secret_value() == "a: [b\n#c ${D} ${KEPT}"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (CLEAN.replace("interval", "intervall"), 4, "did you mean 'interval'"),
        (CLEAN + "    contains: x\n", 7, "belongs under 'expect'"),
        (CLEAN + "    interval: 30s\n", 7, "'interval' is repeated: it is also on line 4"),
        (CLEAN + "  - {name: shop, url: x.test}\n", 7, "name 'shop' is repeated"),
        (CLEAN + "    body: ${UNSET}\n", 7, "UNSET is not set"),
        (CLEAN + "    headers: {X-Key: '********'}\n", 7, "only stands for a secret"),
        ("monitors:\n  - {name: x, url: 'x.test/?key=********'}\n", 2, "only stands for a secret"),
        (
            "channels:\n  - {name: x, url: 'http://x.test', secret: '********'}\n",
            2,
            "only stands for a secret",
        ),
        (CLEAN + "    channels: [opps]\n", 7, "'opps'"),
        (CLEAN + "    type: htp\n", 7, "must be one of http"),
        (CLEAN + "    timeout:\n", 7, "has no value"),
        (CLEAN.replace("60s", "5s"), 4, "from 10s to 24h"),
        (CLEAN.replace("https", "ftp"), 3, "only http and https"),
        (CLEAN.replace("    url", "\turl"), 3, "tab"),
        (CLEAN.replace("monitors", "monitor"), 1, "did you mean 'monitors'"),
        (CLEAN.replace("shop\n", "café\n").encode("latin-1"), 2, "UTF-8"),
        (CLEAN + "---\n" + CLEAN, 7, "second document"),
        ("monitors:\n  - name: x\n", 2, "url: is required"),
        ("", 1, "empty"),
        (f"```yaml\n{CLEAN}```\n", 1, "code fence"),
        (CLEAN.replace("name: ", "name:\u00a0"), 2, "no-break space"),
        (CLEAN.replace("interval: ", "interval:\u00a0"), 4, "no-break space"),
        (CLEAN + "    id: a\n  - {name: b, id: a, url: x.test}\n", 8, "id 'a' is repeated"),
        (CLEAN + "    depends_on: shop\n", 7, "circle: shop -> shop"),
        (CLEAN + "    body: ${EMPTY}\n", 7, "EMPTY is empty"),
        (CLEAN + "    body: ${A:-${B}}\n", 7, "expected"),
        (CLEAN + "    channels:\n      # - ops\n", 7, "could mean all or none"),
        ("channels:\n  - name: x\n    url: x.test\n    tags:\n      # - acme\n", 4, "all or none"),
        ("maintenance:\n  - name: x\n    monitors:\n    at: '04:00'\n    duration: 1h\n", 3, "all or none"),
        ("defaults:\n  intervl: 30s\n" + CLEAN, 2, "did you mean 'interval'"),
        ("defaults:\n  expect:\n    contain: x\n" + CLEAN, 3, "did you mean 'contains'"),
        ("defaults:\n  timeout: 5h\n" + CLEAN, 2, "monitor 'shop': timeout"),
        ("defaults: {name: x}\n" + CLEAN, 1, "cannot have a default"),
        (f"x: &a {'a' * 2**20}\nmonitors:\n" + "  - {name: x, body: *a}\n" * 5000, 65, "more than 64 MB"),
        (f"defaults: {{body: {'a' * 2**20}}}\nmonitors:\n" + "  - {name: x}\n" * 5000, 1, "more than 64 MB"),
        ("monitors: " + "[" * 40, 1, "nested"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 99}]\n" for n in range(9)),
            5,
            "more than",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_bad_input_is_refused_with_file_line_and_cause(load, text, line, cause):
    with pytest.raises(BadInput, match=rf"f\.yaml:{line}: .*{cause}"):
        load(text, EMPTY="")


def test_an_error_never_repeats_a_secret(load):
    with pytest.raises(BadInput) as refusal:
        load(CLEAN + "    headers: {Authorization: '${TOKEN}'}\n", TOKEN="hunter2\nX-Evil: 1")
    assert "hunter2" not in str(refusal.value)


def test_a_variable_with_a_default_may_be_unset_or_empty(load):
    text = CLEAN + "    headers: {A: '${UNSET:-a}', B: '${EMPTY:-b}', C: '${SET:-c}', D: '${EMPTY:-}'}\n"
    headers = load(text, EMPTY="", SET="set").monitors[0].headers
    assert [value.get_secret_value() for value in headers.values()] == ["a", "b", "set", ""]


def test_defaults_reach_each_monitor_that_takes_them(load):
    shop, bare, mail, job = load("""
defaults:
  interval: 30s
  tags: [web]
  headers: {X-Team: web}
  auth: {username: me, password: secret}
  expect: {status: 204}
monitors:
  - {name: shop, url: s.test, tags: shop, headers: {X-Key: k}, expect: {contains: hi}, auth: {bearer: t}}
  - {name: bare, url: bare.test, interval: null, headers: {X-Team: null}, auth: null}
  - {name: mail, type: tcp, host: mail.test, port: 25}
  - {name: job, type: heartbeat, period: 1h}
""").monitors
    assert (shop.interval, shop.tags, list(shop.headers)) == (30, ("shop",), ["X-Team", "X-Key"])
    assert shop.expect.model_fields_set == {"status", "contains"}
    assert shop.auth.model_fields_set == {"bearer"}
    assert (bare.interval, bare.headers, bare.auth) == (60, None, None)
    assert (mail.interval, mail.tags, job.tags) == (30, ("web",), ("web",))


def test_a_header_replaces_its_default_in_any_case(load):
    own, without = load("""
defaults: {headers: {User-Agent: usual}}
monitors:
  - {name: own, url: own.test, headers: {user-agent: mine}}
  - {name: without, url: without.test, headers: {USER-AGENT: null}}
""").monitors
    assert {name: value.get_secret_value() for name, value in own.headers.items()} == {"user-agent": "mine"}
    assert without.headers is None


def window(load, start):
    return load(f"maintenance: [{{name: x, start: '{start}', duration: 1h}}]").entries["maintenance"][0]


@pytest.mark.parametrize(
    "typed",
    [
        "2027/03/01 22:00",
        "1 March 2027 22:00",
        "March 1, 2027 10 PM",
        "2027.3.1 22:00 UTC",
        "1 Mar 2027 23:00 +0100",
        "2 March 2027 00:00 UTC+2",
    ],
)
def test_a_date_is_read_as_it_was_meant(load, typed):
    assert window(load, typed).start_ms == window(load, "2027-03-01 22:00").start_ms


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("03/01/2027", "ambiguous: write 2027-01-03 or 2027-03-01"),
        ("March 2027", "expected a date"),
        ("1/13/27", "expected a date"),
        ("1 March 2027 22:00 CST", "as `timezone`"),
    ],
)
def test_a_date_that_could_mean_two_times_is_refused(load, typed, cause):
    with pytest.raises(BadInput, match=cause):
        window(load, typed)
