"""Whether one node can take an ask, as far as that depends on the two alone.

`neighbours.py` has the constraints that depend on other pods as well.
"""

from collections.abc import Hashable
from typing import Literal

from hindcast.core.model.constraints import NODE_NAME, Constraints, NodeAffinity, Taint
from hindcast.core.model.events.decisions import AskAdded
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.labels import satisfies
from hindcast.core.rules.limits import recorded, room

# The constraint that keeps an ask off a node.
Refusal = Literal[
    "node selector",
    "node affinity",
    "taint",
    "volume affinity",
    "failed bind",
    "host port",
    "pod affinity",
    "pod anti-affinity",
    "another pod's anti-affinity",
    "topology spread",
]
Shape = tuple[Amount, Hashable]


def is_open(node: Node) -> bool:
    """Whether any ask may be tried on it. A reserved node is kept for the ask that reserved it."""
    return node.schedulable and not node.reservations


def has_room(pod: Pod, node: Node) -> bool:
    return node.partition.units.has_room(pod.size, room(node, recorded))


def is_large_enough(pod: Pod, node: Node) -> bool:
    return node.partition.units.has_room(pod.size, node.size)


def node_refusal(ask: AskAdded, node: Node) -> Refusal | None:
    """What the node's name, labels and taints have against the ask."""
    if refusal := label_refusal(ask, node):
        return refusal
    constraints = ask.constraints
    if node.taints and untolerated(constraints, node):
        return "taint"
    if constraints is None:
        return None
    if not _allows(constraints.volume_affinity, node):
        return "volume affinity"
    return "failed bind" if node.id in constraints.avoided_nodes else None


def label_refusal(ask: AskAdded, node: Node) -> Refusal | None:
    for name, wanted in ask.node_selector.items() if ask.node_selector else ():
        if node.attributes.get(name) not in ((wanted,) if isinstance(wanted, str) else wanted):
            return "node selector"
    if ask.constraints is not None and not _allows(ask.constraints.node_affinity, node):
        return "node affinity"
    return None


def untolerated(constraints: Constraints | None, node: Node) -> Taint | None:
    for taint in node.taints:
        if not any(
            toleration.key in (None, taint.key)
            and toleration.value in (None, taint.value)
            and toleration.effect in (None, taint.effect)
            for toleration in (constraints.tolerations if constraints else ())
        ):
            return taint
    return None


def _allows(affinity: NodeAffinity | None, node: Node) -> bool:
    return affinity is None or any(
        all(
            satisfies(each, node.id if each.key == NODE_NAME else node.attributes.get(each.key))
            for each in term
        )
        for term in affinity
    )


def shape_of(pod: Pod) -> Shape:
    """Asks of one shape fit the same nodes, unless other pods tell them apart by their labels."""
    selector, constraints = pod.spec.node_selector, pod.spec.constraints
    return pod.size, (frozenset(selector.items()), constraints) if selector else constraints
