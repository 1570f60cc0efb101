"""A state as the events that would build it from nothing, as if a recording had begun there.

Whatever derives requests from a log needs each pod's arrival, and a pruned log has lost the early ones.
Only the facts are restated. The books follow from them, so a leak is left behind, as at a restart.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from hindcast.core.model.events import Event, Record
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.observations import Covered
from hindcast.core.model.state import FINISHED, Partition, State


def restated(state: State) -> list[Record]:
    """One step each, at the state's time, numbered so that they end at its index. Some may be below 1."""
    events = list(_events(state)) if state.idx else []
    first = state.idx - len(events) + 1
    return [Record(idx, idx, state.now_ns, event) for idx, event in enumerate(events, first)]


def _events(state: State) -> Iterator[Event]:
    if state.imported:
        yield Covered(tuple(sorted(state.covered)), settle_ns=state.settle_ns)
    if state.config is not None:
        yield d.Configured(state.config, state.settings)
    yield from state.cluster.nodes.values()
    yield from (real.seen for real in state.cluster.pods.values())
    for name, partition in state.partitions.items():
        yield from (replace(event, partition=name) for event in _of_partition(partition))


def _of_partition(partition: Partition) -> Iterator[Event]:
    yield d.PartitionSet(partition.spec)
    yield from (d.NamespaceSet(name, labels) for name, labels in partition.namespaces.items())
    yield from (d.QueueSet(path, queue.spec, queue.state) for path, queue in partition.queues.items())
    for node in partition.nodes.values():
        yield d.NodeAdded(node.id, node.capacity, node.attributes, node.schedulable, node.taints)
    yield from (charge.spec for charge in partition.charges.values() if charge.spec.foreign)
    for app in partition.apps.values():
        if app.pods or app.state not in FINISHED:
            yield replace(app.spec, queue=app.queue, user=app.user)
    for pod in partition.pods.values():
        placed = pod.phase == "allocated"
        yield replace(pod.spec, resources=partition.units.unpack(pod.size), recovered=placed)
        if placed:
            yield d.Allocated(pod.key, pod.app.id, pod.node, "recovered")
