"""Source events of queues and nodes, and of what explains without changing anything."""

from functools import partial

from msgspec.structs import replace

from hindcast.core.importers.source_events import (
    NODE_REMOVED,
    SawCommitFailed,
    SawNodeAdded,
    SawNodeRemoved,
    SawNodeRemoving,
    SawNodeResized,
    SawNodeSchedulable,
    SawNote,
    SawQueueAdded,
    SawQueueLimit,
    SawQueueRemoved,
)
from hindcast.core.importers.timeline.endings import begin_node_removal, release, remove_node
from hindcast.core.importers.timeline.memory import LogPosition
from hindcast.core.importers.timeline.objects import ensure_node, ensure_queue, note_partitions
from hindcast.core.importers.timeline.state import PATIENCE_NS, SETTLE_NS, ImportState, handles
from hindcast.core.model.events.decisions import (
    CommitFailed,
    NodeAdded,
    NodeChanged,
    QueueRemoved,
    QueueSet,
)
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.state import FINISHED


@handles(SawQueueAdded)
def queue_added(importer: ImportState, seen: SawQueueAdded) -> None:
    ensure_queue(importer, seen, seen.queue, dynamic=seen.dynamic)


@handles(SawQueueLimit)
def queue_limited(importer: ImportState, seen: SawQueueLimit) -> None:
    if seen.queue == "root":
        return  # its maximum is its nodes
    spec = importer.partition.queues[ensure_queue(importer, seen, seen.queue)].spec
    limited = replace(spec, **{seen.setting: seen.size or None})
    if limited != spec:
        importer.write(seen, QueueSet(seen.queue, limited))


@handles(SawQueueRemoved)
def queue_removed(importer: ImportState, seen: SawQueueRemoved) -> None:
    partition, below = importer.partition, f"{seen.queue}."
    in_use = any(
        f"{app.queue}.".startswith(below) for app in partition.apps.values() if app.state not in FINISHED
    )
    if seen.queue in partition.queues and not in_use:
        importer.write(seen, QueueRemoved(seen.queue))


@handles(SawNodeAdded)
def node_added(importer: ImportState, seen: SawNodeAdded) -> None:
    _finish_removal(importer, seen.node)
    note_partitions(importer, seen, [seen.partition])
    importer.departed.nodes.pop(seen.node, None)
    if seen.node in importer.partition.nodes:
        node_resized(importer, SawNodeResized(*seen.place, seen.node, seen.size))
    else:
        importer.write(seen, NodeAdded(seen.node, seen.size))
        importer.trust.whole_nodes[seen.node] = LogPosition(importer.state.idx, seen.at_ns)


@handles(SawNodeResized)
def node_resized(importer: ImportState, seen: SawNodeResized) -> None:
    node = ensure_node(importer, seen, seen.node)
    if node and seen.size and seen.size != node.capacity:
        importer.write(seen, NodeChanged(seen.node, seen.size))


@handles(SawNodeSchedulable)
def node_schedulable(importer: ImportState, seen: SawNodeSchedulable) -> None:
    node = importer.partition.nodes.get(seen.node)
    if node and node.schedulable != seen.schedulable:
        importer.write(seen, NodeChanged(seen.node, schedulable=seen.schedulable))


@handles(SawNodeRemoving)
def node_removing(importer: ImportState, seen: SawNodeRemoving) -> None:
    begin_node_removal(importer, seen, seen.node)


@handles(SawNodeRemoved)
def node_removed(importer: ImportState, seen: SawNodeRemoved) -> None:
    if not importer.partition.placed.get(seen.node):
        return remove_node(importer, seen, seen.node)
    # YuniKorn 1.4 says so first, and releases the node's allocations afterwards.
    begin_node_removal(importer, seen, seen.node)
    importer.removals.nodes[seen.node] = seen
    importer.deadlines.add(seen.at_ns + PATIENCE_NS, partial(_finish_removal, importer, seen.node))


def _finish_removal(importer: ImportState, name: str) -> None:
    if seen := importer.removals.nodes.pop(name, None):
        for pod in list(importer.partition.placed.get(name, {}).values()):
            release(importer, seen, pod, NODE_REMOVED)
        remove_node(importer, seen, name)


class _LastCommitFailure:
    at_ns = 0


@handles(SawCommitFailed)
def commit_failed(importer: ImportState, seen: SawCommitFailed) -> None:
    last = importer.part(_LastCommitFailure)
    # Every cycle repeats the failure until its cause has passed.
    if seen.at_ns - last.at_ns > SETTLE_NS:
        importer.write(seen, CommitFailed(seen.error, seen.queue or None, resources=seen.size))
    last.at_ns = seen.at_ns


@handles(SawNote)
def note(importer: ImportState, seen: SawNote) -> None:
    app = seen.app or (pod.app.id if (pod := importer.partition.pods.get(seen.key)) else None)
    importer.write(seen, Noted(seen.topic.value, seen.says, app, seen.node or None, seen.key or None))
