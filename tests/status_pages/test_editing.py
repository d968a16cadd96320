"""Pages, logos and written incidents, through the API and the monitors file."""

from io import BytesIO
from xml.etree import ElementTree

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from pydantic import SecretStr

from farwatch.config.direct import DirectWorkspace
from farwatch.fields.errors import BadInput
from farwatch.registry import SECTIONS
from farwatch.status_pages.notices import MAX_OPEN, MAX_UPDATES
from farwatch.status_pages.purge import purge_workspace
from farwatch.workspaces.lifecycle import delete_workspace
from tests.support.api import PASSWORD, anonymous, client
from tests.support.status_pages import PAGES, Acme, picture

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


def test_unpublishing_removes_every_file_and_publishing_brings_them_back(acme):
    acme.owner.put(f"{acme.api}/logo", content=picture()).raise_for_status()
    acme.settle()
    names = set(acme.files())
    acme.owner.post(f"{acme.api}/unpublish").raise_for_status()
    acme.settle()
    assert (acme.files(), acme.get().status_code) == ({}, 404)
    acme.owner.post(f"{acme.api}/publish").raise_for_status()
    acme.settle()
    assert set(acme.files()) == names


@on_sqlite
def test_a_slug_belongs_to_one_page_and_passes_on_with_nothing_left_behind(acme, backend):
    other, theirs = client(backend, workspace="other"), {"name": "Theirs", "slug": "acme"}
    assert other.post(PAGES, json=theirs).status_code == 409
    acme.change(slug="acme-2")
    other.post(PAGES, json=theirs).raise_for_status()
    acme.settle()
    assert acme.states == {"Store": "up"}
    assert "Theirs" in acme.visitor.get("/status/acme").text
    assert acme.visitor.get("/status/acme/badges/store.svg").status_code == 404


@on_sqlite
def test_only_a_pages_own_files_are_served(acme, backend):
    backend.blobs.put("private.json", b"{}")
    for path in (
        "acme/%2e%2e/%2e%2e/private.json",
        "%2e%2e/private.json",
        "acme/badges/",
        "ACME/",
        "",
        "a/b/c",
    ):
        assert acme.visitor.get(f"/status/{path}").status_code == 404, path
    page = acme.get()
    assert "script-src 'self'" in page.headers["content-security-policy"]
    assert (
        acme.visitor.get("/status/acme/", headers={"if-none-match": page.headers["etag"]}).status_code == 304
    )


@on_sqlite
def test_bad_fields_are_refused_by_name(acme):
    shop = {"monitor": "shop", "name": "A"}
    for fields, cause in [
        ({"slug": "a/../b"}, "slug: expected up to 60"),
        ({"color": "red;}body{display:none"}, "color: expected a colour"),
        ({"domain": "https://x.example/"}, "domain: expected a host name"),
        (
            {"components": [{"monitor": "nope", "name": "A"}]},
            "components[0].monitor: no monitor is named 'nope'",
        ),
        ({"components": [{"monitor": "shop"}]}, "components[0].name: is required"),
        ({"components": [shop, {**shop, "name": "B"}]}, "2 components have the monitor 'shop'"),
        ({"description": "a\x00b"}, "description: must have no control characters"),
        ({"name": "Acme"}, "a status page named 'Acme' already exists"),
    ]:
        reply = acme.owner.post(PAGES, json={"name": "New", "slug": "new", **fields})
        assert cause in reply.json()["detail"]
    assert len(acme.owner.get(PAGES).json()["items"]) == 1


@on_sqlite
def test_the_owners_text_stays_text_in_every_file(acme):
    text = '"><script>alert(1)</script>{{ 7*7 }} & ]]>'
    acme.change(name=text, description=text, components=[{"monitor": "shop", "name": text, "group": text}])
    acme.write(text, text, components=[text])
    acme.settle()
    for key, body in acme.files().items():
        assert key.endswith(".json") or b"<script>alert" not in body
        if key.endswith((".svg", ".atom")):
            ElementTree.fromstring(body)
    assert text in "".join(ElementTree.fromstring(acme.get("feed.atom").content).itertext())


@on_sqlite
def test_only_the_pixels_of_a_logo_are_published(acme):
    (note := PngInfo()).add_text("Comment", "<script>")
    for upload in (
        picture("JPEG"),
        picture("GIF"),
        picture("WEBP"),
        picture(size=(2000, 500), pnginfo=note) + SVG,
    ):
        acme.owner.put(f"{acme.api}/logo", content=upload).raise_for_status()
        acme.settle()
    [key] = [key for key in acme.files() if "logo" in key]
    served = acme.visitor.get(f"/{key}")
    assert key in acme.get().text
    assert (served.headers["content-type"], Image.open(BytesIO(served.content)).size) == (
        "image/png",
        (384, 96),
    )
    assert b"script" not in served.content
    acme.owner.delete(f"{acme.api}/logo").raise_for_status()
    acme.settle()
    assert key not in acme.files()


