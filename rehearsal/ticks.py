"""Ticks as AWS can deliver them: off the minute, and late. The emulator's own are neither."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from farwatch_cli.local.invoke import scheduled_event
from farwatch_infra import account


@contextmanager
def late_ticks(stage, region, second, delay_s):
    """Takes the place of the dispatcher's rule from now on, and ticks until the `with` block ends."""
    events, functions = account.client("events", region), account.client("lambda", region)
    name = f"{stage.settings.names('').prefix}-tick"
    [rule] = [
        rule["Name"]
        for rule in events.list_rules()["Rules"]
        if any(name in target["Arn"] for target in events.list_targets_by_rule(Rule=rule["Name"])["Targets"])
    ]
    stop = threading.Event()

    def tick():
        while not stop.wait((second + delay_s - time.time()) % 60):
            event = scheduled_event(round((time.time() - delay_s) * 1000))
            assert "FunctionError" not in functions.invoke(FunctionName=name, Payload=json.dumps(event))

    events.disable_rule(Name=rule)
    with ThreadPoolExecutor(1) as pool:
        ticking = pool.submit(tick)
        try:
            yield
        finally:
            stop.set()
    ticking.result()
