"""Sightings of queues and nodes, and of what explains without changing anything."""

from functools import partial

from msgspec.structs import replace

from hindcast.core.importers.source_events import NODE_REMOVED, Saw, Sighting
from hindcast.core.importers.timeline.endings import begin_node_removal, release, remove_node
from hindcast.core.importers.timeline.objects import ensure_node, ensure_queue, note_partitions
from hindcast.core.importers.timeline.scribe import PATIENCE_NS, SETTLE_NS, Scribe, handles
from hindcast.core.model.events.decisions import (
    CommitFailed,
    NodeAdded,
    NodeChanged,
    QueueRemoved,
    QueueSet,
    Rejected,
)
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.state import FINISHED


@handles(Saw.QUEUE_ADDED)
def queue_added(scribe: Scribe, s: Sighting) -> None:
    ensure_queue(scribe, s, s.queue, dynamic=bool(s.flag))


@handles(Saw.QUEUE_LIMITED)
def queue_limited(scribe: Scribe, s: Sighting) -> None:
    if s.queue == "root":
        return  # its maximum is its nodes
    spec = scribe.partition.queues[ensure_queue(scribe, s, s.queue)].spec
    limited = replace(spec, **{"max_resources" if s.reason == "max" else "guaranteed": s.size or None})
    if limited != spec:
        scribe.write(s, QueueSet(s.queue, limited))


@handles(Saw.QUEUE_REMOVED)
def queue_removed(scribe: Scribe, s: Sighting) -> None:
    partition, below = scribe.partition, f"{s.queue}."
    in_use = any(
        f"{app.queue}.".startswith(below) for app in partition.apps.values() if app.state not in FINISHED
    )
    if s.queue in partition.queues and not in_use:
        scribe.write(s, QueueRemoved(s.queue))


@handles(Saw.NODE_ADDED)
def node_added(scribe: Scribe, s: Sighting) -> None:
    _finish_removal(scribe, s.node)
    note_partitions(scribe, s, [s.detail])
    scribe.gone_nodes.pop(s.node, None)
    if s.node in scribe.partition.nodes:
        node_resized(scribe, s)
    else:
        scribe.write(s, NodeAdded(s.node, s.size))
        scribe.whole_nodes.add(s.node)


@handles(Saw.NODE_RESIZED)
def node_resized(scribe: Scribe, s: Sighting) -> None:
    node = ensure_node(scribe, s, s.node)
    if node and s.size and s.size != node.capacity:
        scribe.write(s, NodeChanged(s.node, s.size))


@handles(Saw.NODE_SCHEDULABLE)
def node_schedulable(scribe: Scribe, s: Sighting) -> None:
    node = scribe.partition.nodes.get(s.node)
    if node and node.schedulable != s.flag:
        scribe.write(s, NodeChanged(s.node, schedulable=s.flag))


@handles(Saw.NODE_REMOVING)
def node_removing(scribe: Scribe, s: Sighting) -> None:
    begin_node_removal(scribe, s, s.node)


@handles(Saw.NODE_REMOVED)
def node_removed(scribe: Scribe, s: Sighting) -> None:
    if not scribe.partition.placed.get(s.node):
        return remove_node(scribe, s, s.node)
    # YuniKorn 1.4 says so first, and releases the node's allocations afterwards.
    begin_node_removal(scribe, s, s.node)
    scribe.leaving_nodes[s.node] = s
    scribe.later(s.at_ns + PATIENCE_NS, partial(_finish_removal, scribe, s.node))


def _finish_removal(scribe: Scribe, name: str) -> None:
    if s := scribe.leaving_nodes.pop(name, None):
        for pod in list(scribe.partition.placed.get(name, {}).values()):
            release(scribe, s, pod, NODE_REMOVED)
        remove_node(scribe, s, name)


@handles(Saw.COMMIT_FAILED)
def commit_failed(scribe: Scribe, s: Sighting) -> None:
    # Every cycle repeats the failure until its cause has passed.
    if s.at_ns - scribe.commit_failed_ns > SETTLE_NS:
        scribe.write(s, CommitFailed(s.reason, s.queue or None, resources=s.size))
    scribe.commit_failed_ns = s.at_ns


@handles(Saw.APP_REJECTED)
def app_rejected(scribe: Scribe, s: Sighting) -> None:
    scribe.write(s, Rejected(s.reason, s.app))


@handles(Saw.NOTE)
def note(scribe: Scribe, s: Sighting) -> None:
    app = s.app or (pod.app.id if (pod := scribe.partition.pods.get(s.key)) else None)
    scribe.write(s, Noted(s.detail, s.reason, app, s.node or None, s.key or None))