@on_sqlite
def test_a_logo_that_is_no_whole_raster_image_is_refused(acme):
    def refusal(upload):
        return acme.owner.put(
            f"{acme.api}/logo", content=upload, headers={"content-type": "image/png"}
        ).json()

    for upload in (SVG, b"", b"GIF89a<script>alert(1)</script>", picture()[:60], picture("TIFF")):
        assert refusal(upload)["status"] in (400, 413, 422)
    assert "3000 pixels" in refusal(picture(size=(3001, 1)))["detail"]
    assert refusal(bytes(1024 * 1024 + 1))["status"] == 413
    assert not acme.owner.get(acme.api).json()["has_logo"]


def test_a_written_incident_holds_its_components_down_until_it_is_resolved(acme):
    incident = acme.write("Payments fail", "Frist", components=["Store"], impact="down")
    acme.settle()
    assert acme.states == {"Store": "down"}
    acme.owner.put(f"{acme.api}/incidents/{incident}/updates/1", json={"text": "First"}).raise_for_status()
    acme.update(incident, "resolved", "Mended")
    acme.settle()
    assert acme.states == {"Store": "up"}
    assert [update["text"] for update in acme.json["incidents"][0]["updates"]] == ["Mended", "First"]
    acme.owner.delete(f"{acme.api}/incidents/{incident}").raise_for_status()
    acme.settle()
    assert acme.json["incidents"] == []


@on_sqlite
def test_written_incidents_are_bounded_and_paged_and_can_always_be_resolved(acme, clock):
    opened = [(clock.advance(1), acme.write(f"Number {number}"))[1] for number in range(MAX_OPEN)]
    with pytest.raises(Exception, match="409"):
        acme.write("One too many")
    for _ in range(MAX_UPDATES - 2):
        acme.update(opened[5], "monitoring", "🔥" * 2000)
    with pytest.raises(Exception, match="409"):
        acme.update(opened[5], "monitoring", "More")
    acme.update(opened[5], "resolved", "🔥" * 2000)
    listed, query = [], {"limit": 7}
    while query.get("cursor", True):
        page = acme.owner.get(f"{acme.api}/incidents", params=query).json()
        listed, query["cursor"] = listed + [each["id"] for each in page["items"]], page["next_cursor"]
    assert listed == opened[::-1]


@on_sqlite
def test_the_file_makes_renames_and_removes_a_page(shop, deployment, backend):
    monitors, owner = [{"name": "shop", "url": shop.site.url()}], client(backend)
    page = {"name": "Acme", "slug": "acme", "components": [{"monitor": "shop", "name": "Store"}]}

    def applied(*pages):
        deployment.apply(monitors, status_pages=list(pages))
        deployment.run(5)
        return [(each["id"], each["name"], each["slug"]) for each in owner.get(PAGES).json()["items"]]

    [(made, *_)] = applied(page)
    assert "All systems operational" in anonymous().get("/status/acme/").text
    [exported], _ = DirectWorkspace(backend, owner.actor).export_page(SECTIONS["status_pages"], None, 10)
    assert exported.fields == page
    version = owner.get(f"{PAGES}/{made}").headers["etag"]
    applied(page)
    assert owner.get(f"{PAGES}/{made}").headers["etag"] == version
    assert applied({**page, "name": "Shop"}) == [(made, "Shop", "acme")]
    assert applied({**page, "name": "Shop", "slug": "shop"}) == [(made, "Shop", "shop")]
    with pytest.raises(BadInput, match=r"farwatch.yaml:\d+.*no monitor .* is named 'nope'"):
        applied({**page, "components": [{"monitor": "nope", "name": "A"}]})
    with pytest.raises(BadInput, match=r"acme|slug"):
        applied(page, {**page, "name": "Twin"})
    client(backend, workspace="other").post(
        PAGES, json={"name": "Theirs", "slug": "theirs"}
    ).raise_for_status()
    with pytest.raises(BadInput, match="another status page has this slug"):
        applied({**page, "slug": "theirs"})
    assert applied() == []
    assert anonymous().get("/status/shop/").status_code == 404


def left_of(backend, page):
    partitions = (f"status-page#{page}", f"status-subscribers#{page}", "status-slugs", "status-mailings")
    partitions += ("status-publications", "status-files#acme")
    return [item.key for partition in partitions for item in backend.table.query(partition)]


@on_sqlite
def test_a_deleted_page_leaves_nothing(inbox, acme, backend):
    acme.owner.put(f"{acme.api}/logo", content=picture()).raise_for_status()
    acme.subscribe(inbox, "ada@example.com")
    acme.write("Trouble")
    assert len(left_of(backend, acme.id)) == 7
    acme.owner.delete(acme.api).raise_for_status()
    acme.settle()
    assert (left_of(backend, acme.id), acme.files()) == ([], {})


@on_sqlite
def test_a_deleted_workspaces_page_goes_at_once_and_its_records_with_the_purge(deployment, backend):
    acme = Acme(deployment, [], workspace="leaving")
    acme.write("Trouble")
    delete_workspace(backend, acme.owner.actor, SecretStr(PASSWORD))
    acme.settle()
    assert acme.files() == {}
    assert purge_workspace(backend, "leaving")
    acme.settle()
    assert left_of(backend, acme.id) == []
