"""Folding what Kubernetes holds.

Another scheduler's output says nothing of labels, taints and constraints. So in an imported history
its pods and nodes take those from Kubernetes' objects of the same name, whichever is met first. Our
own scheduler is told them in requests, which is what lets its log be run again.
"""

from hindcast.core.fold.ledger import Ledger, folds
from hindcast.core.model.cluster import ClusterPod, Held, described, updated
from hindcast.core.model.events.cluster import NodeDeleted, NodeSeen, PodDeleted, PodSeen
from hindcast.core.model.state import Node, State


def with_description(state: State, held: Held) -> Held:
    real = state.cluster.pods.get(held.key) if state.imported else None
    return described(held, real.seen) if real else held


def label_node(state: State, node: Node) -> None:
    if state.imported and (seen := state.cluster.nodes.get(node.id)):
        node.attributes = node.attributes if seen.labels is None else seen.labels
        node.taints = seen.taints or ()


@folds(PodSeen)
def pod_seen(ledger: Ledger, event: PodSeen) -> None:
    state, touched = ledger.state, ledger.touched
    real = state.cluster.pods.get(event.key)
    if real is None:
        real = state.cluster.pods[event.key] = ClusterPod(event, state.idx, state.now_ns)
    else:
        real.seen = updated(real.seen, event)
    real.created_ns = event.created_ns or real.created_ns
    if event.node and real.bound_ns is None:
        real.bound_ns = state.now_ns
    if real.has_ended and real.ended_ns is None:
        real.ended_ns = state.now_ns
    touched.cluster_pods.append(real)
    if state.imported and (partition := state.partitions.get(event.partition)):
        if (pod := partition.pods.get(event.key)) and (spec := described(pod.spec, event)) != pod.spec:
            pod.spec = spec
            touched.pods.append(pod)
        if charge := partition.charges.get(event.key):
            charge.spec = described(charge.spec, event)
            touched.charges.append(charge)


@folds(PodDeleted)
def pod_deleted(ledger: Ledger, event: PodDeleted) -> None:
    if real := ledger.state.cluster.pods.pop(event.key, None):
        real.gone, real.ended_ns = True, real.ended_ns or ledger.state.now_ns
        ledger.touched.cluster_pods.append(real)


@folds(NodeSeen)
def node_seen(ledger: Ledger, event: NodeSeen) -> None:
    state = ledger.state
    known = state.cluster.nodes.get(event.node)
    state.cluster.nodes[event.node] = updated(known, event) if known else event
    if (partition := state.partitions.get(event.partition)) and (node := partition.nodes.get(event.node)):
        label_node(state, node)
        ledger.touched.nodes.append(node)


@folds(NodeDeleted)
def node_deleted(ledger: Ledger, event: NodeDeleted) -> None:
    ledger.state.cluster.nodes.pop(event.node, None)
