"""Lines about containers. A container is an allocation, and its ID names its application.

| Hadoop, scheduler      | The node's side of a placement | Of a release |
|------------------------|--------------------------------|--------------|
| To 2.8, either         | Logged                         | Logged       |
| 2.9, either            | At DEBUG                       | At DEBUG     |
| 3, CapacityScheduler   | Logged                         | At DEBUG     |
| 3, FairScheduler       | At DEBUG                       | At DEBUG     |

From 2.9 on, the audit line gives a container's size. Its node may then stay unknown.
"""

import re
from collections.abc import Iterator

from hindcast.core.importers.source_events import (
    PREEMPTED,
    STOPPED,
    TIMEOUT,
    SawAppState,
    SawReleasing,
    SourceEvent,
)
from hindcast.core.importers.yarn.messages import CONTAINER, SIZE, ManagerMemory, MatchedLine, reads, sizes
from hindcast.core.importers.yarn.node_lines import end_reservation
from hindcast.core.importers.yarn.source_events import (
    NodeTotals,
    SawAppMoved,
    SawContainerEnded,
    SawContainerFreed,
    SawContainerGone,
    SawContainerGranted,
    SawContainerLocated,
    SawContainerPlaced,
    SawContainerResized,
    SawReserving,
)
from hindcast.core.model.events.notes import Topic

_NODE_TOTALS = (
    rf"{CONTAINER} of capacity {SIZE} on host (?P<node>\S+), "
    r"which (?:currently )?has (?P<count>-?\d{1,9}) containers, <(?P<used>[^>]*)> used"
    r" and <(?P<available>[^>]*)> available"
)
_ENDINGS = {"COMPLETED": STOPPED, "RELEASED": STOPPED, "KILLED": STOPPED, "EXPIRED": TIMEOUT}
_AUDITED_QUEUE = re.compile(r"\sQUEUENAME=(root\.\S+)")


