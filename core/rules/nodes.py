"""Whether one node can take an ask."""

from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.limits import recorded, room


def is_open(node: Node) -> bool:
    """Whether any ask may be tried on it. A reserved node is kept for the ask that reserved it."""
    return node.schedulable and not node.reservations


def has_room(pod: Pod, node: Node) -> bool:
    return node.partition.units.has_room(pod.size, room(node, recorded))


def is_large_enough(pod: Pod, node: Node) -> bool:
    return node.partition.units.has_room(pod.size, node.size)
