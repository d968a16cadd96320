"""Making the standby's copy ready to run. It can be repeated until the pipeline has started."""

from msgspec.structs import replace

from farwatch.backends import Backend
from farwatch.backends.parallel import in_parallel
from farwatch.events import outbox
from farwatch.incidents.state import State
from farwatch.incidents.store import STATES
from farwatch.locations.health import note_dispatch
from farwatch.monitors.shards import MARKS, Mark, load_shards
from farwatch.monitors.watch import watched_in
from farwatch.standby.duty import Duty
from farwatch.standby.notices import subject_of, tell_of_take_over
from farwatch.standby.pages import publish_afresh
from farwatch.store.changes import LAST_COPY
from farwatch.workspaces.record import workspace_ids


def take_over(standby: Backend, duty: Duty) -> None:
    shards = load_shards(standby)
    # The dispatcher then runs the latest slot that each location has missed, at once.
    standby.table.write_many([MARKS.put(Mark(duty.life_ms), shard) for shard in shards])
    standby.table.write(LAST_COPY.put(duty.copied_ms))
    note_dispatch(standby, {}, {})  # No location owes work from an earlier take-over.

    def ask_again(ref: tuple[str, str]) -> None:
        if (state := STATES.value(standby, *ref)) and state.suspicion:
            standby.table.write(STATES.put(with_new_question(state, state.rechecks), *ref))

    asking = [(each.workspace, each.monitor) for each in watched_in(standby, shards) if each.deadline_ms]
    in_parallel(ask_again, asking)
    publish_afresh(standby, standby)
    tell_of_take_over(standby, duty)
    outbox.announce(standby, map(subject_of, workspace_ids(standby)))


def with_new_question(state: State, rechecks: int) -> State:
    """For the side that did not ask: answers that are old, or on their way to the other side, do not count.

    `rechecks` is the highest id that either side has used. The sweeper asks again when the deadline passes.
    """
    state = replace(state, rechecks=rechecks + 1, last_vote=None)
    if state.suspicion:
        state.suspicion = replace(state.suspicion, recheck=state.rechecks, answers={}, round=1)
    return state
