"""Running the CDK's command line, which comes from npm at one version and is kept in the user's cache."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from farwatch.fields.errors import BadInput
from farwatch_infra.settings import FILE_VARIABLE

CDK_VERSION = "2.1149.0"
OLDEST_NODE = 20

_QUIET = {
    "CDK_DISABLE_CLI_TELEMETRY": "true",
    "CDK_DISABLE_VERSION_CHECK": "true",
}


class StepFailed(Exception):
    """The step has already printed why."""


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "farwatch"


def check_node() -> None:
    if not shutil.which("node"):
        raise BadInput(f"the CDK needs Node.js {OLDEST_NODE} or later, and there is no `node` on the PATH")
    version = subprocess.run(
        ["node", "--version"], capture_output=True, text=True, check=False
    ).stdout.strip()
    major = version.removeprefix("v").partition(".")[0]
    if not major.isdigit() or int(major) < OLDEST_NODE:
        raise BadInput(f"the CDK needs Node.js {OLDEST_NODE} or later, and `node` is {version or 'broken'}")


def pass_on_node_warnings() -> None:
    """Call it before the CDK is imported. jsii prints each line of Node's warnings as b'...'."""
    from jsii._kernel.providers import process

    vars(process)["print"] = lambda line, file: file.buffer.write(line)


def synthesise(settings_file: Path | None, account: str | None, out: Path) -> None:
    """Runs the app directly, so that nothing looks for credentials."""
    variables = {
        "CDK_OUTDIR": str(out),
        "CDK_DEFAULT_ACCOUNT": account or "",
        FILE_VARIABLE: str(settings_file or ""),
    }
    _run([sys.executable, "-m", "farwatch_infra"], variables)


def cdk(*arguments: str, out: Path) -> None:
    """Run a command on the assembly in `out`."""
    _run([_installed_cli(), "--app", str(out), "--no-notices", *arguments], {})


def _installed_cli() -> str:
    folder = cache_folder() / f"aws-cdk-{CDK_VERSION}"
    command = folder / "node_modules" / ".bin" / "cdk"
    if not command.exists():
        if not shutil.which("npm"):
            raise BadInput("the CDK's command line comes from npm, and there is no `npm` on the PATH")
        options = ["--no-audit", "--no-fund", "--ignore-scripts", "--no-update-notifier"]
        _run(["npm", "install", "--prefix", str(folder), *options, f"aws-cdk@{CDK_VERSION}"], {})
    return str(command)


def _run(command: list[str], variables: Mapping[str, str]) -> None:
    sys.stdout.flush()
    if subprocess.run(command, env={**os.environ, **_QUIET, **variables}, check=False).returncode:
        raise StepFailed(f"`{shlex.join(command)}` failed")
