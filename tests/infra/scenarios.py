"""Stories that make each handler do everything that it ever does on AWS, for the grant proof.

A new function or feature adds a story here. A route needs only its example in tests/api/examples.
"""

import os
import pkgutil
from importlib import import_module
from secrets import token_hex
from unittest.mock import patch
from urllib.parse import quote

import boto3
import msgspec
from moto.dynamodb.models import dynamodb_backends
from moto.sqs.models import sqs_backends
from msgspec.structs import replace

from farwatch.backends.queues import ALERTS, PAGES, WORK, Message
from farwatch.contacts.methods import new_code, verify_method
from farwatch.fields.times import DAY_MS, HOUR_MS, MINUTE_MS
from farwatch.heartbeats.pings import ping_path
from farwatch.incidents.store import INCIDENTS
from farwatch.intake.accept import accept, payload_key, point_at
from farwatch.key_rotation import ROTATION, rotate_keys
from farwatch.locations.enrolment import add_node
from farwatch.locations.hand_out import hand_out
from farwatch.locations.protocol import Receipt, unpack
from farwatch.mail.feedback import KIND_TAG
from farwatch.monitors import record
from farwatch.results.batch import Batch, Result
from farwatch.results.outcome import Outcome
from farwatch.results.work import Task, Work
from farwatch.status_pages.store import PageRef
from farwatch.status_pages.subscribers import SUBSCRIBERS, Subscriber
from farwatch.workspaces import forms, plan_changes
from farwatch.workspaces.access import Actor, Permission
from farwatch.workspaces.audit import PLATFORM
from farwatch.workspaces.plans import PLANS
from farwatch.workspaces.scratch import create_scratch_workspace
from farwatch_cli.local.invoke import invoke, scheduled_event
from farwatch_functions import runtime
from farwatch_functions.api.route_table import all_routes
from farwatch_functions.api.routing import OPERATOR, SIGNED_IN
from farwatch_functions.catalogue import FUNCTIONS
from tests.api import examples
from tests.standby.story import the_standby_takes_over_and_hands_back
from tests.support import api
from tests.support.backends import NAMES
from tests.support.contacts import METHODS, Team, twilio_environment
from tests.support.deployment import WORKSPACE
from tests.support.nodes import Fleet
from tests.support.released_monitors import as_released
from tests.support.servers import Reply, Site
from tests.support.ses import bounce
from tests.support.standby import STANDBY_REGION
from tests.support.status_pages import Acme

OPERATOR_ACTOR = Actor.system(PLATFORM, "operator")
SCENARIOS = []


def scenario(story):
    SCENARIOS.append(story)
    return story


def play(shop):
    """Ticks only dispatch: a sweep every minute would be half of all the calls, and add no new one."""
    deployment = shop.deployment
    deployment.tick = lambda: invoke("dispatch", scheduled_event(deployment.clock.now_ms()))
    for story in SCENARIOS:
        story(shop)


def run_schedules(deployment):
    """Every scheduled function, at a time when each is due."""
    now_ms = deployment.clock.now_ms()
    for name, function in FUNCTIONS.items():
        if function.every_minutes:
            invoke(name, scheduled_event(now_ms - now_ms % HOUR_MS))
    deployment.run(1)


def skip(deployment, span_ms):
    deployment.restart_at(deployment.clock.now_ms() + span_ms)
    run_schedules(deployment)


def start_afresh(deployment):
    """Straight into moto, whose every query reads the whole table."""
    for table in dynamodb_backends[NAMES.account][NAMES.home_region].tables.values():
        table.items.clear()
    for region in deployment.backend.regions:
        for queue in sqs_backends[NAMES.account][region].queues.values():
            queue._messages.clear()
    deployment._due.clear()
    deployment.restart_at(deployment.clock.now_ms() + HOUR_MS)


def check_now(shop):
    """And long enough for the rechecks that confirm a change."""
    owner = api.client(shop.deployment.backend)
    owner.post(f"/api/v1/monitors/{shop.deployment.monitor('shop').id}/check").raise_for_status()
    shop.deployment.run(15)


def sweep(deployment):
    invoke("sweep", scheduled_event(deployment.clock.now_ms()))
    deployment.run(1)


def drop_messages(backend, queue):
    while messages := backend.queues.receive(queue):
        backend.queues.delete(queue, [message.receipt for message in messages])


