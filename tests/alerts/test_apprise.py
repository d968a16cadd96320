"""Apprise's services, and the confinement that they run in.

To rewrite the list of services after an upgrade of Apprise: python -m tests.alerts.test_apprise
"""

import dataclasses
import inspect
import json
import logging
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

from farwatch.alerts import hand_over
from farwatch.alerts.channels import apprise as sending
from farwatch.channels import types
from farwatch.channels.apprise import library, urls
from farwatch.channels.apprise.confinement import Answer, confined
from farwatch.fields.network import NetworkSettings
from farwatch_functions import runtime
from tests.support.alerts import TOKEN
from tests.support.api import client
from tests.support.proxy import Tinyproxy
from tests.support.servers import Reply, Site

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
LEFT_OUT = {
    "NotifyFCM": "a key file",
    "NotifyVapid": "key files",
    "NotifyNostr": "WebSockets",
    "NotifyCUPS": "a local socket",
}


def source_of(plugin):
    files = {Path(inspect.getfile(each)) for each in plugin.__mro__ if ".plugins." in each.__module__}
    files = {file for file in files if file.parts[-2:] != ("plugins", "base.py")}
    files |= {other for file in files if file.parent.name != "plugins" for other in file.parent.glob("*.py")}
    return "".join(file.read_text() for file in files)


def over_http():
    return [
        plugin
        for plugin in library.PLUGINS
        if plugin.enabled
        and plugin.__name__ not in LEFT_OUT
        and re.search(r"^import requests", source := source_of(plugin), re.MULTILINE)
        and "smtplib" not in source
    ]


def listing():
    services = {}
    for plugin in over_http():
        services.setdefault(str(plugin.service_name), []).extend(sorted(plugin.schemas(plugin)))
    lines = [f"{json.dumps(name)}: {json.dumps(services[name])}" for name in sorted(services, key=str.lower)]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def test_the_list_of_services_is_current_and_the_docs_count_it():
    assert urls.SERVICES_FILE.read_text() == listing(), "run python -m tests.alerts.test_apprise"
    reading = [
        plugin for plugin in over_http() if re.search(r"self\.\w+ = AppriseAttachment", source_of(plugin))
    ]
    assert {scheme for plugin in reading for scheme in plugin.schemas(plugin)} == urls.WITH_TEMPLATE_FILES
    page = (Path(__file__).parents[2] / "docs/reference/channels.md").read_text()
    assert f"{len(set(urls.services().values()))} services" in page


def use_network(**changes):
    runtime.current().network = dataclasses.replace(runtime.current().network, **changes)


def tried(alerting, url):
    alerting.channel("ops", "apprise", url=url)
    return client(alerting.backend).post("/api/v1/channels/ops/test").json()


@on_sqlite
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("syslog://", "sends over HTTP"),
        ("dbus://", "sends over HTTP"),
        (f"mailto://a:{TOKEN}@mail.test", "sends over HTTP"),
        (f"fcm://p/{TOKEN}?keyfile=key.json", "sends over HTTP"),
        (f"gotfy://push.test/{TOKEN}", "Did you mean gotify://?"),
        (f"https://hooks.test/{TOKEN}", "type: webhook"),
        (f"json://a.test/{TOKEN} json://b.test", "one Apprise URL"),
        (f"discord://1234/{TOKEN}?x=1;Templ%61te=own.json", "reads a file"),
        (f"jsons://a.test/{TOKEN}?verify=no", "--ca-file"),
        (f"tgram://{TOKEN}", "not a valid URL for Telegram"),
    ],
)
def test_a_url_that_is_not_allowed_is_refused_without_being_quoted(alerting, url, cause):
    reply = client(alerting.backend).post(
        "/api/v1/channels", json={"name": "a", "type": "apprise", "url": url}
    )
    assert (reply.status_code, cause in reply.text, TOKEN in reply.text) == (422, True, False)


