"""The simulation can fail: a bug is planted in the product for each promise, and must be caught."""

import inspect
import textwrap

import pytest

from farwatch.alerts import deliver, inbox
from farwatch.drain import record
from farwatch.history import series, silence
from farwatch.incidents import apply, machine, votes, writes
from simulation.run import simulate
from simulation.scenario import Scenario


def faulty(*mishaps):
    return lambda scenario: scenario.rates.keys() >= set(mishaps)


def deaf_throughout(scenario):
    return scenario.during("deaf", "hook0", scenario.start_ms) and not scenario.channels[0]["group_wait"]


def has_unobserved_monitor(scenario):
    return any(scenario.lost_regions >= set(monitor["locations"]) for monitor in scenario.monitors)


# The promise, words of the violation, the scenarios worth trying, and the edits to the product.
BUGS = {
    "one location outvotes the rest": (
        1,
        "could observe",
        faulty(),
        [(votes.count_votes, "Verdict(2 * dissent > observers", "Verdict(dissent > 0")],
    ),
    "no vote is ever carried": (
        1,
        "is down, and has no incident",
        faulty(),
        [(votes.count_votes, "Verdict(2 * dissent > observers", "Verdict(False")],
    ),
    "a blind location votes down": (
        2,
        "really found it unknown",
        lambda scenario: any(episode.trouble == "blind" for episode in scenario.episodes),
        [(apply._observation, "outcome.status,", "outcome.status.replace('unknown', 'down'),")],
    ),
    "silence passes for health": (
        2,
        "has not been told",
        has_unobserved_monitor,
        [(silence.silences, "silence.overdue.add(ref.id)", "pass")],
    ),
    "a payload is deleted before it is recorded": (
        3,
        "is lost",
        faulty("crash", "throttle"),
        [(record.drain, "    if batch:", "    backend.blobs.delete(payload)\n    if batch:")],
    ),
    "a repeated result is kept twice": (
        4,
        "times",
        faulty("resplit", "duplicate"),
        [(series.series_of, "list({row[0]: row for row in ranked}.values())", "ranked")],
    ),
    "a scheduled result passes for an answer": (
        4,
        "no answer to this question",
        faulty(),
        [(machine._Machine._put_to_vote, "if self.rules.self_reporting:", "if True:")],
    ),
    "a recovery is not announced": (
        5,
        "monitor.recovered",
        faulty(),
        [
            (
                writes.step_writes,
                "writes.append(outbox.record(event))",
                "writes += [outbox.record(event)] * (event.type != 'monitor.recovered')",
            )
        ],
    ),
    "a refused alert is dropped": (
        5,
        "hook0",
        deaf_throughout,
        [(deliver._settle, 'if one.attempt.result != "retrying"', "")],
    ),
    "a recovery overtakes its outage": (
        5,
        "before the change that precedes it",
        deaf_throughout,
        [(inbox.in_waves, "list(waves.values())", "list(waves.values())[::-1]")],
    ),
    "a healthy check writes its monitor's state": (
        6,
        "has always been healthy",
        faulty(),
        [
            (record._telling, '!= "up"', ""),
            (apply._Applier._plan, "if step.state == before:", "if False:"),
        ],
    ),
    "a node reports once for each check": (
        6,
        "writes for a batch",
        faulty(),
        [(record._record, "note_batch(", "for _ in batch.results: note_batch(")],
    ),
}


def plant(monkeypatch, function, old, new):
    """Swapping its code reaches every module that has imported the function."""
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(old) == 1, f"{function.__qualname__} has changed: plant this bug another way"
    defined = {}
    exec(source.replace(old, new), function.__globals__, defined)
    monkeypatch.setattr(function, "__code__", defined[function.__name__].__code__)


@pytest.mark.parametrize(("promise", "words", "worth_trying", "edits"), BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_caught(monkeypatch, promise, words, worth_trying, edits):
    for edit in edits:
        plant(monkeypatch, *edit)
    assert any(
        violation.promise == promise and words in violation.text
        for seed in range(200)
        if worth_trying(Scenario(seed))
        for violation in simulate(seed).violations
    )