@scenario
def the_first_monitor_and_channel_are_made_through_the_api(shop):
    """First, while there are no keys yet."""
    owner = api.client(shop.deployment.backend)
    monitor = {"name": "first", "url": shop.site.url("/first"), "interval": "24h"}
    owner.post("/api/v1/monitors", json=monitor).raise_for_status()
    channel = {"name": "first", "type": "webhook", "url": shop.site.url("/hook")}
    owner.post("/api/v1/channels", json=channel).raise_for_status()


@scenario
def an_outage_is_announced_by_webhook_mail_and_topic(shop):
    boto3.client("sesv2", NAMES.home_region).create_email_identity(EmailIdentity="example.com")
    topic = boto3.client("sns", NAMES.home_region).create_topic(Name=f"pages-{WORKSPACE}")["TopicArn"]
    channels = [
        {"name": "ops", "type": "webhook", "url": shop.receiver.url("/hook")},
        {"name": "mail", "type": "email", "to": "ops@example.com"},
        {"name": "pages", "type": "sns", "topic_arn": topic},
    ]
    monitor = {"name": "shop", "url": shop.site.url(), "interval": "2m", "failure_threshold": 1}
    shop.deployment.apply([monitor], channels)
    for change in (shop.fail, shop.recover):
        change()
        check_now(shop)
    assert shop.heard[-2:] == ["monitor.down", "monitor.recovered"]
    owner = api.client(shop.deployment.backend)
    for channel in owner.get("/api/v1/channels").json()["items"]:
        owner.post(f"/api/v1/channels/{channel['id']}/test").raise_for_status()


@scenario
def a_person_is_texted_through_sns_and_then_called(shop):
    backend, texts = shop.deployment.backend, {"FARWATCH_SMS": "sns", "AWS_DEFAULT_REGION": NAMES.home_region}
    with Site() as providers, patch.dict(os.environ, twilio_environment(providers) | texts):
        team = Team(shop.deployment, shop.receiver, providers)
        me = team.person(("voice", {"after": "0s"}))
        method = me.post(METHODS, json=team.fields("sms")).json()["method"]["id"]
        verify_method(backend, me.actor, method, new_code(backend, me.actor, method))
        me.put(f"{METHODS}/order", json={"first": [method]}).raise_for_status()
        policy = {"name": "people", "tags": "paged", "steps": {"people": me.person.email}}
        made = team.owner.post("/api/v1/escalation-policies", json=policy).raise_for_status().json()
        team.down("paged", tags=["paged"], channels=())
        team.run(12)
        team.calls[0].end("no-answer")
        team.calls[0].press("1")
        team.recover("paged", tags=["paged"], channels=())
        team.run(12)
        team.owner.delete(f"/api/v1/escalation-policies/{made['id']}").raise_for_status()
        backend.table.write(INCIDENTS.delete(WORKSPACE, "i1"))


@scenario
def a_large_region_presents_as_a_second_node_and_a_payload_is_parked(shop):
    backend, now_ms = shop.deployment.backend, shop.deployment.clock.now_ms()
    task = Task("gone", WORKSPACE, 8, 1, b"unreadable")
    hand_out(backend, WORK, [Work(1, NAMES.home_region, now_ms, tasks=[task], expires_ms=now_ms + MINUTE_MS)])
    backend.blobs.put(key := payload_key("node", b"poison"), b"poison")
    point_at(backend, key, attempt=0)
    shop.deployment.run(1)


@scenario
def the_sweeper_mends_what_crashes_left_behind(shop):
    deployment, backend = shop.deployment, shop.deployment.backend
    orphan = msgspec.msgpack.encode(Batch(1, "orphan", NAMES.home_region, []))
    for suffix in ("", ".answers"):
        backend.blobs.put(payload_key("orphan", orphan) + suffix, orphan)
    heard = len(shop.heard)
    deployment.held = {ALERTS}
    deployment.dead_regions = set(
        backend.regions[1:]
    )  # So only the rechecks' deadline can open the incident.
    shop.fail()
    check_now(shop)
    for _ in range(3):
        deployment.run(60)
        sweep(deployment)
    drop_messages(backend, ALERTS)
    deployment.dead_regions = set()
    deployment.release()
    deployment.run(10)
    sweep(deployment)
    assert "monitor.down" in shop.heard[heard:]
    shop.recover()
    deployment.run(120)


