import re

import pytest

from tests.support.api import URL, client
from tests.support.nodes import Fleet


class Reader:
    """What a member sees of the monitors, by name."""

    def __init__(self, deployment):
        self.deployment = deployment
        self.api = client(deployment.backend)
        self.session = client(deployment.backend, session=True)

    def monitors(self):
        return {each["name"]: each for each in self.api.get("/api/v1/monitors").json()["items"]}

    def statuses(self):
        """From the API, after checking that Prometheus is told the same."""
        statuses = {name: each["status"] for name, each in self.monitors().items()}
        samples = re.findall(r'monitor_up\{monitor="(.*)"\} (\d)', self.api.get("/api/v1/metrics").text)
        values = {"up": "1", "degraded": "1", "down": "0"}
        assert dict(samples) == {name: values[each] for name, each in statuses.items() if each in values}
        return statuses

    def reason(self, name):
        return self.monitors()[name]["status_reason"]

    def incidents(self, name):
        found = self.api.get("/api/v1/incidents", params={"monitor": self.deployment.monitor(name).id})
        return [self.api.get(f"/api/v1/incidents/{each['id']}").json() for each in found.json()["items"]]

    def page(self, path):
        return self.session.get(path).raise_for_status().text


@pytest.fixture
def reader(deployment, monkeypatch):
    monkeypatch.setenv("FARWATCH_PUBLIC_URL", URL)
    return Reader(deployment)


@pytest.fixture
def fleet(deployment, network):
    started = Fleet(deployment, network)
    yield started
    started.engine.close()
