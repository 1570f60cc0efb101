"""Lines about nodes: their arrival, size and reservations, and why they were lost."""

from collections.abc import Iterator

from hindcast.core.importers.source_events import (
    STOPPED,
    SawAsk,
    SawAskRemoved,
    SawNodeAdded,
    SawNodeRemoved,
    SawNodeResized,
    SawNodeSchedulable,
    SawReserved,
    SawUnreserved,
    SourceEvent,
)
from hindcast.core.importers.yarn.messages import (
    APP,
    CONTAINER,
    SIZE,
    ManagerMemory,
    MatchedLine,
    reads,
    sizes,
)
from hindcast.core.importers.yarn.source_events import SawReserving
from hindcast.core.model.events.notes import Topic

_HOST = r"host: (?P<node>\S+) #"
_LOSSES = {
    "LOST": "it was LOST: its NodeManager stopped sending heartbeats",
    "SHUTDOWN": "its NodeManager was SHUTDOWN, and said so",
    "DECOMMISSIONED": "it was DECOMMISSIONED",
    "REBOOTED": "it was REBOOTED: its NodeManager had fallen behind, and was told to register again",
}


@reads(rf"NodeManager from node .* capability: {SIZE}, assigned nodeId (?P<node>[^\s,]+)")
def _registered(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    manager.capacities[line.node] = line.size or {}
    if line.node in manager.unsized_nodes:
        manager.unsized_nodes.remove(line.node)
        yield SawNodeResized(*line.at, line.node, line.size)


@reads(r"Added node (?P<node>\S+) cluster")
def _added(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    if line.node not in manager.capacities:
        manager.unsized_nodes.add(line.node)
    yield SawNodeAdded(*line.at, line.node, manager.capacities.get(line.node))


@reads(r"Removed node (?P<node>\S+) cluster")
def _removed(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    yield from end_reservation(manager, line)
    yield SawNodeRemoved(*line.at, line.node)


@reads(rf"Update resource on node: (?P<host>\S+) from: <[^>]*>, to: {SIZE}")
def _resized(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    """It gives the port only if the cluster is set up for several nodes on a host."""
    host, known = line.found["host"], (*manager.capacities, *manager.unsized_nodes)
    nodes = [node for node in known if host in (node, node.rpartition(":")[0])]
    if nodes:  # of several, the latest is the host's present NodeManager
        manager.capacities[nodes[-1]] = line.size or {}
        yield SawNodeResized(*line.at, nodes[-1], line.size)


@reads(r"Put Node (?P<node>\S+) in DECOMMISSIONING")
@reads(r"Node (?P<node>\S+) in DECOMMISSIONING is recommissioned")
def _decommissioning(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    yield SawNodeSchedulable(*line.at, line.node, line.found[0].endswith("recommissioned"))


@reads(r"Node (?P<node>\S+) reported UNHEALTHY with details: (?P<details>.*)")
def _unhealthy(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    yield line.note(Topic.NODE_LOST, f"it reported UNHEALTHY: {line.found['details'].strip()}")


@reads(rf"(?P<node>[^ ]++) Node Transitioned from (?!NEW)\w+ to (?P<state>{'|'.join(_LOSSES)})\b")
def _lost(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    yield line.note(Topic.NODE_LOST, _LOSSES[line.found["state"]])


@reads(r"Disallowed NodeManager .*")
@reads(r"NodeManager from +\S+ doesn't satisfy minimum allocations.*")
def _refused(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    yield line.note(Topic.NODE_REFUSED, line.found[0])


@reads(rf"Reserved container[= ]{CONTAINER},? on node[= ]{_HOST}(?:.* with resource={SIZE})?")
@reads(rf"Application .* reserved container {CONTAINER} on node {_HOST}")
def _reserved(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    held = manager.reservations.get(line.node)
    if held is None or held.key != line.key:
        yield from end_reservation(manager, line)
        manager.reservations[line.node] = line
        # Requests are not logged, so the reserved container stands in for the one it is for.
        yield SawAsk(*line.at, line.key, line.app, size=line.size)
        yield SawReserved(*line.at, line.key, line.app, line.node)


@reads(rf"Application {APP} unreserved +on node {_HOST}(?:.* currentReservation <(?P<left>[^>]*)>)?")
def _unreserved(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    yield from end_reservation(manager, line)
    if line.found["left"] and not sizes(line.found["left"]):
        yield SawReserving(*line.at, line.app, holds_some=False)


def end_reservation(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    if held := manager.reservations.pop(line.node, None):
        yield SawUnreserved(*line.at, held.key, held.app, line.node)
        yield SawAskRemoved(*line.at, held.key, held.app, termination=STOPPED)
