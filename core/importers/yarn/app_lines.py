"""Lines about applications: their queue, their state, and what holds up their master.

The CapacityScheduler logs an application's entry into each parent queue, and its exit from each. A move
is an entry followed by an exit, where a submission is an entry followed by "Accepted application".
"""

from collections.abc import Iterator

from hindcast.core.importers.source_events import (
    SawAppAdded,
    SawAppRejected,
    SawAppRemoved,
    SawAppState,
    SourceEvent,
)
from hindcast.core.importers.yarn.messages import APP, ATTEMPT, ManagerMemory, MatchedLine, reads
from hindcast.core.importers.yarn.queue_lines import queue_total
from hindcast.core.importers.yarn.source_events import SawAppMoved, SawReserving
from hindcast.core.model.events.notes import MasterNote, Topic
from hindcast.core.model.state import FINISHED

_STATES = {
    "ACCEPTED": "Accepted",
    "RUNNING": "Running",
    "FINISHED": "Completed",
    "FAILED": "Failed",
    "KILLED": "Failed",
}


@reads(rf"Application added - appId: {APP} user: .* leaf-queue of parent: (?P<parent>\S+) #")
def _entered_parent(manager: ManagerMemory, line: MatchedLine) -> None:
    parents = manager.entering.setdefault(line.app, [])
    if parents[-1:] == ["root"]:
        parents.clear()
    parents.append(line.found["parent"].rpartition(".")[2])


def _entered_queue(manager: ManagerMemory, line: MatchedLine) -> str:
    """Before Hadoop 3.3, the line has only the leaf's name."""
    queue, parents = line.found["queue"], manager.entering.pop(line.app, [])
    return queue if queue.startswith("root.") else ".".join([*reversed(parents), queue])


@reads(rf"Accepted application {APP} from user: (?P<user>.+?), in queue: (?P<queue>[^\s,]+)")
def _accepted(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    yield SawAppAdded(*line.at, line.app, _entered_queue(manager, line), line.found["user"])


@reads(rf"Queue .* accept submission of application: {APP}")
@reads(rf"Reject application {APP} .*")
@reads(rf"Failed to submit application {APP} to queue .*")
def _rejected(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    manager.entering.pop(line.app, None)
    yield SawAppRejected(*line.at, line.app, line.found[0])


@reads(rf"App: {APP} successfully moved from \S+ to: (?P<queue>\S+)")
def _moved(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    yield SawAppMoved(*line.at, line.app, _entered_queue(manager, line))
    totals, manager.totals_in_move = manager.totals_in_move, {}
    for total in filter(line.follows, totals.values()):
        yield queue_total(manager, total)


@reads(rf"USER=.*OPERATION=Move Application Request\s.*RESULT=SUCCESS\s+APPID={APP}")
def _move_audited(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    """All that the FairScheduler logs of a move."""
    yield line.note(Topic.MOVED, "a request to move it to another queue succeeded")


@reads(rf"{APP} State change from \w+ to (?P<state>{'|'.join(_STATES)})\b", "application")
def _changed_state(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    state = _STATES[line.found["state"]]
    if state in FINISHED:
        manager.held_back.pop(line.app, None)
        manager.entering.pop(line.app, None)
    if state in FINISHED and manager.holdings.get(line.app):
        # The scheduler hears of it through a queue, and frees the containers only then.
        manager.outcomes[line.app] = state
    else:
        yield SawAppState(*line.at, line.app, state)


@reads(rf"Application removed - appId: {APP} user: .* leaf-queue of parent: root #")
def _left_root(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    if line.app in manager.entering or manager.is_moving(line):
        return
    if outcome := manager.outcomes.pop(line.app, ""):
        yield SawAppState(*line.at, line.app, outcome)  # it stays, with what it should not hold
    else:
        yield from _forgotten(manager, line)


@reads(rf"Application should be expired.* [Rr]emoving app {APP} from memory")
def _forgotten(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    for by_app in (manager.holdings, manager.outcomes, manager.held_back):
        by_app.pop(line.app, None)
    yield SawAppRemoved(*line.at, line.app)


@reads(rf"Application (?:Attempt )?{ATTEMPT} is done")
def _attempt_done(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    manager.held_back.pop(line.app, None)
    manager.left_out.discard(line.app)
    yield SawReserving(*line.at, line.app, holds_some=False)


# A queue activates an application before it schedules its master. It says so when it does, but at INFO
# most versions are silent when it does not. So one that joins a leaf without that line is held back.


@reads(rf"Application {APP} from user: .* activated in queue")
def _activated(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    if manager.held_back.pop(line.app, ""):
        yield line.note(Topic.MASTER, MasterNote.ACTIVATED)
    manager.activation = line


@reads(r"not starting application (?:for user )?as \w+ exceeds (?P<limit>amLimit|userAmLimit)")
def _not_started(manager: ManagerMemory, line: MatchedLine) -> None:
    manager.activation = line


@reads(rf"Not activating application {APP} .* exceeds (?P<limit>amLimit|userAmLimit)")
def _not_activated(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    return _hold_back(manager, line, _limit(line))


def _limit(line: MatchedLine) -> MasterNote:
    return MasterNote.QUEUE_LIMIT if line.found["limit"] == "amLimit" else MasterNote.USER_LIMIT


@reads(rf"Skipping activateApplications for {ATTEMPT} since cluster resource is")
def _no_cluster(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    return _hold_back(manager, line, MasterNote.EMPTY_CLUSTER)


@reads(rf"Application attempt {ATTEMPT} is not runnable, parallel limit reached")
def _not_runnable(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    return _hold_back(manager, line, MasterNote.PARALLEL_LIMIT)


@reads(
    rf"Application added - appId: {APP} user: .* leaf-queue: .* #queue-pending-applications: (?P<pending>\d+)"
)
def _joined_leaf(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    said, manager.activation = manager.activation if line.follows(manager.activation) else None, None
    if (said and said.app == line.app) or line.found["pending"] == "0":
        return
    if manager.held_back.get(line.app, MasterNote.PARALLEL_LIMIT) == MasterNote.PARALLEL_LIMIT:
        yield from _hold_back(
            manager, line, _limit(said) if said and not said.app else MasterNote.NOT_ACTIVATED
        )


def _hold_back(manager: ManagerMemory, line: MatchedLine, why: str) -> Iterator[SourceEvent]:
    if manager.held_back.get(line.app) != why:
        manager.held_back[line.app] = why
        yield line.note(Topic.MASTER, why)


@reads(rf"{ATTEMPT} State change from \w+ to LAUNCHED_UNMANAGED_SAVING", "appattempt")
def _unmanaged(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    yield line.note(Topic.MASTER, MasterNote.UNMANAGED)


@reads(rf"Updating application attempt {ATTEMPT} with final state: FAILED, and exit status: (?P<code>-?\d+)")
def _attempt_failed(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    yield line.note(Topic.ATTEMPT_FAILED, f"its master ended with exit status {line.found['code']}")