@scenario
def a_node_checks_confirms_an_outage_and_goes_stale(shop):
    deployment, site = shop.deployment, shop.site
    fleet = Fleet(deployment, runtime.current().network)
    box = fleet.add("office")
    places = ["office", deployment.backend.regions[0]]
    owner = api.client(deployment.backend)
    fields = {"name": "wiki", "url": site.url("/wiki"), "locations": places, "failure_threshold": 1}
    made = owner.post("/api/v1/monitors", json=fields).raise_for_status().json()
    with fleet.engine:
        site.routes["/wiki"] = Reply(200)
        fleet.run(2)
        site.routes["/wiki"] = lambda _: Reply(503, "closed")
        owner.post(f"/api/v1/monitors/{made['id']}/check").raise_for_status()
        deployment.run(1)
        fleet.run(30, step_s=3)
    [incident] = owner.get("/api/v1/incidents", params={"monitor": made["id"]}).json()["items"]
    assert set(incident["confirmed_by"]) == set(places)
    assert owner.get(f"/api/v1/incidents/{incident['id']}/bodies/1/{box.name}").text == "closed"
    for _ in range(2):
        skip(deployment, 5 * MINUTE_MS)
    owner.delete(f"/api/v1/monitors/{made['id']}").raise_for_status()


@scenario
def a_node_repeats_an_upload_after_the_clock_is_set_back(shop):
    deployment, owner = shop.deployment, api.client(shop.deployment.backend)
    fleet = Fleet(deployment, runtime.current().network)
    box = fleet.add("depot")
    fields = {"name": "gate", "url": shop.site.url("/gate"), "locations": ["depot"], "interval": "10s"}
    shop.site.routes["/gate"] = Reply(200)
    made = owner.post("/api/v1/monitors", json=fields).raise_for_status().json()
    with fleet.engine:
        fleet.run(6, step_s=3)
        box.meddle = box.lose_reply
        deployment.clock.advance(10)
        box.step()
        unheard = box.pending
        assert unheard
        box.meddle = lambda request: None
        fleet.set_clock_back(60)
        deployment.clock.advance(1)
        box.step()
    receipt = unpack(box.exchanges[-1][1].content, Receipt)
    assert (receipt.accepted >= unheard, receipt.rejected) == (True, [])
    deployment.restart_at(deployment.clock.now_ms() + MINUTE_MS)
    deployment.run(1)
    owner.delete(f"/api/v1/monitors/{made['id']}").raise_for_status()


@scenario
def a_node_uploads_a_past_outage_and_an_old_monitor_has_no_result(shop):
    deployment, backend = shop.deployment, shop.deployment.backend
    node, _ = add_node(backend, Actor.system(WORKSPACE), "branch")
    owner, began_ms = api.client(backend), deployment.clock.now_ms()
    fields = {"url": shop.site.url("/till"), "interval": "24h", "failure_threshold": 1}
    shop.site.routes["/till"] = Reply(200)
    places = ["branch", backend.regions[0]]
    owner.post("/api/v1/monitors", json={"name": "till", "locations": places, **fields}).raise_for_status()
    deployment.run(2)
    deployment.dead_regions = set(backend.regions)
    owner.post("/api/v1/monitors", json={"name": "old", **fields}).raise_for_status()
    deployment.run(1)
    deployment.dead_regions = set()
    till, old = deployment.monitor("till"), deployment.monitor("old")
    as_released(deployment, "old")
    deployment.compact()
    assert owner.get(f"/api/v1/monitors/{old.id}").json()["status"] == "unknown"
    deployment.run(30)
    seen = [Outcome("down", began_ms + 1000, error="status"), Outcome("up", began_ms + 9000)]
    results = [Result(till.id, WORKSPACE, till.shard, 1, each.started_ms, each) for each in seen]
    accept(backend, Batch(1, "branch", node.location, results))
    deployment.run(2)
    assert owner.get("/api/v1/incidents", params={"monitor": till.id}).json()["items"][0]["past"]
    for monitor in (till, old):
        owner.delete(f"/api/v1/monitors/{monitor.id}").raise_for_status()


