"""One execution environment: a confined process, and the Runtime API from which it takes its events."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue

from farwatch_infra.bundles import PYTHON
from rehearsal.artefact.system_calls import write_filter
from rehearsal.emulator import ACCOUNT
from tests.support.servers import Reply, Site

DESCRIPTORS = 1024
_TMP_BYTES = 512 * 1024 * 1024
_REPLY_BYTES = 6 * 1024 * 1024
_USER = "993"
_PROCESSOR = "neoverse-n1"
"""Graviton2's."""
_PATIENCE_S = 300
"""Emulated code is many times slower, so a function's own timeout is announced but not enforced."""


@dataclass(frozen=True)
class Deployed:
    name: str
    region: str
    handler: str
    memory_mb: int
    timeout_s: int
    variables: dict
    code: Path
    layers: Path


class Sandbox:
    """The process is frozen except while it starts, and while it handles an event."""

    def __init__(self, image, function, folder):
        self.image, self.function, self.folder = image, function, folder
        self._events, self._said = SimpleQueue(), SimpleQueue()
        self._started = False

    def __enter__(self):
        self.folder.mkdir(parents=True)
        self._api = Site({"/2018-06-01/runtime/invocation/next": self._next})
        self._api.default, self._api.block_on_close = self._answered, False
        self._api.__enter__()
        write_filter(self.folder / "filter")
        (self.folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        reader, writer = os.pipe()
        with open(self.folder / "filter") as rules, open(self.folder / "log", "w") as log:
            self._process = subprocess.Popen(
                self._command(rules.fileno(), writer),
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(rules.fileno(), writer),
                start_new_session=True,
            )
        os.close(writer)
        with open(reader) as info:
            started = info.read()
        assert started, self.log()
        self._status = Path(f"/proc/{json.loads(started)['child-pid']}")
        self._signal(signal.SIGSTOP)
        return self

    def __exit__(self, *_):
        self._signal(signal.SIGKILL)
        self._process.wait()
        self._events.put(Reply(500))
        self._api.__exit__()

    def invoke(self, event):
        """The handler's reply. Fails if it raises, dies, or needs more memory than it was given."""
        function = self.function
        self._signal(signal.SIGCONT)
        if not self._started:
            self._expect("next")
            self._started = True
        arn = f"arn:aws:lambda:{function.region}:{ACCOUNT}:function:{function.name}"
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": uuid.uuid4(),
            "Lambda-Runtime-Deadline-Ms": round((time.time() + function.timeout_s) * 1000),
            "Lambda-Runtime-Invoked-Function-Arn": arn,
        }
        self._events.put(Reply(200, json.dumps(event), headers))
        reply = self._expect("response")
        self._expect("next")
        self._signal(signal.SIGSTOP)
        assert len(reply) <= _REPLY_BYTES, f"{function.name} replied with {len(reply)} bytes"
        assert self.peak_mb() <= function.memory_mb, f"{function.name} took {self.peak_mb()} MB"
        return json.loads(reply)

    def peak_mb(self):
        """With qemu's own memory, so more than Lambda would count."""
        return int(re.search(r"VmHWM:\s*(\d+)", (self._status / "status").read_text())[1]) // 1024

    def cpu_s(self):
        user, system = (self._status / "stat").read_text().split()[13:15]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def mapped_files(self):
        return set(re.findall(r" (/\S+)$", (self._status / "maps").read_text(), re.MULTILINE))

    def log(self):
        return (self.folder / "log").read_text()

    def _next(self, _request):
        self._said.put(("next", b""))
        return self._events.get()

    def _answered(self, request):
        self._said.put((request.path.rpartition("/")[2], request.body))
        return Reply(202, '{"status": "OK"}')

    def _expect(self, wanted):
        name, deadline = self.function.name, time.monotonic() + _PATIENCE_S
        while True:
            with suppress(Empty):
                said, body = self._said.get(timeout=0.5)
                assert said == wanted, f"{name} failed: {body.decode()}\n{self.log()[-4000:]}"
                return body
            assert self._process.poll() is None, f"{name} died:\n{self.log()[-4000:]}"
            assert time.monotonic() < deadline, f"{name} hangs:\n{self.log()[-4000:]}"

    def _signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def _command(self, filter_descriptor, info_descriptor):
        """The root holds nothing of this machine but qemu, and only /tmp can be written."""
        image, function = self.image, self.function
        read_only = {
            "/lib": image.system / "lib64",
            "/lib64": image.system / "lib64",
            "/etc/resolv.conf": self.folder / "resolv.conf",
            "/var/lang/bin": image.python / "bin",
            "/var/lang/lib": image.python / "lib",
            "/var/runtime": image.client,
            "/var/task": function.code,
            "/opt": function.layers,
            "/qemu": shutil.which("qemu-aarch64-static"),
        }
        devices = [f"/dev/{name}" for name in ("null", "zero", "random", "urandom")]
        return [
            *(shutil.which("prlimit"), f"--nofile={DESCRIPTORS}", shutil.which("bwrap")),
            *("--unshare-user", "--uid", _USER, "--gid", _USER, "--cap-drop", "ALL", "--die-with-parent"),
            *(word for inside, outside in read_only.items() for word in ("--ro-bind", outside, inside)),
            *(word for device in devices for word in ("--dev-bind", device, device)),
            *("--unshare-pid", "--as-pid-1", "--proc", "/proc"),
            *("--size", str(_TMP_BYTES), "--tmpfs", "/tmp", "--remount-ro", "/", "--chdir", "/var/task"),
            *("--seccomp", str(filter_descriptor), "--info-fd", str(info_descriptor)),
            *("/qemu", "-cpu", _PROCESSOR, f"/var/lang/bin/python{PYTHON}", "-m", "awslambdaric"),
            function.handler,
        ]

    def _environment(self):
        function = self.function
        return function.variables | {
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{self._api.port}",
            "AWS_EXECUTION_ENV": f"AWS_Lambda_python{PYTHON}",
            "AWS_LAMBDA_FUNCTION_NAME": function.name,
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(function.memory_mb),
            "AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand",
            "AWS_REGION": function.region,
            "AWS_DEFAULT_REGION": function.region,
            "LAMBDA_TASK_ROOT": "/var/task",
            "LAMBDA_RUNTIME_DIR": "/var/runtime",
            "LANG": "en_US.UTF-8",
            "TZ": ":UTC",
            "PATH": "/var/lang/bin:/usr/local/bin:/usr/bin:/bin:/opt/bin",
            "LD_LIBRARY_PATH": "/var/lang/lib:/lib64:/usr/lib64:/var/runtime:/var/task:/opt/lib",
            "PYTHONPATH": "/opt/python:/var/runtime",
        }
