import ssl
from types import SimpleNamespace

import pytest
from standardwebhooks import Webhook

from farwatch.alerts.alert import Sender
from farwatch.alerts.channels import send
from farwatch.alerts.compose import compose
from farwatch.alerts.failure import Undelivered
from farwatch.backends.clock import SystemClock
from farwatch.channels.model import CHANNEL_TYPES
from farwatch.events.outbox import Event
from tests.support.servers import Reply, Site
from tests.support.shop import SECRET

EVENT = Event("default", "m", 1, "node.silent", 0, {"summary": 'a\n"b" <b>@channel'})


def post_to(url, network, **fields):
    sender = Sender(SimpleNamespace(clock=SystemClock()), network, "default")
    send(
        CHANNEL_TYPES.parse({"name": "ops", "url": url, **fields}),
        compose([EVENT], "", structured=True),
        sender,
    )


@pytest.mark.parametrize(("secret", "as_verified"), [(SECRET, SECRET), ("plain text!", b"plain text!")])
def test_the_standard_library_verifies_the_signature(receiver, network, secret, as_verified):
    post_to(receiver.url(), network, secret=secret)
    [request] = receiver.requests
    assert Webhook(as_verified).verify(request.body, dict(request.headers))["data"] == {
        "summary": EVENT.data.summary,
        "url": None,
    }


def test_credentials_in_the_url_become_basic_authentication(receiver, network):
    post_to(receiver.url().replace("://", "://ops:p%40ss@"), network)
    assert receiver.requests[0].headers["Authorization"] == "Basic b3BzOnBAc3M="


def test_a_redirect_is_not_followed(receiver, site, network):
    receiver.default = Reply(307, headers={"Location": site.url()})
    with pytest.raises(Undelivered, match="307"):
        post_to(receiver.url(), network)
    assert site.requests == []


def test_the_certificate_is_checked_against_the_name(network, dns, authority):
    dns.zone = {"hooks.test": {"A": ["127.0.0.1"]}, "other.test": {"A": ["127.0.0.1"]}}
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("hooks.test").configure_cert(tls)
    with Site(tls=tls) as receiver:
        post_to(receiver.url(host="hooks.test"), network)
        with pytest.raises(Undelivered, match="certificate"):
            post_to(receiver.url("/token", host="other.test"), network)
    assert [request.headers["Host"] for request in receiver.requests] == [f"hooks.test:{receiver.port}"]


def test_a_down_that_is_being_retried_is_not_overtaken_by_its_recovery(deployment, shop, receiver):
    receiver.default = Reply(500)
    shop.watch()
    shop.fail()
    deployment.run(30)
    shop.recover()
    deployment.run(70)
    assert deployment.incidents()[0].closed_ms
    assert 4 < len(receiver.requests) < 10
    receiver.default = Reply(204, "")
    deployment.run(130)
    assert shop.heard == ["monitor.down"] * (len(receiver.requests) - 1) + ["monitor.recovered"]
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 2


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_a_monitor_alerts_only_its_own_channels(deployment, site, receiver):
    site.default = Reply(500)
    channels = [{"name": name, "url": receiver.url(f"/{name}")} for name in ("ops", "dev")]
    deployment.apply([{"name": "shop", "url": site.url(), "channels": ["dev"]}], channels)
    deployment.run(30)
    assert [request.path for request in receiver.requests] == ["/dev"]