@scenario
def a_failure_has_its_dependency_checked_at_once(shop):
    deployment, site = shop.deployment, shop.site
    owner = api.client(deployment.backend)
    site.routes |= {"/db": Reply(200), "/app": Reply(503)}
    for name, fields in {"db": {}, "app": {"depends_on": ["db"]}}.items():
        monitor = {"name": name, "url": site.url(f"/{name}"), "interval": "24h", "failure_threshold": 1}
        owner.post("/api/v1/monitors", json=monitor | fields).raise_for_status()
        deployment.run(2)
    assert sum(request.path == "/db" for request in site.requests) > len(deployment.backend.regions)
    for name in ("app", "db"):
        owner.delete(f"/api/v1/monitors/{deployment.monitor(name).id}").raise_for_status()


@scenario
def a_heartbeat_is_missed_mended_and_fails(shop):
    deployment = shop.deployment
    owner = api.client(deployment.backend)
    fields = {"name": "backup", "type": "heartbeat", "period": "10s", "grace": "1s"}
    made = owner.post("/api/v1/monitors", json=fields).raise_for_status().json()
    path = ping_path(deployment.backend, owner.actor, made["id"])
    api.anonymous().get(path).raise_for_status()
    deployment.run(15)
    with patch.dict(os.environ, FARWATCH_PUBLIC_URL=shop.site.url("")):  # The sweeper sees if pings get in.
        sweep(deployment)
    for signal in ("", "/fail"):
        api.anonymous().get(path + signal).raise_for_status()
        deployment.run(2)
    owner.delete(f"/api/v1/monitors/{made['id']}").raise_for_status()


@scenario
def a_heartbeat_that_reports_a_failure_has_its_dependency_checked(shop):
    deployment, site = shop.deployment, shop.site
    owner = api.client(deployment.backend)
    site.routes["/disk"] = Reply(200)
    disk = {"name": "disk", "url": site.url("/disk"), "interval": "24h"}
    copy = {"name": "copy", "type": "heartbeat", "period": "1h", "depends_on": ["disk"]}
    made = [owner.post("/api/v1/monitors", json=each).raise_for_status().json() for each in (disk, copy)]
    deployment.run(90)
    site.requests.clear()
    api.anonymous().get(
        f"{ping_path(deployment.backend, owner.actor, made[1]['id'])}/fail"
    ).raise_for_status()
    deployment.run(2)
    assert any(request.path == "/disk" for request in site.requests)
    for monitor in reversed(made):
        owner.delete(f"/api/v1/monitors/{monitor['id']}").raise_for_status()


@scenario
def a_job_runs_in_every_region(shop):
    owner = api.client(shop.deployment.backend)
    job = (
        owner.post("/api/v1/jobs", json={"target": shop.site.url(), "tests": ["http"]})
        .raise_for_status()
        .json()
    )
    shop.deployment.run(2)
    assert "200" in owner.get(f"/api/v1/jobs/{job['id']}").text


@scenario
def plans_pause_and_resume_monitors_at_once_and_by_the_sweeper(shop):
    deployment, backend = shop.deployment, shop.deployment.backend
    for most in (0, None):
        plan = plan_changes.define_plan(
            backend, OPERATOR_ACTOR, f"up-to-{most}".lower(), forms.Limits(monitors=most)
        )
        plan_changes.assign_plan(backend, OPERATOR_ACTOR, WORKSPACE, forms.PlanAssignment(plan=plan.name))
        deployment.run(1)
        assert deployment.monitor("shop").active == (most is None)
    for most in (0, None):
        backend.table.write(PLANS.put(replace(plan, monitors=most), plan.name))
        skip(deployment, HOUR_MS)
        assert deployment.monitor("shop").active == (most is None)


@scenario
def a_monitor_goes_unobserved_and_is_seen_again(shop):
    deployment = shop.deployment
    check_now(shop)
    deployment.run(55)
    deployment.compact()
    deployment.restart_at(deployment.clock.now_ms() + HOUR_MS)
    for _ in range(2):
        deployment.compact()
        check_now(shop)
        deployment.run(55)
    assert "monitors.observed" in shop.heard


