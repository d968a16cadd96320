"""An operator with the installed `farwatch` command, a folder, and the emulator for an account."""

import os
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import yaml

from farwatch.backends.aws import open_backend
from farwatch_infra import account
from farwatch_infra.settings import DEFAULT_FILE, load_settings
from rehearsal.emulator import ACCOUNT
from tests.support.servers import Reply

_PER_HOP = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "date", "server"}


def _passed_on(headers):
    return {name.lower(): value for name, value in headers.items() if name.lower() not in _PER_HOP}


class Stage:
    def __init__(self, tools, folder, emulator_url, front):
        self.tools, self.folder, self.emulator_url = tools, folder, emulator_url
        self.version = "released"
        """Which installation the operator uses: the last release, or `farwatch`, which is this one."""
        self.settings = self.backend = self._api_host = None
        self.environment = {"FARWATCH_URL": front.url("")}
        front.default = self._forward

    def run(self, command, *arguments, expect=(0,)):
        environment = os.environ | self.environment
        done = subprocess.run(
            [command, *arguments],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode in expect, (
            f"{arguments} gave {done.returncode}:\n{done.stdout}{done.stderr[-4000:]}"
        )
        return done.stdout

    def farwatch(self, *arguments, **options):
        return self.run(self.tools / self.version / "bin/farwatch", *arguments, **options)

    def write(self, name, content):
        (self.folder / name).write_text(yaml.safe_dump(content))

    def deploy(self, *options, **settings):
        self.write(DEFAULT_FILE, settings)
        unasked = () if self.version == "released" else ("--bootstrap", "--no-live-check")
        output = self.farwatch("deploy", *unasked, *options)
        self.settings = load_settings(self.folder / DEFAULT_FILE)
        self.backend = open_backend(self.settings.names(ACCOUNT), regions=self.settings.regions)
        self._api_host = urlsplit(account.home_outputs(self.settings)["ApiUrl"]).netloc
        return output

    def call(self, path, method="GET", *, as_operator=True):
        headers = {"Authorization": f"Bearer {self.environment['FARWATCH_TOKEN']}"} if as_operator else {}
        return httpx.request(
            method, self.environment["FARWATCH_URL"] + path, headers=headers, timeout=60, trust_env=False
        )

    def _forward(self, request):
        """The emulator picks an API by the Host header, and that name need not resolve."""
        reply = httpx.request(
            request.method,
            self.emulator_url + request.path,
            content=request.body,
            headers={**_passed_on(request.headers), "Host": self._api_host, "Accept-Encoding": "identity"},
            timeout=60,
            trust_env=False,
        )
        return Reply(reply.status_code, reply.content, _passed_on(reply.headers))


@contextmanager
def step(title):
    began = time.monotonic()
    yield
    print(f"ok {time.monotonic() - began:4.0f} s  {title}", flush=True)


def until(condition, what, timeout_s=180):
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_s} s for {what}"
        time.sleep(1)
    return found


def feed(stage, queue, regions, *, enabled):
    """Also spares the emulator, which stalls while it replaces a function that is running."""
    for region in regions:
        functions = account.client("lambda", region)
        [mapping] = [
            mapping
            for mapping in functions.list_event_source_mappings()["EventSourceMappings"]
            if mapping["EventSourceArn"].endswith(stage.settings.names("").queue(queue))
        ]
        functions.update_event_source_mapping(UUID=mapping["UUID"], Enabled=enabled)
