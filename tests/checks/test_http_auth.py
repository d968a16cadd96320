"""Digest challenges, and tokens from OAuth 2.0 client credentials."""

import hashlib
import json
from base64 import b64encode
from urllib.parse import parse_qs

import pytest

from farwatch.checks.engine import Engine
from farwatch.fields.network import NetworkSettings
from farwatch.fields.problems import InvalidFields
from farwatch.fields.secrecy import public_fields
from farwatch.monitors.resource import MONITOR_RESOURCE
from tests.support.http import digest_route, http, verdict
from tests.support.servers import Reply, Site, closed_port

ANN = {"username": "ann", "password": "hunter2"}
SECRET = "hunter2 &:"


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(("name", "algorithm"), [("MD5", hashlib.md5), ("SHA-256", hashlib.sha256)])
def test_a_digest_challenge_is_answered_once(check, site, name, algorithm, method):
    site.default = digest_route(name, algorithm, **ANN)
    assert verdict(check(url=site.url("/a?b=c"), method=method, auth=ANN)) == "up"
    assert verdict(check(url=site.url(), auth={**ANN, "password": "wrong"})) == "down unexpected_status"
    assert len(site.requests) == 4


def test_another_origins_digest_challenge_is_not_answered(check, site):
    with Site() as other:
        site.default = Reply(302, headers={"Location": other.url()})
        other.default = digest_route("MD5", hashlib.md5, **ANN)
        assert verdict(check(url=site.url(), auth=ANN)) == "down unexpected_status"
    assert [request.headers["Authorization"] for request in other.requests] == [None]


@pytest.mark.parametrize("challenge", ["Digest ", "Digest x", 'Digest realm="a", nonce="b", algorithm=ROT13'])
def test_a_digest_challenge_that_makes_no_sense_is_just_a_401(check, site, challenge):
    site.default = Reply(401, headers={"WWW-Authenticate": challenge})
    assert verdict(check(url=site.url(), auth=ANN)) == "down unexpected_status"


@pytest.fixture
def provider(site, monkeypatch):
    """Gives a new token each time. `site` takes only the newest."""
    monkeypatch.setattr("farwatch.checks.http.oauth._tokens", {})
    with Site() as started:

        def newest():
            return f"token-{len(started.requests)}"

        started.life_s = 3600
        started.auth = {"token_url": started.url("/token"), "client_id": "probe", "client_secret": SECRET}
        started.default = lambda _: Reply(
            body=json.dumps({"access_token": newest(), "expires_in": started.life_s})
        )
        site.default = lambda request: Reply(
            200 if request.headers["Authorization"] == f"Bearer {newest()}" else 401
        )
        yield started


def test_a_token_is_asked_for_as_rfc_6749_says(check, site, provider):
    assert verdict(check(url=site.url(), auth={**provider.auth, "scope": "a b"})) == "up"
    assert (
        verdict(check(url=site.url(), auth={**provider.auth, "client_secret_in": "body", "audience": "x"}))
        == "up"
    )
    basic, posted = provider.requests
    grant = {"grant_type": ["client_credentials"]}
    assert (basic.method, basic.headers["Content-Type"]) == ("POST", "application/x-www-form-urlencoded")
    assert basic.headers["Authorization"] == "Basic " + b64encode(b"probe:hunter2+%26%3A").decode()
    assert parse_qs(basic.body.decode()) == {**grant, "scope": ["a b"]}
    client = {"client_id": ["probe"], "client_secret": [SECRET], "audience": ["x"]}
    assert (parse_qs(posted.body.decode()), posted.headers["Authorization"]) == ({**grant, **client}, None)


def test_a_token_is_kept_until_it_is_refused_or_about_to_expire(check, site, provider):
    def tokens_after_a_check(**change):
        assert verdict(check(url=site.url(), auth={**provider.auth, **change})) == "up"
        return len(provider.requests)

    assert [tokens_after_a_check(), tokens_after_a_check()] == [1, 1]
    assert tokens_after_a_check(client_secret="another") == 2  # That also ends the first token.
    provider.life_s = 30
    assert [tokens_after_a_check(), tokens_after_a_check()] == [3, 4]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (
            Reply(401, json.dumps({"error": "invalid_client", "got": SECRET})),
            "got status 401 (invalid_client)",
        ),
        (Reply(400, json.dumps({"error": SECRET})), "got status 400"),
        (Reply(307, headers={"Location": "/elsewhere"}), "got status 307"),
        (Reply(body="<html>"), "no usable access_token"),
        (Reply(body=json.dumps({"access_token": "a\r\nX: b"})), "no usable access_token"),
        (None, "refused the connection"),
    ],
)
def test_no_token_is_a_failure_of_its_own_that_shows_no_secret(engine, site, provider, reply, cause):
    provider.default = reply
    auth = provider.auth if reply else {**provider.auth, "token_url": f"http://127.0.0.1:{closed_port()}"}
    [outcome] = engine.submit([http(site.url(), auth=auth)], recheck=True).outcomes()
    assert (verdict(outcome), site.requests) == (
        "down token_failed" if reply else "down connection_refused",
        [],
    )
    assert outcome.detail.startswith("no token from http://127.0.0.1")
    assert cause in outcome.detail
    assert "hunter2" not in repr(outcome)


def test_a_token_goes_to_no_other_origin_and_is_hidden_where_it_is_echoed(engine, site, provider):
    with Site() as other:
        site.default = Reply(302, headers={"Location": other.url()})
        other.default = Reply(500, "token-1 is bad", {"X-Seen": "token-1"})
        [outcome] = engine.submit([http(site.url(), auth=provider.auth)], recheck=True).outcomes()
    assert other.requests[0].headers["Authorization"] is None
    assert outcome.diagnosis.body.endswith(b"* is bad")
    assert "token-1" not in repr(outcome)


def test_the_token_url_passes_through_the_guard(site, provider, dns):
    settings = NetworkSettings.parse(["127.0.0.1"], None, dns.endpoint, None)
    with Site(address="127.0.0.2") as inside, Engine(settings) as engine:
        [outcome] = engine.submit(
            [http(site.url(), auth={**provider.auth, "token_url": inside.url()})]
        ).outcomes()
    assert (verdict(outcome), inside.requests) == ("down blocked_target", [])


def test_an_editor_cannot_have_the_stored_client_secret_sent_elsewhere():
    monitor = http(
        "https://site.test", auth={"token_url": "id.test/t", "client_id": "a", "client_secret": SECRET}
    )
    shown = public_fields(monitor)
    assert "hunter2" not in repr(shown)
    assert MONITOR_RESOURCE.parse(shown, monitor).auth.client_secret.get_secret_value() == SECRET
    shown["auth"]["token_url"] = "https://mine.test/t"
    with pytest.raises(InvalidFields, match="give this secret again"):
        MONITOR_RESOURCE.parse(shown, monitor)
