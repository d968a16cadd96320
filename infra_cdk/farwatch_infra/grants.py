"""What each function may do, beyond writing its log and consuming its queues.

tests/infra/test_grants.py drives every handler, and names each grant that is missing here or is never used.
"""

from farwatch.backends.queues import ALERTS, ANSWERS, PAGES, QUEUES, RECHECKS, RESULTS, WORK
from farwatch.history.packs import PACKS
from farwatch.history.parquet import RESULTS as PARQUET
from farwatch.incidents.baseline import BASELINES
from farwatch.incidents.store import DIAGNOSES
from farwatch.intake.accept import PAYLOADS
from farwatch.intake.parked import PARKED
from farwatch.monitors.manifests import MANIFESTS
from farwatch.status_pages.files import PREFIX as STATUS_PAGES
from farwatch.status_pages.files import PRIVATE_PREFIX as PRIVATE_PAGES
from farwatch_infra.access import Access, Grant

_EVERY_ITEM_ACTION = "GetItem BatchGetItem Query PutItem DeleteItem ConditionCheckItem BatchWriteItem"


def grants(may: Access) -> dict[str, list[Grant]]:
    # A step of one monitor can confirm an outage of its dependant, or ask for a recheck of its parent.
    state_machine = [may.table(_EVERY_ITEM_ACTION), may.blobs("get", BASELINES), may.send(RECHECKS, ALERTS)]
    standby = may.on_standby()
    return {
        "probe": [*_taking_work(may), may.send(PAGES), *(_taking_work(standby) if standby else ())],
        "drain": [
            *state_machine,
            may.tail("Query BatchWriteItem"),
            may.blobs("get", PACKS),
            may.blobs("get delete", PAYLOADS),
            may.blobs("put", BASELINES),
            may.blobs("put", PARKED),
            may.blobs("put", DIAGNOSES),
        ],
        "notify": [
            *state_machine,
            may.keys("get", "checks", "channels"),
            may.send(WORK, PAGES),
            may.mail(),
            may.topics(),
            may.texts(),
        ],
        "publish": [
            may.table("GetItem BatchGetItem Query PutItem DeleteItem"),
            may.tail("GetItem Query PutItem"),
            may.blobs("get", PACKS),
            may.blobs("put list delete", STATUS_PAGES),
            may.blobs("put list delete", PRIVATE_PAGES),
            may.page_domains(),
            may.send(PAGES),
            may.mail(),
        ],
        "compact": [
            *state_machine,
            may.tail("Query BatchWriteItem"),
            may.blobs("get put", MANIFESTS),
            may.blobs("get put list delete", PACKS),
            may.blobs("put delete", PARQUET),
        ],
        "tick": [
            *state_machine,
            may.tail("Query BatchWriteItem"),
            may.blobs("get", PACKS),
            may.blobs("list", PAYLOADS),
            may.blobs("get put list delete", MANIFESTS),
            may.blobs("list", PARKED),
            may.blobs("list delete", DIAGNOSES),
            may.blobs("put delete", BASELINES),
            may.blobs("get put list", STATUS_PAGES),
            may.keys("get", "checks", "channels"),
            may.depth(*QUEUES),
            may.send(WORK, RESULTS, ANSWERS, PAGES),
        ],
        "api": [
            *state_machine,
            may.tail("GetItem Query PutItem BatchWriteItem"),
            may.blobs("get", STATUS_PAGES),
            may.blobs("get", PRIVATE_PAGES),
            may.blobs("get", PACKS),
            may.blobs("get", DIAGNOSES),
            may.blobs("get put", MANIFESTS),
            may.blobs("get put list", PAYLOADS),
            may.blobs("list", PARKED),
            may.keys("get put", "checks", "channels"),
            may.depth(*QUEUES),
            may.send(WORK, RESULTS, ANSWERS),
            may.mail(),
            may.topics(),
            may.texts(),
        ],
        "standby": _standing_by(may, standby) if standby else [],
    }


def _taking_work(side: Access) -> list[Grant]:
    return [
        side.blobs("get", MANIFESTS),
        side.keys("get", "checks"),
        side.blobs("put", f"{PAYLOADS}{side.region}/"),
        side.blobs("put", f"{PAYLOADS}{side.region}."),
        side.send(RESULTS, ANSWERS),
    ]


def _standing_by(home: Access, own: Access) -> list[Grant]:
    """It is every stage at once on its own stores. At home it only copies, and hands back."""
    return [
        own.table(f"{_EVERY_ITEM_ACTION} Scan"),
        own.tail("Query Scan BatchWriteItem"),
        own.blobs("get put list delete", ""),
        own.keys("get put", "checks", "channels"),
        own.consume(RESULTS, ANSWERS, ALERTS, PAGES),
        own.depth(RESULTS, ANSWERS, ALERTS),
        own.send(*QUEUES),
        own.mail(),
        own.topics(),
        own.texts(),
        home.table("GetItem BatchGetItem Query Scan PutItem BatchWriteItem"),
        home.tail("BatchWriteItem"),
        home.keys("get", "checks", "channels"),
        home.blobs("get", PACKS),
        home.blobs("get put list delete", STATUS_PAGES),
        *(home.blobs("put", prefix) for prefix in (PAYLOADS, DIAGNOSES, PARKED)),
        home.send(RESULTS),
    ]