@scenario
def a_status_page_is_published_read_followed_and_removed(shop):
    deployment = shop.deployment
    acme = Acme(deployment, [{"monitor": "shop", "name": "Shop"}])
    assert list(acme.states) == ["Shop"]
    acme.ask("ada@example.com").raise_for_status()
    acme.settle()
    made = Subscriber("1", PageRef(WORKSPACE, acme.id), "bob@example.com", token_hex(24), 1, 1)
    deployment.backend.table.write(SUBSCRIBERS.put(made, acme.id, made.id))
    report = bounce("ada@example.com", {KIND_TAG: ["confirmation"]})
    deployment.backend.queues.send(PAGES, [Message(msgspec.json.encode(report).decode())])
    acme.write("Payments fail")
    for change in (shop.fail, shop.recover):
        change()
        check_now(shop)
    skip(deployment, HOUR_MS)  # The sweeper finds the page out of date.
    acme.change(access="password", password="open-sesame")
    acme.settle()
    acme.visitor.post("/private/acme/password", data={"password": "open-sesame"})
    acme.visitor.get("/private/acme/").raise_for_status()
    skip(deployment, DAY_MS)
    acme.owner.delete(acme.api).raise_for_status()
    acme.settle()
    assert not acme.files()


@scenario
def a_live_check_is_abandoned(shop):
    backend = shop.deployment.backend
    workspace, _ = create_scratch_workspace(backend)
    monitor = {"name": "target", "url": shop.site.url(), "interval": "24h"}
    api.client(backend, workspace=workspace).post("/api/v1/monitors", json=monitor).raise_for_status()
    skip(shop.deployment, 2 * HOUR_MS)
    assert not any(found.active for found in record.MONITORS.values(backend, workspace))


@scenario
def keys_are_rotated(shop):
    rotate_keys(shop.deployment.backend, OPERATOR_ACTOR)
    skip(shop.deployment, HOUR_MS)
    assert ROTATION.value(shop.deployment.backend).finished_ms


@scenario
def history_is_compacted_and_read(shop):
    deployment, owner = shop.deployment, api.client(shop.deployment.backend)
    # No tick has built the manifest of this edit when compaction needs it.
    owner.patch(f"/api/v1/monitors/{deployment.monitor('shop').id}", json={"timeout": 7}).raise_for_status()
    deployment.compact()
    skip(deployment, 2 * DAY_MS)
    for view in ("stats?period=7d", "checks"):
        owner.get(f"/api/v1/monitors/{deployment.monitor('shop').id}/{view}").raise_for_status()


@scenario
def the_canary_passes(shop):
    run_schedules(shop.deployment)
    assert "queues" in api.operator(shop.deployment.backend).get("/pipeline-status").json()


@scenario
def the_standby_is_called_on(shop):
    boto3.client("sesv2", STANDBY_REGION).create_email_identity(EmailIdentity="example.com")
    the_standby_takes_over_and_hands_back(shop)


@scenario
def deleted_and_old_things_are_removed(shop):
    deployment, owner = shop.deployment, api.client(shop.deployment.backend)
    owner.delete(f"/api/v1/monitors/{deployment.monitor('shop').id}").raise_for_status()
    deployment.run(1)
    for days in (40, 800):
        skip(deployment, days * DAY_MS)
    owner.post("/api/v1/workspace/delete", json={"password": api.PASSWORD}).raise_for_status()
    deployment.run(1)
    for days in (40, 1, 1):
        skip(deployment, days * DAY_MS)


@scenario
def every_route_is_called(shop):
    """Last, because it empties the deployment."""
    deployment, backend = shop.deployment, shop.deployment.backend
    for module in pkgutil.iter_modules(examples.__path__):
        import_module(f"{examples.__name__}.{module.name}")
    for route in all_routes():
        start_afresh(deployment)
        world = examples.World(deployment, api.client(backend, workspace="first"), shop.site)
        if route.access in (OPERATOR, SIGNED_IN):
            world.caller = api.client(backend, workspace="first", session=True, is_operator=True)
        elif not isinstance(route.access, Permission):
            world.caller = api.anonymous()
        call = examples.EXAMPLES.get(str(route), lambda _: examples.Call())(world)
        path = route.path.replace("+}", "}").format_map(
            {key: quote(str(value)) for key, value in call.path.items()}
        )
        reply = world.caller.request(
            route.method,
            path,
            params=call.query,
            json=call.json,
            content=call.content,
            headers={**call.headers, **call.proof},
        )
        assert reply.status_code != 500, f"{route}: {reply.text}"
