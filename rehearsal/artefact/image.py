"""What Lambda's own image holds: arm64 builds of Python and glibc, and AWS's runtime client."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from farwatch_infra.bundles import LAMBDA_TARGET, PYTHON

GLIBC = "2.34"
RUNTIME_CLIENT = ("awslambdaric==4.2.3", "simplejson==4.3.0", "snapshot-restore-py==1.0.0")
_PROGRAMS = ("micromamba", "qemu-aarch64-static", "bwrap", "prlimit", "unshare", "ip")


@dataclass(frozen=True)
class Image:
    folder: Path

    @property
    def python(self):
        return self.folder / "arm64"

    @property
    def system(self):
        return self.python / "aarch64-conda-linux-gnu/sysroot"

    @property
    def client(self):
        return self.folder / "client"


def prepare_image(folder):
    """Downloads it once. Puts a Python on the PATH that can write its bytecode, as a deploy looks for."""
    if missing := [name for name in _PROGRAMS if not shutil.which(name)]:
        sys.exit(f"running the arm64 layers needs {', '.join(missing)}: see .ci/run")
    if os.geteuid():
        sys.exit("running the arm64 layers needs root, for namespaces")
    image, ready, wanted = Image(folder), folder / "ready", repr((PYTHON, GLIBC, RUNTIME_CLIENT))
    if not ready.exists() or ready.read_text() != wanted:
        shutil.rmtree(folder, ignore_errors=True)
        _install(image)
        ready.write_text(wanted)
    os.environ["PATH"] = f"{folder / 'host/bin'}{os.pathsep}{os.environ['PATH']}"
    return image


def _install(image):
    create = ["micromamba", "create", "--yes", "--quiet", "--channel=conda-forge", f"python={PYTHON}"]
    host = image.folder / "host"
    subprocess.run([*create, "--prefix", host], check=True)
    arm64 = ["--platform=linux-aarch64", f"sysroot_linux-aarch64={GLIBC}"]
    subprocess.run([*create, "--prefix", image.python, *arm64], check=True)
    options = ["--quiet", "--no-deps", "--only-binary=:all:", "--python", sys.executable, *LAMBDA_TARGET]
    subprocess.run(
        [find_uv_bin(), "pip", "install", *options, "--target", image.client, *RUNTIME_CLIENT], check=True
    )
    # Lambda's image has this bytecode. Without it, each start would compile the standard library.
    library = image.python / f"lib/python{PYTHON}"
    compile_all = [host / "bin/python", "-m", "compileall", "-q", "-j0", "-x", "site-packages|idlelib|/test/"]
    subprocess.run([*compile_all, library, image.client], check=True)
