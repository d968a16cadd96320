from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.alerts import MailServer
from tests.support.api import URL
from tests.support.status_pages import Acme


@pytest.fixture
def inbox(monkeypatch):
    # Made in another thread, because Playwright's event loop may be running in this one.
    with ThreadPoolExecutor() as aside, aside.submit(MailServer).result() as server:
        monkeypatch.setenv("FARWATCH_SMTP_URL", f"smtp://127.0.0.1:{server.port}?starttls=off")
        monkeypatch.setenv("FARWATCH_MAIL_FROM", "status@example.com")
        yield server


@pytest.fixture(autouse=True)
def public_url(monkeypatch):
    monkeypatch.setenv("FARWATCH_PUBLIC_URL", URL)


@pytest.fixture
def acme(shop):
    """A page that shows the shop as "Store"."""
    shop.watch()
    shop.deployment.run(1)
    return Acme(shop.deployment, [{"monitor": "shop", "name": "Store"}])


@pytest.fixture
def puts(backend, monkeypatch):
    """The names of the pages' own files that are written."""
    written, put = [], backend.blobs.put

    def noting(key, *arguments, **options):
        written.extend([key.split("/", 2)[2]] if key.startswith("status/") and key.count("/") > 1 else [])
        return put(key, *arguments, **options)

    monkeypatch.setattr(backend.blobs, "put", noting)
    return written
