"""Real agents inside the test's process, on the fake clock, whose requests reach the API's handler."""

import httpx

from farwatch.checks.engine import Engine
from farwatch.locations import protocol
from farwatch.locations.enrolment import add_node
from farwatch.workspaces.access import Actor
from farwatch.workspaces.audit import PLATFORM
from farwatch_cli.agent.agent import Agent
from farwatch_cli.agent.clock import DeploymentClock
from farwatch_cli.agent.folder import Folder
from farwatch_cli.agent.link import Uplink
from tests.support.api import URL, Gateway
from tests.support.clock import FakeClock
from tests.support.history import read_tail

OPERATOR = Actor(PLATFORM, "operator", frozenset())


class Shifted(FakeClock):
    def __init__(self, clock, by_ms):
        self.clock, self.by_ms = clock, by_ms

    def now_ms(self):
        return self.clock.now_ms() + self.by_ms


class Box(Gateway):
    """A machine that runs an agent. `meddle` may answer a request instead of the deployment."""

    def __init__(self, fleet, name, token, skew_ms):
        super().__init__()
        self.fleet, self.name, self.token = fleet, name, token
        self.wall = Shifted(fleet.clock, skew_ms)
        self.online, self.running = True, True
        self.meddle = lambda request: None
        self.exchanges = []
        self.folder = fleet.deployment.folder / f"agent-{len(fleet.boxes)}-{name}"
        self.folder.mkdir()
        self.start()

    def start(self):
        """Also a restart, with no chance to tidy up first."""
        clock = DeploymentClock(self.wall, Shifted(self.fleet.clock, -(10**12)))
        link = Uplink(httpx.Client(transport=self), URL, self.token, clock)
        self.agent = Agent(link, self.fleet.engine, clock, Folder(self.folder), 64 * 1024 * 1024)

    def handle_request(self, request):
        if not self.online:
            raise httpx.ConnectError("the network is unreachable")
        reply = self.meddle(request) or super().handle_request(request)
        self.exchanges.append((request, reply))
        return reply

    def lose_reply(self, request):
        """For `meddle`: the deployment takes an upload, and the agent hears that it did not."""
        if request.url.path == protocol.UPLOAD_PATH:
            super().handle_request(request)
            return httpx.Response(504)
        return None

    def step(self):
        self.fleet.deployment.region = self.name
        self.agent.sync_step()
        self.agent.runner.step()
        self.agent.runner.wait(30)
        while not self.agent.uploader.step():
            pass

    @property
    def pending(self):
        return self.agent.uploader.results.pending

    def statuses(self, path=protocol.SYNC_PATH):
        return [reply.status_code for request, reply in self.exchanges if request.url.path.startswith(path)]


class Fleet:
    def __init__(self, deployment, network):
        self.deployment, self.backend, self.clock = deployment, deployment.backend, deployment.clock
        self.engine = Engine(network)
        self.boxes = []

    def add(self, name, workspace="default", *, active=True, skew_ms=0):
        """With `workspace=None`, one of the platform's."""
        actor = Actor.system(workspace) if workspace else OPERATOR
        node, token = add_node(self.backend, actor, name, active=active)
        self.boxes.append(box := Box(self, name, token, skew_ms))
        box.location = node.location
        return box

    def run(self, seconds, step_s=1):
        end_ms = self.clock.now_ms() + seconds * 1000
        while self.clock.now_ms() < end_ms:
            for box in self.boxes:
                if box.running:
                    box.step()
            self.deployment.run(step_s)

    def set_clock_back(self, seconds):
        """The deployment's alone."""
        self.deployment.step_clock(-seconds)
        for box in self.boxes:
            box.wall.by_ms += seconds * 1000
            box.agent.clock.uptime.by_ms += seconds * 1000

    def results(self, box):
        found = (result for location, result in read_tail(self.backend, 0) if location == box.location)
        return sorted(found, key=lambda result: result.slot_ms)
