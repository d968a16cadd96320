"""`farwatch agent`: make this machine a location."""

import argparse
import gc
import logging
import os
import sys
import threading
from pathlib import Path

from farwatch.backends.clock import SystemClock
from farwatch.checks.engine import Engine
from farwatch.fields.errors import BadInput
from farwatch.locations.protocol import TOKEN_PREFIX, node_id_in
from farwatch_cli.agent.agent import Agent
from farwatch_cli.agent.clock import DeploymentClock, Uptime
from farwatch_cli.agent.folder import sole_agent
from farwatch_cli.agent.link import Uplink, check_url, new_client
from farwatch_cli.network_options import add_network_options, network_settings, raise_descriptor_limit
from farwatch_cli.stopping import stop_on_signals

DEFAULT_FOLDER = Path(".farwatch-agent")
DEFAULT_SPOOL_MB = 512


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", help="the deployment's address (default: $FARWATCH_URL)")
    parser.add_argument(
        "--token-file",
        metavar="FILE",
        type=Path,
        help="holds the node's token (default: $FARWATCH_NODE_TOKEN)",
    )
    parser.add_argument(
        "--data",
        metavar="DIR",
        type=Path,
        default=DEFAULT_FOLDER,
        help=f"for the spool and the cached manifest (default: {DEFAULT_FOLDER})",
    )
    parser.add_argument(
        "--spool-mb",
        metavar="N",
        type=int,
        default=DEFAULT_SPOOL_MB,
        help=f"the most that results may take up while they wait (default: {DEFAULT_SPOOL_MB})",
    )
    parser.add_argument("--allow-http", action="store_true", help="reach the deployment without TLS")
    add_network_options(parser)


def run(arguments: argparse.Namespace) -> int:
    network = network_settings(arguments)
    if not (address := arguments.url or os.environ.get("FARWATCH_URL")):
        raise BadInput("give the deployment's address, with --url or in FARWATCH_URL")
    url = check_url(address, allow_http=arguments.allow_http)
    token, node_id = _token(arguments.token_file)
    if arguments.spool_mb < 1:
        raise BadInput("--spool-mb must be 1 or more")
    logging.basicConfig(format="%(asctime)s  %(levelname)-7s  %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("farwatch_cli").setLevel(logging.INFO)
    raise_descriptor_limit()
    sys.setswitchinterval(0.001)  # How long the engine can wait for a thread that is spooling or syncing.
    stop = threading.Event()
    stop_on_signals(stop)
    clock = DeploymentClock(SystemClock(), Uptime())
    with (
        sole_agent(arguments.data / node_id) as folder,
        new_client(network, url) as client,
    ):
        link = Uplink(client, url, token, clock, allow_http=arguments.allow_http)
        with Engine(network) as engine:
            try:
                agent = Agent(link, engine, clock, folder, arguments.spool_mb * 1024 * 1024)
            except OSError as error:
                raise BadInput(f"cannot use {error.filename or folder.path}: {error.strerror}") from None
            gc.freeze()
            agent.run(stop)
        agent.runner.wait(1)  # Closing the engine has ended every check, and their results are being spooled.
    return 0


def _token(file: Path | None) -> tuple[str, str]:
    """Never an argument, which any user of the machine could read."""
    try:
        text = file.read_text(errors="replace") if file else os.environ.get("FARWATCH_NODE_TOKEN", "")
    except OSError as error:
        raise BadInput(f"--token-file: cannot read {file}: {error.strerror}") from None
    if not (token := text.strip()):
        raise BadInput("give the token from `farwatch node add`, in FARWATCH_NODE_TOKEN or with --token-file")
    if not (node_id := node_id_in(token)):
        raise BadInput(
            f"that is not a node's token: `farwatch node add` prints one that starts {TOKEN_PREFIX}"
        )
    return token, node_id
