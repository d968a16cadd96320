import pytest
import yaml

from farwatch.registry import SECTIONS
from tests.resources.samples import SAMPLES
from tests.support.api import client
from tests.support.monitors import command_line
from tests.support.pages import browser


class Subject:
    """One resource, and the three ways to change it. Each returns why it was refused, or None."""

    def __init__(self, section, backend, monkeypatch, capsys, folder):
        self.section, self.sample, self.backend = section, SAMPLES[section.key], backend
        self.api, self.browser = client(backend), browser(backend)
        self.home = "/" + section.key.replace("_", "-")
        self.path = "/api/v1" + self.home
        self.farwatch, self.file = command_line(self.api, monkeypatch, capsys), folder / "farwatch.yaml"
        self._monkeypatch = monkeypatch

    def make(self, name="one", **more):
        """Returns its address in the API."""
        reply = self.api.post(self.path, json=self.sample.named(name, **more))
        assert reply.status_code == 201, reply.text
        return f"{self.path}/{reply.json()['id']}"

    def names(self):
        return sorted(each["name"] for each in self.api.get(self.path).json()["items"])

    def editor(self, address):
        return self.browser.open(address.removeprefix("/api/v1") + self.sample.editor)

    def submit(self, page, changes):
        return page.submit(page.select("main form.form button.primary")[0].get_text(), changes)

    def apply(self, *entries, options=()):
        self.file.write_text(yaml.dump({self.section.key: list(entries)}))
        code, _, errors = self.farwatch("apply", "-f", self.file, *options)
        return errors if code else None

    def create(self, way, name, **more):
        if way == "apply":
            return self.apply(self.sample.named(name, **more))
        if way == "form":
            page = self.submit(self.browser.open(self.home + "/new"), self.sample.form_of(name) | more)
            return None if page.status == 200 else page.text
        reply = self.api.post(self.path, json=self.sample.named(name, **more))
        return None if reply.status_code == 201 else reply.text

    def change(self, way, address, **changes):
        if way == "apply":
            return self.apply(self.sample.named("one") | changes)
        if way == "form":
            page = self.submit(self.editor(address), changes)
            return None if page.status == 200 else page.text
        reply = self.api.patch(address, json=changes)
        return None if reply.status_code == 200 else reply.text

    def overtake(self, rival):
        """Runs `rival` after the next change has made its checks, and just before it commits."""
        table = self.backend.table
        write = table.write

        def overtaken(*writes):
            if any(each.key.partition.startswith("audit#") for each in writes):
                self._monkeypatch.setattr(table, "write", write)
                rival()
            write(*writes)

        self._monkeypatch.setattr(table, "write", overtaken)


@pytest.fixture(params=SECTIONS)
def subject(request, deployment, monkeypatch, capsys, tmp_path):
    return Subject(SECTIONS[request.param], deployment.backend, monkeypatch, capsys, tmp_path)


@pytest.fixture(params=["api", "form", "apply"])
def way(request):
    return request.param
