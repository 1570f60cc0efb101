"""The policies' questions about nodes, answered from what earlier questions and steps have left."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import reduce
from operator import attrgetter

from hindcast.core.model.constraints import Labels, Taint
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Charge, Node, Partition, Pod
from hindcast.core.rules.census import Census, census_of, involves_neighbours
from hindcast.core.rules.neighbours import Neighbours, neighbours_in
from hindcast.core.rules.nodes import shape_of
from hindcast.core.scheduler.index.node_order import NodeOrder
from hindcast.core.scheduler.index.searches import BestOffer, Eligible, FirstFit
from hindcast.core.scheduler.index.victims import SafeNodes, VictimSizes
from hindcast.core.scheduler.node_search import NodeSearch, PreemptionBounds

_SPARE_SEARCHES = 256


class SortedNodes(NodeSearch):
    def __init__(self, partition: Partition) -> None:
        super().__init__(partition)
        self.units, self.open = partition.units, NodeOrder(partition.units)
        self.victim_sizes, self.safe = VictimSizes(partition), SafeNodes(partition)
        self.kept_census = census_of(partition)  # from when a pod first needs one
        self._traits: dict[Node, tuple[Labels, tuple[Taint, ...]]] = {}
        self._survey: tuple[int, deque[Node], Amount] = (-1, deque(), 0)
        self._eligible: dict[Hashable, Eligible] = {}
        self._fits: dict[Hashable, FirstFit] = {}
        self._offers: dict[Amount, BestOffer] = {}
        for node in partition.nodes.values():
            self._traits[node] = node.attributes, node.taints
            self.open.update(node)

    def follow_holder(self, holder: Pod | Charge) -> None:
        if self.kept_census is not None:
            self.kept_census.follow(holder)
        elif involves_neighbours(holder.spec.constraints):
            self.kept_census = Census(self.partition)

    def follow_traits(self, node: Node) -> bool:
        """True if the node has come or gone, or its labels or taints have changed."""
        before, now = self._traits.pop(node, None), None if node.gone else (node.attributes, node.taints)
        if now is not None:
            self._traits[node] = now
        if now == before:
            return False
        self.open.relabellings += before is not None
        if self.kept_census is not None:
            self.kept_census.follow_node(node)
        return True

    def census(self) -> Census | None:
        return self.kept_census

    def in_order(self) -> Sequence[Node]:
        return [entry[3] for entry in self.open.order]

    def by_id(self) -> Iterator[Node]:
        by_id, entries = self._surveyed()[0], self.open.entries
        while by_id and by_id[0] not in entries:
            by_id.popleft()
        return filter(entries.__contains__, by_id)

    def preemption_bounds(self, has_victims: Callable[[str | None], bool]) -> PreemptionBounds:
        return PreemptionBounds(self._surveyed()[1], self.victim_sizes.largest(has_victims), self.safe.nodes)

    def note_no_victims(self, node: Node) -> None:
        self.safe.examine(node)

    def _surveyed(self) -> tuple[deque[Node], Amount]:
        """The nodes by ID, and the most room on any. Both stay usable while nodes only leave."""
        if self._survey[0] != self.open.change_count:
            rooms = (entry[2] for entry in self.open.order)
            by_id = deque(sorted(self.open.entries, key=attrgetter("id")))
            self._survey = (self.open.change_count, by_id, reduce(self.units.larger, rooms, 0))
        return self._survey[1:]

    def fit_search(self, pod: Pod, size: Amount, neighbours: Neighbours | None) -> FirstFit:
        """For asks with the pod's constraints."""
        shape = size, (constraints := shape_of(pod)[1])
        search = self._fits.get(name := (shape, neighbours.name) if neighbours else shape)
        if search is None:
            self._forget_old_searches()
            if constraints not in self._eligible:
                self._eligible[constraints] = Eligible(pod.spec)
            search = self._fits[name] = FirstFit(self.open, size, self._eligible[constraints], neighbours)
        return search

    def offer_search(self, size: Amount) -> BestOffer:
        search = self._offers.get(size)
        if search is None:
            self._forget_old_searches()
            search = self._offers[size] = BestOffer(self.open, size)
        return search

    def _forget_old_searches(self) -> None:
        if len(self._fits) + len(self._offers) > 2 * len(self.partition.pods) + _SPARE_SEARCHES:
            self._eligible, self._fits, self._offers = {}, {}, {}

    def first_fit(self, pod: Pod) -> Node | None:
        order, spec, census = self.open.order, pod.spec, self.kept_census
        if not order:
            return None
        _, _, room, first = order[0]
        unconstrained = (
            census is None and spec.constraints is None and not (spec.node_selector or first.taints)
        )
        if unconstrained and self.units.has_room(pod.size, room):
            return first
        return self.fit_search(pod, pod.size, neighbours_in(census, pod)).find()

    def best_to_reserve(self, pod: Pod) -> Node | None:
        return self.offer_search(pod.size).find()
