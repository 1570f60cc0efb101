"""Folding nodes, and what they carry for no application."""

from operator import attrgetter

from hindcast.core.fold.holdings import end_charge, end_reservation, post_charge
from hindcast.core.fold.kubernetes import label_node, with_description
from hindcast.core.fold.ledger import Ledger, folds
from hindcast.core.model.events.base import Event
from hindcast.core.model.events.decisions import (
    NodeAdded,
    NodeChanged,
    NodeCharged,
    NodeRefunded,
    NodeRemoved,
    NodeRemoving,
)
from hindcast.core.model.state import Charge, Node


def _find(ledger: Ledger, event: Event, node_id: str) -> Node | None:
    node = ledger.partition(event).nodes.get(node_id)
    if node is None:
        ledger.misfit(event, f"node {node_id} does not exist")
    return node


def _touch(ledger: Ledger, node: Node) -> None:
    """Whether an allocation's node exists is part of the allocation's story."""
    ledger.touched.nodes.append(node)
    ledger.touched.pods += sorted(node.partition.placed.get(node.id, {}).values(), key=attrgetter("idx"))


def end_node(ledger: Ledger, node: Node) -> None:
    partition = node.partition
    for pod in list(node.reservations.values()):
        end_reservation(ledger, pod)
    for charge in [charge for charge in partition.charges.values() if charge.spec.node == node.id]:
        end_charge(ledger, charge)
    ledger.close_book(partition, node.allocated)
    ledger.close_book(partition, node.occupied)
    if node.removing_idx is None:
        partition.capacity -= node.size
    del partition.nodes[node.id]
    node.gone = True
    _touch(ledger, node)


@folds(NodeAdded)
def node_added(ledger: Ledger, event: NodeAdded) -> None:
    partition = ledger.partition(event)
    if event.node in partition.nodes:
        return ledger.misfit(event, f"node {event.node} already exists")
    node = Node(partition, event.node, event.capacity, event.attributes, event.schedulable, event.taints)
    label_node(ledger.state, node)
    partition.nodes[node.id] = node
    partition.capacity += node.size
    if ledger.state.cluster_only:  # to Kubernetes, a pod is on its node whether or not that exists
        for pod in partition.placed.get(node.id, {}).values():
            ledger.post_entry(node.allocated, pod.key, pod.app.id, pod.size)
    _touch(ledger, node)


@folds(NodeChanged)
def node_changed(ledger: Ledger, event: NodeChanged) -> None:
    node = _find(ledger, event, event.node)
    if node is None:
        return
    if event.capacity is not None:
        size = ledger.state.units.pack(event.capacity)
        if node.removing_idx is None:
            node.partition.capacity += size - node.size
        node.capacity, node.size = event.capacity, size
    if event.schedulable is not None:
        node.schedulable = event.schedulable
    if event.attributes is not None:
        node.attributes = event.attributes
        label_node(ledger.state, node)
    if event.taints is not None:
        node.taints = event.taints
    node.unscored = 0
    ledger.touched.nodes.append(node)


@folds(NodeRemoving)
def node_removing(ledger: Ledger, event: NodeRemoving) -> None:
    node = _find(ledger, event, event.node)
    if node is not None and node.removing_idx is None:
        node.removing_idx = ledger.state.idx
        node.partition.capacity -= node.size
        ledger.touched.nodes.append(node)


@folds(NodeRemoved)
def node_removed(ledger: Ledger, event: NodeRemoved) -> None:
    if node := _find(ledger, event, event.node):
        end_node(ledger, node)


@folds(NodeCharged)
def node_charged(ledger: Ledger, event: NodeCharged) -> None:
    if node := _find(ledger, event, event.node):
        partition = node.partition
        if earlier := partition.charges.get(event.key):
            end_charge(ledger, earlier)
        spec, size = with_description(ledger.state, event), partition.units.pack(event.resources)
        charge = partition.charges[event.key] = Charge(partition, spec, size)
        ledger.touched.constrained |= spec.constraints is not None
        post_charge(ledger, charge, 1)


@folds(NodeRefunded)
def node_refunded(ledger: Ledger, event: NodeRefunded) -> None:
    charge = ledger.partition(event).charges.get(event.key)
    if charge is None:
        return ledger.misfit(event, f"node {event.node} carries no charge for {event.key}")
    end_charge(ledger, charge)
