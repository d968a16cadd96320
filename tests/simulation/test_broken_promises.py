"""The simulation can fail: a bug is planted in the product for each promise, and must be caught."""

import inspect
import textwrap

import pytest

from farwatch.alerts import deliver, inbox, routing
from farwatch.drain import record
from farwatch.escalation.progress import Progress
from farwatch.history import ledger, series, silence
from farwatch.incidents import apply, dependencies, machine, status, votes, writes
from farwatch.monitors import dispatch, evidence, slots
from farwatch.status_pages import present
from farwatch_cli.agent import uploader
from simulation.run import simulate
from simulation.scenario import Scenario


def faulty(*mishaps):
    return lambda scenario: scenario.rates.keys() >= set(mishaps)


def having(*features):
    return lambda scenario: scenario.features >= set(features)


def faultless(*features):
    return lambda scenario: having(*features)(scenario) and not (scenario.rates or scenario.episodes)


def agent_is_cut_off(scenario):
    return any(episode[:2] == ("unreachable", "office") for episode in scenario.episodes)


def deaf_throughout(scenario):
    return scenario.during("deaf", "hook0", scenario.start_ms) and not scenario.channels[0]["group_wait"]


def first_step_fails(scenario):
    step = scenario.team and scenario.team.steps[0]
    return step and "refused" in step.names and not step.sure


def halts_for_long(scenario):
    stops = (each for each in scenario.episodes if each.trouble == "halt" or each.subject == "work")
    return any(each.end_ms - each.start_ms > 200_000 for each in stops)


def has_unobserved_monitor(scenario):
    return any(scenario.lost_locations >= set(monitor["locations"]) for monitor in scenario.monitors)


# The promise, words of the violation, the scenarios worth trying, and the edits to the product.
BUGS = {
    "one location outvotes the rest": (
        1,
        "could observe",
        faulty(),
        [(votes.count_votes, "VoteResult(2 * for_change > observers", "VoteResult(for_change > 0")],
    ),
    "no vote is ever carried": (
        1,
        "is down, and has no incident",
        faulty(),
        [(votes.count_votes, "VoteResult(2 * for_change > observers", "VoteResult(False")],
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
        [(deliver._settle, "if not (one.failure and one.failure.pauses)", "")],
    ),
    "a recovery overtakes its outage": (
        5,
        "before the change that precedes it",
        deaf_throughout,
        [(inbox.in_waves, "list(waves.values())", "list(waves.values())[::-1]")],
    ),
    "a policy waits for a person whose delivery has failed": (
        5,
        "has not reached",
        first_step_fails,
        [(Progress.note_failure, "if self.awaited and", "if False and")],
    ),
    "an outage from before a channel's hours is dropped": (
        5,
        "has not reached office-hours",
        lambda scenario: scenario.team and scenario.team.opens_ms > scenario.calm_ms,
        [
            (routing.route_event, "if later and not is_an_end(event.type)", "if False"),
            (routing.hold_for_newcomers, "-> None:", "-> None:\n    return"),
        ],
    ),
    "a healthy check writes its monitor's state": (
        6,
        "has always been healthy",
        faulty(),
        [
            (record._results_that_can_change_state, '!= "up"', ""),
            (apply._Applier._plan, "if step.state == before:", "if False:"),
        ],
    ),
    "a node reports once for each check": (
        6,
        "writes for a batch",
        faulty(),
        [(record._record, "note_batch(", "for _ in batch.results: note_batch(")],
    ),
    "an agent forgets what it could not upload": (
        3,
        "never arrived",
        agent_is_cut_off,
        [(uploader.Uploader.step, "self._stall(error)", "self._stall(error); spool.acknowledge(parcel)")],
    ),
    "a dependant pages without waiting for its parent": (
        1,
        "failed first",
        faultless("dependencies"),
        [(dependencies.consult_parents, "if parent.has_outage), None)", "if False), None)")],
    ),
    "a monitor is up before any check has passed": (
        10,
        "no check of its own has passed",
        faulty(),
        [
            (
                status._not_plainly_up,
                'return CurrentStatus("pending", reason,',
                'return CurrentStatus("up", reason,',
            )
        ],
    ),
    "a monitor that cannot be checked stays up": (
        10,
        "as up",
        having("unknowable"),
        [(status.status_of, '"unknown", _sentence("Farwatch cannot check it"', '"up", _sentence(""')],
    ),
    "a monitor stays up for long after its last check": (
        10,
        "has not passed since checks stopped",
        has_unobserved_monitor,
        [(evidence.evidence_ms, "_MISSED_ROUNDS *", "9 *")],
    ),
    "a neighbour's check turns a monitor up after a lapse": (
        10,
        "has not passed since checks stopped",
        halts_for_long,
        [(evidence.Unproven.includes, "self.all_but is not None", "False")],
    ),
    "the status page shows no data as operational": (
        10,
        "the page shows",
        having("status page", "unknowable"),
        [(present._state, "else row.status", "else row.status.replace('unknown', 'up')")],
    ),
    "the report counts a gap as up": (
        10,
        "ms up or down, and checks cover",
        faulty(),
        [(ledger.frame_of, "split(rest, observed)", "rest, []")],
    ),
    "the report leaves out a gap": (
        10,
        "a gap is not shown",
        faulty(),
        [(ledger.frame_of, "(seen, unobserved, in_", "(seen, [], in_")],
    ),
    "the report leaves out downtime": (
        10,
        "it was seen down",
        faultless(),
        [(ledger.ledger_of, "    down: list[Span] = []", "    outages, down = [], []")],
    ),
    "the dispatcher silently skips one slot in five": (
        10,
        "made no check",
        faultless(),
        [
            (
                slots.checks_between,
                "yield slot_ms, location",
                "if slot_ms // 60_000 % 5: yield slot_ms, location",
            )
        ],
    ),
    "the dispatcher skips what a late tick has passed": (
        10,
        "made no check",
        faultless(),
        [
            (
                dispatch.dispatch,
                "min(max(scheduled_ms, now_ms - MINUTE_MS), now_ms)",
                "scheduled_ms - scheduled_ms % MINUTE_MS",
            ),
            (dispatch._plan, "if through_ms < start_ms", "if False"),
        ],
    ),
    "the dispatcher waits for a clock that was set back": (
        10,
        "made no check",
        lambda scenario: scenario.step.by_ms < -15 * 60_000,
        [(dispatch._sent_through, " and mark.value.through_ms <= latest_ms", "")],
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
        for seed in range(400)
        if worth_trying(Scenario(seed))
        for violation in simulate(seed).violations
    )
