"""The nodes that are open to any ask (schedulable and unreserved) in node order, and their latest changes."""

from bisect import bisect_left, insort

from hindcast.core.model.resources import Amount, Units
from hindcast.core.model.state import Node
from hindcast.core.scheduler.ordering import Weights, node_score, node_weights

NodeEntry = tuple[float, str, Amount, Node]  # score and ID, which order it; then its room


class NodeOrder:
    def __init__(self, units: Units) -> None:
        self.units = units
        self.order: list[NodeEntry] = []
        self.entries: dict[Node, NodeEntry] = {}
        self.change_count = 0
        self.relabellings = 0  # how often a node has gone, or changed its labels or taints
        self._weights: dict[Node, tuple[Amount, Weights]] = {}
        self._changes: list[NodeEntry] = []  # the entries made most recently

    def update(self, node: Node) -> bool:
        """Move a node to where it belongs. True if it may now take an ask that it could not before."""
        order, old = self.order, self.entries.pop(node, None)
        if old is not None:
            del order[0 if order[0] is old else bisect_left(order, old)]
        if node.gone or not node.schedulable or node.reservations:
            self._weights.pop(node, None)
            return False
        weights = self._weights.get(node)
        resized = weights is None or weights[0] != node.size
        if weights is None or resized:
            weights = self._weights[node] = (node.size, node_weights(node))
        free = node.size - node.allocated.recorded - node.occupied.recorded
        entry = self.entries[node] = (node_score(node, free, weights[1]), node.id, free, node)
        insort(order, entry)
        self._changes.append(entry)
        self.change_count += 1
        if len(self._changes) > 4 * len(order) + 1000:  # a search that far behind is better begun again
            self._changes = []
        return old is None or resized or not self.units.fits(free, old[2], self.units.signs)

    def changes_since(self, count: int) -> list[NodeEntry] | None:
        """None if that was too long ago."""
        start = len(self._changes) - (self.change_count - count)
        return self._changes[start:] if start >= 0 and count >= 0 else None