@on_sqlite
def test_gotify_gets_the_alert_with_its_links_and_no_live_mention(alerting, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    alerting.channel("ops", "apprise", url=f"gotify://127.0.0.1:{receiver.port}/{TOKEN}")
    alerting.down(detail="@everyone <!here>")
    alerting.run(6)
    [request] = receiver.requests
    assert (request.path, request.headers["X-Gotify-Key"]) == ("/message", TOKEN)
    lines = request.json()["message"].splitlines()
    assert (request.json()["title"], lines[0]) == ("shop is down", "@\u200beveryone <\u200b!here>")
    assert (lines[-2][:37], lines[-1]) == (
        "Acknowledge: https://farwatch.test/a/",
        "https://farwatch.test/incidents/i1",
    )
    assert TOKEN not in caplog.text


@on_sqlite
def test_each_redirect_and_each_name_passes_the_guard(alerting, receiver, dns):
    use_network(allow_net=NetworkSettings.parse(["127.0.0.1/32"], None, None, None).allow_net)
    dns.zone.update({"push.test": {"A": ["127.0.0.1"]}, "inner.test": {"A": ["127.0.0.2"]}})
    with Site(address="127.0.0.2") as inner:
        for host in (None, "inner.test"):
            receiver.routes["/"] = Reply(307, headers={"Location": inner.url(host=host)})
            assert "--allow-net 127.0.0.2/32" in tried(alerting, f"json://push.test:{receiver.port}")["error"]
        assert "--allow-net" in tried(alerting, f"json://inner.test:{inner.port}")["error"]
    assert inner.requests == []
    receiver.routes["/"] = Reply(307, headers={"Location": "/moved"})
    assert tried(alerting, f"json://push.test:{receiver.port}")["result"] == "delivered"
    assert receiver.requests[-1].json()["title"].startswith("This is a test")
    receiver.routes["/"] = Reply(301, headers={"Location": "/moved"})
    assert tried(alerting, f"json://push.test:{receiver.port}")["error"] == "the receiver answered 301"


@on_sqlite
def test_the_operators_proxy_and_authority_apply_and_the_environments_do_not(
    alerting, authority, dns, site, tmp_path, monkeypatch
):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("push.test").configure_cert(tls)
    dns.zone.update({name: {"A": ["127.0.0.1"]} for name in ("push.test", "other.test")})
    (tmp_path / "netrc").write_text(f"default login operator password {TOKEN}")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("https_proxy", site.url())
    with Site(tls=tls) as secure, Tinyproxy(tmp_path) as proxy:
        use_network(proxy=NetworkSettings.parse([], None, None, None, proxy=proxy.url).proxy)
        assert tried(alerting, f"jsons://push.test:{secure.port}")["result"] == "delivered"
        assert proxy.tunnels() == [f"127.0.0.1:{secure.port}"]
        assert "certificate is not valid" in tried(alerting, f"jsons://other.test:{secure.port}")["error"]
    assert ([one.headers["Authorization"] for one in secure.requests], site.requests) == ([None], [])


def test_confinement_refuses_every_other_way_out_and_only_in_its_own_thread(site, tmp_path):
    (private := tmp_path / "private.py").write_text(TOKEN)
    with socket.socket() as made_earlier:
        for escape in (
            lambda: socket.create_connection(("127.0.0.1", site.port)),
            lambda: made_earlier.connect(("127.0.0.1", site.port)),
            lambda: socket.getaddrinfo("127.0.0.1", site.port),
            private.read_text,
            lambda: subprocess.run([sys.executable, "-V"], check=False),
            lambda: threading.Thread(target=int).start(),
        ):
            with pytest.raises(PermissionError):
                confined(escape, None, 5)

    def transport(*_):
        beside = threading.Thread(target=requests.get, args=[site.url("/beside")])
        beside.start()
        beside.join()
        return Answer(200, [], b"handed over")

    assert confined(lambda: requests.get(site.url("/inside")).text, transport, 5) == "handed over"
    assert [request.path for request in site.requests] == ["/beside"]


@on_sqlite
@pytest.mark.usefixtures("small_heap")
def test_a_receiver_can_hold_a_send_only_so_long(alerting, receiver, monkeypatch):
    def trickle(_request):
        yield b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n"
        for _ in range(100):
            time.sleep(0.05)
            yield b"x"

    receiver.default = Reply(429, headers={"Retry-After": "600"})
    alerting.channel("ops", "apprise", url=f"json://127.0.0.1:{receiver.port}?retry=5&wait=20&rto=999")
    alerting.down()
    alerting.run(500)
    assert (
        [one.result for one in alerting.log("ops")] == ["retrying"] * len(receiver.requests) == ["retrying"]
    )
    receiver.default, began = trickle, time.monotonic()
    monkeypatch.setattr(sending, "SEND_TIMEOUT_S", 0.3)
    assert "in time" in client(alerting.backend).post("/api/v1/channels/ops/test").json()["error"]
    assert time.monotonic() - began < 3


def test_without_the_library_the_api_checks_the_scheme_and_notify_sends_the_test(
    alerting, receiver, monkeypatch
):
    for module in (types, hand_over):
        monkeypatch.setattr(module, "has_apprise", lambda: False)
    api = client(alerting.backend)
    given = {"ops": f"json://127.0.0.1:{receiver.port}", "odd": f"tgram://{TOKEN}", "local": "syslog://"}
    made = [
        api.post("/api/v1/channels", json={"name": n, "type": "apprise", "url": u}) for n, u in given.items()
    ]
    assert [reply.status_code for reply in made] == [201, 201, 422]
    monkeypatch.setattr(hand_over, "_WAIT_S", 0.5)
    monkeypatch.setattr(hand_over, "time", SimpleNamespace(sleep=lambda _: None))
    queued = api.post("/api/v1/channels/ops/test").json()
    assert (queued["result"], receiver.requests) == ("queued", [])
    monkeypatch.setattr(hand_over, "time", SimpleNamespace(sleep=lambda _: alerting.run(1)))
    assert "not a valid URL for Telegram" in api.post("/api/v1/channels/odd/test").json()["error"]
    logged = api.get(f"/api/v1/channels/ops/deliveries/{queued['id']}").json()
    assert logged["result"] == "delivered", logged["error"]
    assert api.post(f"/api/v1/channels/ops/deliveries/{queued['id']}/resend").json()["result"] == "delivered"
    assert len(receiver.requests) == 2


FIRST_SEND = """
from farwatch.channels.apprise.confinement import Answer
from farwatch.channels.apprise.library import notify

assert notify("json://a.test/", "critical", "title", str, lambda *_: Answer(200, [], b""), 60)
"""


def test_a_process_that_never_saved_a_channel_can_send():
    """As `notify` on AWS must, and a server that was restarted."""
    assert subprocess.run([sys.executable, "-c", FIRST_SEND]).returncode == 0


if __name__ == "__main__":
    urls.SERVICES_FILE.write_text(listing())
