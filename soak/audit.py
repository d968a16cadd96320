"""Comparing the API with what the target, the webhook receiver and the line to the agent saw."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from farwatch.fields.times import format_time
from farwatch.locations.protocol import Upload, UploadEntry, unpack
from soak.rig import AGENT, Rig

DOWN, RECOVERED = "monitor.down", "monitor.recovered"


class Check(NamedTuple):
    monitor: str
    location: str
    slot: str


def logged(rig: Rig, names: Iterable[str]) -> list[Check]:
    return [
        Check(name, check["location"], check["slot"])
        for name in names
        for check in rig.items(f"/monitors/{rig.ids[name]}/checks")
    ]


def acknowledged(rig: Rig) -> set[Check]:
    """The scheduled results in every upload that got a 200."""
    names = {monitor_id: name for name, monitor_id in rig.ids.items()}
    entries = (entry for body in list(rig.line.acknowledged) for entry in unpack(body, Upload).entries)
    sent = (msgspec.msgpack.decode(entry, type=UploadEntry).result for entry in entries)
    return {
        Check(names[result.monitor], AGENT, format_time(result.slot_ms))
        for result in sent
        if result.recheck is None
    }


def announced(rig: Rig, kind: str) -> set[str]:
    events = (request.json() for request in rig.alerts())
    return {event["data"]["monitor"]["name"] for event in events if event["type"] == kind}


def unsettled(rig: Rig) -> list[str]:
    """A payload with no pointer waits minutes for the sweeper. It was never acknowledged, or is a repeat."""
    report = rig.operator.get("/pipeline-status").json()
    return report["problems"] + ["results are not drained"] * any(report["queues"]["results"].values())


def results(rig: Rig, owed: set[Check]) -> Iterator[str]:
    """Checks go on meanwhile, so each count is held between a reading before it and one after."""
    kept: set[Check] = set()
    counts = {}
    for name in rig.names:
        before = len(logged(rig, [name]))
        counts[name] = rig.api.get(f"/monitors/{rig.ids[name]}/stats").json()["checks"]
        after = logged(rig, [name])
        kept.update(after)
        if len(set(after)) < len(after):
            yield f"{name}: a result is in its log twice"
        if not 0 < before <= counts[name] <= len(after):
            yield f"{name}: {counts[name]} checks are counted, and its log has {before} to {len(after)}"
    hits = Counter(rig.hits())
    for name, count in counts.items():
        if count > hits[name]:
            yield f"{name}: {count} checks are counted, and the target saw {hits[name]}"
    if lost := owed - kept:
        yield f"{len(lost)} acknowledged results are lost, such as {min(lost)}"


def incidents(rig: Rig, outages: set[str]) -> Iterator[str]:
    """A delivery may be repeated, but only under its id, and never after the next one."""
    recorded, heard = defaultdict(list), defaultdict(list)
    for incident in rig.items("/incidents"):
        recorded[incident["monitor"]["name"]].append(incident["id"])
    for request in rig.alerts():
        event = request.json()
        if event["type"] in (DOWN, RECOVERED):
            alert = (event["type"], event["data"]["incident"]["id"], request.headers["webhook-id"])
            earlier = heard[event["data"]["monitor"]["name"]]
            if alert not in earlier[-1:]:
                earlier.append(alert)
    for name in rig.names:
        if len(recorded[name]) != (name in outages):
            yield f"{name}: {int(name in outages)} outages gave {len(recorded[name])} incidents"
        expected = [(kind, incident) for incident in recorded[name] for kind in (DOWN, RECOVERED)]
        if [alert[:2] for alert in heard[name]] != expected:
            yield f"{name}: expected the alerts {expected}, and heard {heard[name]}"
