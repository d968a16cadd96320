"""The options of every command that runs checks."""

import argparse
import contextlib
import os
import resource

from farwatch.fields.network import NetworkSettings


def add_network_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("network")
    group.add_argument(
        "--allow-net",
        metavar="CIDR",
        action="append",
        default=[],
        help="also allow this private range, such as 10.0.0.0/8 (repeatable)",
    )
    group.add_argument("--ca-file", metavar="PEM", help="also trust the certificate authorities in this file")
    group.add_argument(
        "--resolver", metavar="IP:PORT", help="look names up here, not with the system's resolver"
    )
    group.add_argument(
        "--reference",
        metavar="IP:PORT",
        help="an address that is always up: when it is not, blame this machine",
    )
    group.add_argument(
        "--rdap-bootstrap", metavar="URL", help="the list of domain registries to use, instead of IANA's"
    )
    group.add_argument(
        "--proxy",
        metavar="URL",
        help="send web checks and alerts through this HTTP proxy (or FARWATCH_PROXY)",
    )
    group.add_argument(
        "--no-proxy",
        metavar="CIDR",
        action="append",
        default=[],
        help="reach this range without the proxy (repeatable)",
    )


def network_settings(arguments: argparse.Namespace) -> NetworkSettings:
    return NetworkSettings.parse(
        arguments.allow_net,
        arguments.ca_file,
        arguments.resolver,
        arguments.reference,
        arguments.rdap_bootstrap,
        arguments.proxy or os.environ.get("FARWATCH_PROXY"),
        arguments.no_proxy,
    )


def raise_descriptor_limit() -> None:
    """The usual soft limit would hold the engine to a few hundred checks in flight."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10240)), hard))
