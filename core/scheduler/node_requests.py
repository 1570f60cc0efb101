"""Adding, changing and removing nodes, and labelling namespaces."""

from hindcast.core.model.events.decisions import NamespaceSet, NodeAdded, NodeChanged, NodeRemoved
from hindcast.core.model.events.requests import (
    AddNode,
    DrainNode,
    RemoveNode,
    SetNamespace,
    UndrainNode,
    UpdateNode,
)
from hindcast.core.model.state import Node, Partition
from hindcast.core.scheduler import app_states, holding
from hindcast.core.scheduler.context import DecisionContext


def add_node(context: DecisionContext, partition: Partition, request: AddNode) -> None:
    if request.node in partition.nodes:
        return context.reject(request, f"node {request.node} already exists")
    added = NodeAdded(
        request.node,
        request.capacity,
        request.attributes,
        not request.drained,
        request.taints,
        partition=partition.name,
    )
    context.decide(added)


def change_node(
    context: DecisionContext, partition: Partition, request: UpdateNode | DrainNode | UndrainNode
) -> None:
    """Only a real change is recorded, because recording one refreshes the node's score."""
    node = partition.nodes.get(request.node)
    if node is None:
        context.ignore(request, f"node {request.node} does not exist")
    elif isinstance(request, UpdateNode):
        _update_node(context, node, request)
    elif (schedulable := isinstance(request, UndrainNode)) == node.schedulable:
        context.ignore(request, f"node {node.id} is {'not' if schedulable else 'already'} drained")
    else:
        context.decide(NodeChanged(node.id, schedulable=schedulable, partition=partition.name))


def _update_node(context: DecisionContext, node: Node, request: UpdateNode) -> None:
    partition, capacity = node.partition, request.capacity
    change = NodeChanged(
        node.id,
        capacity=None if capacity is None or partition.units.pack(capacity) == node.size else capacity,
        attributes=None if request.attributes == node.attributes else request.attributes,
        taints=None if request.taints == node.taints else request.taints,
        partition=partition.name,
    )
    if change == NodeChanged(node.id, partition=partition.name):
        return context.ignore(request, "the node is unchanged")
    context.decide(change)


def set_namespace(context: DecisionContext, partition: Partition, request: SetNamespace) -> None:
    if partition.namespaces.get(request.namespace, {}) == request.labels:
        return context.ignore(request, f"the labels of namespace {request.namespace} are unchanged")
    context.decide(NamespaceSet(request.namespace, request.labels, partition=partition.name))


def remove_node(context: DecisionContext, partition: Partition, request: RemoveNode) -> None:
    """Usage is freed before root's maximum falls, and in the same step."""
    node = partition.nodes.get(request.node)
    if node is None:
        return context.ignore(request, f"node {request.node} does not exist")
    for key in sorted(node.allocated.entries):
        if (arriving := partition.pods.get(key)) and arriving.phase == "replacing":
            holding.cancel_swap(context, arriving)
            app_states.advance(context, arriving.app, app_states.Trigger.ASKED)
    for _, pod in sorted(partition.placed.get(node.id, {}).items()):
        replacement = holding.partner_of(pod)
        if replacement is not None and replacement.node != node.id:
            holding.finish_swap(context, pod, replacement)
        else:
            holding.end(context, pod, "STOPPED_BY_RM")
    context.decide(NodeRemoved(node.id, partition=partition.name))
