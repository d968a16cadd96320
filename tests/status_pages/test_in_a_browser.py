"""The page in Chromium, served by the local server's own gateway."""

import threading
from wsgiref.handlers import format_date_time

import pytest

from farwatch_cli.local.gateway import application
from farwatch_cli.local.http_server import Server
from tests.support.browser import DESKTOP, PHONE, accessibility_problems, chromium, overflows_sideways, visit
from tests.support.status_pages import link_in, lived_in

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def origin(deployment):
    def on_the_fake_clock(environ, start_response):
        date = ("Date", format_date_time(deployment.clock.now_ms() / 1000))
        return application(environ, lambda status, headers: start_response(status, [*headers, date]))

    server, stop = Server(on_the_fake_clock, "127.0.0.1", 0), threading.Event()
    thread = threading.Thread(target=server.run, args=(stop,), daemon=True)
    thread.start()
    yield f"http://127.0.0.1:{server.port}"
    stop.set()
    thread.join()


def test_the_page_is_accessible_light_and_dark_on_a_desktop_and_a_phone(
    inbox, deployment, site, browser, origin
):
    lived_in(deployment, site)
    for viewport, scheme in ((DESKTOP, "light"), (PHONE, "dark")):
        with visit(browser, f"{origin}/status/acme", viewport, color_scheme=scheme) as page:
            page.locator("#days-checkout summary").press("Enter")
            assert "down for 47m" in page.locator("#days-checkout").inner_text()
            assert page.locator("h1 img").evaluate("image => image.naturalWidth") == 64
            assert accessibility_problems(page) == []
            assert not overflows_sideways(page)


def test_without_javascript_the_page_states_its_age_and_takes_a_subscriber(inbox, acme, browser, origin):
    with visit(browser, f"{origin}/status/acme/", PHONE, java_script_enabled=False) as page:
        text = page.locator("main").inner_text()
        assert "As of 15 Jan 2027, 08:00 UTC" in text
        assert "about every 5 minutes" in text
        page.get_by_label("By email").fill("ada@example.com")
        page.keyboard.press("Enter")
        page.get_by_role("heading", name="Check your inbox").wait_for()
    acme.settle()
    with visit(browser, origin + link_in(inbox.messages[0], "confirm"), PHONE) as page:
        assert accessibility_problems(page) == []
        page.get_by_role("button", name="Confirm").click()
        page.get_by_role("heading", name="You are subscribed").wait_for()


def test_an_open_page_follows_changes_and_warns_when_publishing_stops(acme, browser, origin, clock):
    with visit(browser, timezone_id="Asia/Tokyo") as page:
        page.clock.install(time=clock.now_ms() / 1000 + 3 * 3600)  # The viewer's clock is wrong.
        page.goto(f"{origin}/status/acme/", wait_until="networkidle")
        assert "17:00" in page.locator(".banner time").inner_text()
        assert page.locator("#stale").is_hidden()

        acme.write("Payments fail", components=["Store"], impact="down")
        acme.settle()
        page.clock.fast_forward(15_000)
        page.get_by_role("heading", name="Payments fail").wait_for()

        clock.advance(20 * 60)
        page.clock.fast_forward(15_000)
        page.get_by_text("20 minutes ago").wait_for()
        assert page.title().startswith("Out of date")
        assert accessibility_problems(page) == []

        page.reload()  # It is answered with a 304, whose headers replace those that the browser kept.
        page.get_by_text("20 minutes ago").wait_for()


def test_a_page_that_is_confirmed_is_fresh_until_farwatch_stops(acme, browser, origin, deployment, clock):
    deployment.run(27 * 60)
    assert acme.json["published_at"] < "2027-01-15T08:07"
    with visit(browser, f"{origin}/status/acme/", java_script_enabled=False) as page:
        spoken = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")
        assert ", confirmed 15 Jan 2027, 08:2" in str(spoken)
    with visit(browser, timezone_id="Asia/Tokyo") as page:
        page.clock.install(time=clock.now_ms() / 1000)
        page.goto(f"{origin}/status/acme/", wait_until="networkidle")
        page.locator(".banner time").get_by_text("17:2").wait_for()
        assert page.locator("#stale").is_hidden()
        clock.advance(16 * 60)
        page.clock.fast_forward(15_000)
        page.locator("#stale").wait_for()
