"""The nodes that are open to any ask (schedulable and unreserved), in node order.

A search remembers what it found, and later looks only at the nodes that have changed since. So an
ask that fits nowhere, or only far down the order, costs one scan and not one in every cycle.
"""

import heapq
import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import attrgetter
from typing import Any

from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Node, Partition, Pod
from hindcast.core.rules.limits import Shape, selects, shape_of
from hindcast.core.scheduler.node_search import NodeSearch, PreemptionBounds
from hindcast.core.scheduler.ordering import Weights, node_score, node_weights, reservation_score

NodeEntry = tuple[float, str, Amount, Node]  # score and ID, which order it; then its room


class SortedNodes(NodeSearch):
    def __init__(self, partition: Partition) -> None:
        super().__init__(partition)
        self.units = partition.units
        self.largest_pods: dict[str | None, Amount] = {}  # by leaf: none of its pods is larger in any type
        self.order: list[NodeEntry] = []
        self.entries: dict[Node, NodeEntry] = {}
        self._weights: dict[Node, tuple[Amount, Weights]] = {}
        self._changes: list[NodeEntry] = []  # the entries made most recently
        self.change_count = 0
        self._survey: tuple[int, deque[Node], Amount] = (-1, deque(), 0)
        self._fits: dict[Shape, FirstFit] = {}
        self._offers: dict[Amount, BestOffer] = {}
        for node in partition.nodes.values():
            self.update(node)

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
            self._changes, self._fits, self._offers = [], {}, {}
        return old is None or resized or not self.units.fits(free, old[2], self.units.signs)

    def changes_since(self, count: int) -> list[NodeEntry] | None:
        """None if that was too long ago."""
        start = len(self._changes) - (self.change_count - count)
        return self._changes[start:] if start >= 0 and count >= 0 else None

    def in_order(self) -> Sequence[Node]:
        return [entry[3] for entry in self.order]

    def by_id(self) -> Iterator[Node]:
        by_id = self._surveyed()[0]
        while by_id and by_id[0] not in self.entries:
            by_id.popleft()
        return filter(self.entries.__contains__, by_id)

    def preemption_bounds(self, leaves: Iterable[str | None]) -> PreemptionBounds:
        sizes = (self.largest_pods.get(leaf, 0) for leaf in leaves)
        return PreemptionBounds(self._surveyed()[1], reduce(self.units.larger, sizes, 0))

    def _surveyed(self) -> tuple[deque[Node], Amount]:
        """The nodes by ID, and the most room on any. Both stay usable while nodes only leave."""
        if self._survey[0] != self.change_count:
            rooms = (entry[2] for entry in self.order)
            by_id = deque(sorted(self.entries, key=attrgetter("id")))
            self._survey = (self.change_count, by_id, reduce(self.units.larger, rooms, 0))
        return self._survey[1:]

    def note_size(self, pod: Pod) -> None:
        largest, units = self.largest_pods.get(pod.app.queue, 0), self.units
        if not units.fits(pod.size, largest, units.signs):
            self.largest_pods[pod.app.queue] = units.larger(largest, pod.size)

    def fit_search(self, pod: Pod) -> "FirstFit":
        search = self._fits.get(shape := shape_of(pod))
        if search is None:
            search = self._fits[shape] = FirstFit(self, pod)
        return search

    def offer_search(self, size: Amount) -> "BestOffer":
        search = self._offers.get(size)
        if search is None:
            search = self._offers[size] = BestOffer(self, size)
        return search

    def first_fit(self, pod: Pod) -> Node | None:
        order, units = self.order, self.units
        if order and not pod.spec.node_selector and units.has_room(pod.size, order[0][2]):
            return order[0][3]
        return self.fit_search(pod).find()

    def best_to_reserve(self, pod: Pod) -> Node | None:
        return self.offer_search(pod.size).find()


class FirstFit:
    """The first node in order that has room for asks of one shape, and that they accept."""

    def __init__(self, nodes: SortedNodes, pod: Pod) -> None:
        self._nodes, self._sample = nodes, pod.look_alike()
        self._lanes = nodes.units.positive(pod.size)
        self._accepted: dict[Node, bool] = {}
        self._seen = -1
        self._floor: tuple[Any, ...] = ()  # no node before this fits

    def accepts(self, node: Node) -> bool:
        if not self._sample.spec.node_selector:
            return True
        if node not in self._accepted:
            self._accepted[node] = selects(self._sample, node)
        return self._accepted[node]

    def find(self) -> Node | None:
        nodes, lanes = self._nodes, self._lanes
        order, lifted = nodes.order, nodes.units.signs - self._sample.size  # `Units.fits`, unrolled
        if self._seen != nodes.change_count:
            changes, self._seen = nodes.changes_since(self._seen), nodes.change_count
            if changes is None:
                self._floor = ()
            for entry in changes or ():
                if (
                    (entry[2] + lifted) & lanes == lanes
                    and entry[:2] < self._floor
                    and self.accepts(entry[3])
                ):
                    self._floor = entry[:2]
        if self._floor is _PAST_THE_END:
            return None
        for position in range(bisect_left(order, self._floor), len(order)):
            entry = order[position]
            if (entry[2] + lifted) & lanes == lanes and self.accepts(entry[3]):
                self._floor = entry[:2]
                return entry[3]
        self._floor = _PAST_THE_END
        return None


_PAST_THE_END = (math.inf,)


class BestOffer:
    """Of the nodes large enough for one size, the one with the lowest reservation score."""

    def __init__(self, nodes: SortedNodes, size: Amount) -> None:
        self._nodes, self._size, self._lanes = nodes, size, nodes.units.positive(size)
        self._wanted = nodes.units.unpack(size)
        self._seen = -1
        self._offers: list[
            tuple[float, float, str, int, NodeEntry]
        ] = []  # a heap, with outdated entries in it

    def find(self) -> Node | None:
        nodes, entries = self._nodes, self._nodes.entries
        if self._seen != nodes.change_count:
            changes, self._seen = nodes.changes_since(self._seen), nodes.change_count
            if changes is None or len(self._offers) > 4 * len(entries) + 100:
                changes, self._offers = nodes.order, []
            for entry in changes:
                if entries.get(entry[3]) is entry and nodes.units.fits(
                    self._size, entry[3].size, self._lanes
                ):
                    score = reservation_score(self._wanted, nodes.units.unpack(entry[2]))
                    heapq.heappush(self._offers, (score, entry[0], entry[1], self._seen, entry))
        while self._offers:
            entry = self._offers[0][-1]
            if entries.get(entry[3]) is entry:
                return entry[3]
            heapq.heappop(self._offers)
        return None
