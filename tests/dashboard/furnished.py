"""A workspace with one of everything that the managing pages show, and a walk through those pages."""

from farwatch.status_pages.store import PageRef
from farwatch.status_pages.subscribers import SUBSCRIBERS, Subscriber
from tests.support.api import client
from tests.support.status_pages import picture

SECTIONS = ("/test", "/maintenance", "/status-pages", "/channels", "/reports", "/settings", "/admin")


def furnish(deployment, site, name):
    stock(deployment.backend, site, name)
    deployment.run(2)


def stock(backend, site, name):
    """Everything that can be is called `name`."""
    api = client(backend, session=True, is_operator=True)

    def post(path, **fields):
        return api.post(f"/api/v1/{path}", json=fields).raise_for_status().json()

    api.patch("/api/v1/workspace", json={"name": name}).raise_for_status()
    api.patch("/api/v1/account", json={"name": name}).raise_for_status()
    api.put("/api/v1/admin/plans/team", json={"monitors": 50, "members": 10}).raise_for_status()
    post("monitors", name=name, url=site.url(), tags=["web"], interval="1h")
    post(f"channels/{post('channels', name=name, url=site.url('/hook'))['id']}/test")
    post("maintenance", name=name, monitors=[name], at="04:00", days=["sun"], duration="1h")
    post("tokens", name=name)
    post("invitations", email="new@example.com")
    post("nodes", name="office")
    post("admin/nodes", name="oslo")
    post("jobs", target=site.url())
    components = [{"monitor": name, "name": name, "group": name}]
    page = post("status-pages", name=name, slug="shop", description=name, components=components)["id"]
    api.put(f"/api/v1/status-pages/{page}/logo", content=picture()).raise_for_status()
    post(f"status-pages/{page}/incidents", title=name, text=name, components=[name])
    subscriber = Subscriber("1", PageRef("default", page), "ada@example.com", "s", backend.clock.now_ms())
    backend.table.write(SUBSCRIBERS.put(subscriber, page, subscriber.id))


def walk(me, start=SECTIONS[:-1]):
    """Each page that links lead to, by address."""
    pages, waiting = {}, list(start)
    while waiting:
        if (address := waiting.pop()) not in pages:
            pages[address] = me.open(address)
            links = (link["href"].partition("#")[0] for link in pages[address].select("a[href]"))
            waiting += [link for link in links if link.startswith(SECTIONS)]
    return pages
