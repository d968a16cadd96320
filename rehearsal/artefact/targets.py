"""A sample monitor of each check type, with a real server on loopback that it finds up."""

import gzip
import json
from contextlib import ExitStack
from dataclasses import dataclass

import trustme

from farwatch.checks.types import MONITOR_TYPES, is_self_reporting
from tests.support import protocol_servers
from tests.support.dns import StubDns
from tests.support.rdap import StubRegistry, domain_reply
from tests.support.servers import Reply, Site
from tests.support.streams import Scripted

HOST = protocol_servers.NAME
"""Resolves to 127.0.0.1."""

CHECK_TYPES = [kind for kind in MONITOR_TYPES.members if not is_self_reporting(kind)]


@dataclass
class World:
    servers: ExitStack
    authority: trustme.CA
    """The functions trust it."""
    dns: StubDns
    registry: StubRegistry

    def start(self, server):
        return self.servers.enter_context(server)

    def tls(self):
        return protocol_servers.tls_context(self.authority)


def _http(world):
    """So large that the expression is searched in a thread, which asks for a lower priority."""
    body = gzip.compress(json.dumps({"filler": "x" * 200_000, "order": "number 42"}).encode())
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    site = world.start(Site({"/": Reply(200, body, headers)}, tls=world.tls()))
    expect = {"contains": "order", "matches": r"number \d+", "json": [{"path": "$.order", "matches": "42"}]}
    return {"url": site.url(host=HOST), "expect": expect}


def _tcp(world):
    server = world.start(Scripted(lambda peer: peer.sendall(peer.recv(64).upper())))
    return {"host": HOST, "port": server.port, "send": "hello", "expect": {"contains": "HELLO"}}


def _tls(world):
    return {"host": HOST, "port": world.start(Site(tls=world.tls())).port}


def _dns(world):
    world.dns.zone["mail.test"] = {"MX": [f"10 {HOST}."]}
    return {"host": "mail.test", "record": "MX", "expect": {"contains": HOST}}


def _domain(world):
    world.registry.register("example.com", domain_reply(200))
    return {"host": "example.com"}


def _flow(world):
    routes = {
        "/login": Reply(200, '{"token": "t-42"}', {"Content-Type": "application/json"}),
        "/orders": lambda request: Reply(200 if request.headers["X-Token"] == "t-42" else 401),
    }
    site = world.start(Site(routes, tls=world.tls()))
    login = {"name": "login", "url": site.url("/login", HOST), "extract": {"token": {"json": "$.token"}}}
    orders = {"name": "orders", "url": site.url("/orders", HOST), "headers": {"X-Token": "{{token}}"}}
    return {"steps": [login, orders]}


def _grpc(world):
    _, port, _ = world.start(protocol_servers.grpc_server(world.authority))
    return {"host": HOST, "port": port, "service": "shop", "tls": True}


def _websocket(world):
    port = world.start(
        protocol_servers.websocket_server(lambda peer: peer.send(peer.recv()), ssl=world.tls())
    )
    return {"url": f"wss://{HOST}:{port}/", "send": "hello", "expect": {"contains": "hello"}}


def _udp(world):
    server = world.start(protocol_servers.Datagrams(lambda datagram: [datagram]))
    return {"host": HOST, "port": server.port, "send": "hello", "expect": {"contains": "hello"}}


def _redis(world):
    server = world.start(protocol_servers.redis(world.authority))
    return {"url": server.url(scheme="rediss", port=server.tls_port, path="/1")}


SAMPLES = {
    "http": _http,
    "tcp": _tcp,
    "tls": _tls,
    "dns": _dns,
    "domain": _domain,
    "flow": _flow,
    "grpc": _grpc,
    "websocket": _websocket,
    "udp": _udp,
    "postgres": lambda world: {"url": world.start(protocol_servers.postgres(world.authority)).url()},
    "mysql": lambda world: {"url": world.start(protocol_servers.mariadb(world.authority)).url()},
    "redis": _redis,
    "ping": lambda _: {"host": HOST},
}
"""Each gives a monitor's fields. One that needs an ability which Lambda lacks is not run."""