@reads(rf"{CONTAINER} Container Transitioned from (?P<old>\w+) to (?P<new>\w+)", "container")
def _transition(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    old, new = line.found.group("old", "new")
    if new == "RESERVED":
        yield SawReserving(*line.at, line.app, holds_some=True)
    elif new in _ENDINGS and old == "RESERVED":
        for node in [node for node, held in manager.reservations.items() if held.key == line.key]:
            yield from end_reservation(manager, line._replace(node=node))
    elif new in _ENDINGS:
        awaits_node = old == "RUNNING" and new != "COMPLETED" and manager.habits.waits_for_nodes
        yield from _end(manager, line, _ENDINGS[new], awaits_node)
    elif old in ("NEW", "RESERVED") and new in ("ALLOCATED", "RUNNING"):
        manager.granted.add(line.key)
        manager.unsized_containers.add(line.key)
        manager.habits.has_transitions = True
        if (recovering := manager.recovering) and recovering.key == line.key:
            yield from _grant(manager, line._replace(size=recovering.size), node_will_say=False)
    elif old == "ALLOCATED" and line.key in manager.unsized_containers and line.app not in manager.left_out:
        manager.left_out.add(line.app)
        yield line._replace(key="").note(Topic.CONTAINERS_UNLOGGED, "no line gives their size")


@reads(rf"Recovering container \[{CONTAINER},.*? Capability: {SIZE}")
def _recovering(manager: ManagerMemory, line: MatchedLine) -> None:
    manager.recovering = line


@reads(rf"USER=.*OPERATION=AM Allocated Container\s.*CONTAINERID={CONTAINER}\s+RESOURCE={SIZE}(?P<rest>.*)")
def _audited(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    manager.counts_more |= "NODELABEL=" in line.found["rest"]
    if queue := _AUDITED_QUEUE.search(line.found["rest"]):
        yield SawAppMoved(*line.at, line.app, queue[1])  # if it was, or if its arrival was not captured
    yield from _grant(manager, line, manager.habits.logs_placements)


def _grant(manager: ManagerMemory, line: MatchedLine, node_will_say: bool) -> Iterator[SourceEvent]:
    _hold(manager, line)
    yield SawContainerGranted(*line.at, line.key, line.app, size=line.size, node_will_say=node_will_say)


def _hold(manager: ManagerMemory, line: MatchedLine) -> None:
    manager.holdings.setdefault(line.app, set()).add(line.key)
    manager.unsized_containers.discard(line.key)


@reads(rf"USER=.*OPERATION=AM Released Container\s.*CONTAINERID={CONTAINER}")
def _release_audited(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    """It follows the container's last transition, unless the audit lines are a file of their own."""
    if line.key not in manager.granted and line.key in manager.holdings.get(line.app, ()):
        yield from _end(manager, line, STOPPED, awaits_node=manager.habits.waits_for_nodes)


@reads(rf"Sending NMToken for nodeId : (?P<node>\S+) for container : {CONTAINER}")
def _located(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    """Said of an attempt's first container on each node."""
    yield SawContainerLocated(*line.at, line.key, line.app, line.node)


def _totals(manager: ManagerMemory, line: MatchedLine) -> NodeTotals:
    count, used, available = line.found.group("count", "used", "available")
    return NodeTotals(int(count), sizes(used), sizes(available), manager.habits.is_whole)


@reads(f"Assigned container {_NODE_TOTALS}")
def _assigned(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    granted, totals = line.key in manager.granted, _totals(manager, line)
    if line.node in manager.reservations and manager.reservations[line.node].key == line.key:
        yield from end_reservation(manager, line)
    manager.habits.logs_placements = line.at_info
    _hold(manager, line)
    yield SawContainerPlaced(
        *line.at, line.key, line.app, line.node, size=line.size, totals=totals, granted=granted
    )


@reads(f"Increased container {_NODE_TOTALS}")
@reads(f"Decreased container {_NODE_TOTALS}")
def _resized(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    sign = 1 if line.found[0].startswith("Increased") else -1
    change = {name: sign * amount for name, amount in (line.size or {}).items()}
    manager.counts_more = True  # its queue follows at another moment
    yield SawContainerResized(
        *line.at, line.key, line.app, line.node, size=change, totals=_totals(manager, line)
    )


@reads(f"Released container {_NODE_TOTALS}")
def _released(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    totals = _totals(manager, line)
    yield from manager.habits.report(line.at, line.at_info)
    yield SawContainerFreed(*line.at, line.key, line.app, line.node, size=line.size, totals=totals)
    yield from _let_go(manager, line)


@reads(rf"Container {CONTAINER} completed with event FINISHED, but corresponding RMContainer doesn't exist")
def _reported_gone(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    yield SawContainerGone(*line.at, line.key, line.app)


@reads(rf"Preempting container {CONTAINER} from queue")
def _preempting(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    """The FairScheduler's warning. The container may yet end by itself."""
    yield SawReleasing(*line.at, line.key, line.app, termination=PREEMPTED)


@reads(rf"Non-AM container preempted, .* containerId={CONTAINER}")
@reads(rf"AM container preempted, .* containerId={CONTAINER}")
def _preempted(manager: ManagerMemory, line: MatchedLine) -> None:
    manager.preempted.add(line.key)


@reads(rf"Invalid event (?:FINISHED|RELEASED|KILL) on container {CONTAINER}")
def _dropped(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    """Its state does not change, but the scheduler frees it all the same."""
    return _end(manager, line, STOPPED, awaits_node=False)


def _end(manager: ManagerMemory, line: MatchedLine, why: str, awaits_node: bool) -> Iterator[SourceEvent]:
    why = PREEMPTED if line.key in manager.preempted else why
    yield SawContainerEnded(*line.at, line.key, line.app, termination=why, awaits_node=awaits_node)
    yield from _let_go(manager, line)


def _let_go(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    for keys in (manager.granted, manager.unsized_containers, manager.preempted):
        keys.discard(line.key)
    held = manager.holdings.get(line.app, set())
    held.discard(line.key)
    if not held:
        manager.holdings.pop(line.app, None)
        if outcome := manager.outcomes.pop(line.app, ""):
            yield SawAppState(*line.at, line.app, outcome)
