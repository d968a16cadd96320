"""How `farwatch check` shows a flow."""

from types import SimpleNamespace

import msgspec

from farwatch.results.facts import Facts
from farwatch.results.outcome import Outcome, Timings
from farwatch_cli.check_report import print_table


def test_the_time_of_a_step_is_shown_once_and_the_rest_of_the_detail_stays(capsys):
    step = {"name": "step 1", "passed": True, "status_code": 200, "total_us": 5000, "phases_us": {}}
    facts = msgspec.convert({"steps": [step]}, Facts)
    detail = "step 1 5 ms; the body was withheld"
    outcome = Outcome(status="up", started_ms=0, timings=Timings(), detail=detail, facts=facts)
    print_table([(SimpleNamespace(name="shop"), outcome)])
    lines = capsys.readouterr().out.splitlines()
    assert lines[2:4] == [
        "    step 1: status 200",
        "    the body was withheld",
    ]
