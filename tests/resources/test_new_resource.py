"""A resource that has only its model and its rules gets its routes, its pages and its section of a file."""

import pytest
from msgspec import Struct

from farwatch.channels.section import CHANNEL_SECTION
from farwatch.config import load
from farwatch.fields.base import Model, Name, OneOrMore
from farwatch.registry import SECTIONS
from farwatch.resources.plain import PlainResource
from farwatch.resources.section import Reference, Section
from farwatch.store import collection
from farwatch.workspaces.access import Permission
from farwatch_functions.api import app, routing
from farwatch_functions.api.pages.standard import add_standard_pages
from farwatch_functions.api.standard_routes import add_standard_routes
from tests.resources.conftest import Subject
from tests.resources.samples import SAMPLES, Sample
from tests.support.monitors import sqlite_only


class Team(Model):
    name: Name
    motto: str | None = None
    channels: OneOrMore[Name] = ()


class TeamRecord(Struct):
    id: str
    workspace: str
    name: str
    source: str | None
    fields: dict


@pytest.fixture
def teams(deployment, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(collection, "COLLECTIONS", [])

    class TeamResource(PlainResource):
        section = Section(
            "teams", "team", lambda: Team, lambda: TeamResource(), [Reference("channels", CHANNEL_SECTION)]
        )
        permission, limit, audit_prefix = Permission.CHANNELS, 10, "team"
        records = collection.Collection("teams#{workspace}", "{team}", TeamRecord, "A team")
        count = collection.Collection("team-count#{workspace}", "count", int, "Makes teams take turns")

        def spec_of(self, backend, record):
            return Team(**record.fields)

        def record_of(self, backend, workspace, record_id, draft, ids):
            return TeamRecord(record_id, workspace, draft.spec.name, draft.source, draft.spec.model_dump())

    others = app.all_routes()
    monkeypatch.setattr(routing, "ROUTES", {})
    monkeypatch.setitem(SECTIONS, "teams", TeamResource.section)
    monkeypatch.setitem(SAMPLES, "teams", Sample({}, {}, {"motto": "Up"}))
    monkeypatch.setattr(load, "_KEYS", (*load._KEYS, "teams"))
    add_standard_routes()
    add_standard_pages()
    monkeypatch.setattr(app, "all_routes", lambda: [*others, *routing.ROUTES.values()])
    app._patterns.cache_clear()
    yield Subject(TeamResource.section, deployment.backend, monkeypatch, capsys, tmp_path)
    app._patterns.cache_clear()


@sqlite_only
def test_it_can_be_managed_in_every_way(teams):
    assert "No teams yet" in teams.browser.open("/teams").text
    assert [teams.create(way, way) for way in ("api", "form", "apply")] == [None] * 3
    assert "no channel is named 'ops'" in teams.create("api", "other", channels="ops")
    listed = teams.browser.open("/teams").follow("Edit").submit("Save", {"motto": "Up"})
    assert "- name: api\n  motto: Up\n" in teams.farwatch("export")[1]
    assert "The team is deleted" in listed.follow("Delete…").submit("Delete team").reply.text
    assert teams.names() == ["apply", "form"]


@sqlite_only
def test_a_channel_that_it_names_is_not_pruned(teams):
    teams.file.write_text("channels: [{name: ops, url: 'https://ops.test/'}]")
    teams.farwatch("apply", "-f", teams.file)
    teams.make(channels="ops")
    assert teams.apply(options=["--prune", "--yes"]) is None
    assert teams.api.get("/api/v1/channels/ops").status_code == 200
