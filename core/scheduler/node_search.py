"""The questions that the policies ask about a partition's open nodes, with the plain way to answer them."""

from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import nullcontext
from operator import attrgetter
from typing import NamedTuple

from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Node, Partition, Pod
from hindcast.core.rules.census import Census, census_of
from hindcast.core.rules.limits import recorded, room
from hindcast.core.rules.neighbours import Neighbours, neighbours_in, refusal_of
from hindcast.core.rules.nodes import has_room, is_large_enough, is_open
from hindcast.core.scheduler.ordering import node_score, node_weights, reservation_score


class PreemptionBounds(NamedTuple):
    """They let a search for victims pass over the nodes that cannot beat its best so far."""

    most_room: Amount  # no open node has more, in any type
    largest_victim: Amount
    without_victims: Container[Node]


class NodeSearch:
    """Sorts and counts for every question. `index.nodes.SortedNodes` gives the same answers faster."""

    def __init__(self, partition: Partition) -> None:
        self.partition = partition

    def census(self) -> Census | None:
        return census_of(self.partition)

    def neighbours_of(self, pod: Pod) -> Neighbours | None:
        return neighbours_in(self.census(), pod)

    def accepts(self, pod: Pod, node: Node) -> bool:
        """Whether the ask's constraints, and those of other pods, let it run there."""
        return refusal_of(pod, node, self.neighbours_of(pod)) is None

    def first_for_member(self, member: Pod, placeholder: Pod, nodes: Iterable[Node]) -> Node | None:
        """The first that accepts a gang member, which starts only once its placeholder has gone."""
        census = self.census()
        with census.without(placeholder) if census else nullcontext():
            neighbours = neighbours_in(census, member)
            return next((node for node in nodes if refusal_of(member, node, neighbours) is None), None)

    def in_order(self) -> Sequence[Node]:
        return sorted(
            filter(is_open, self.partition.nodes.values()),
            key=lambda node: (node_score(node, room(node, recorded), node_weights(node)), node.id),
        )

    def first_fit(self, pod: Pod) -> Node | None:
        neighbours, roomy = self.neighbours_of(pod), (node for node in self.in_order() if has_room(pod, node))
        return next((node for node in roomy if refusal_of(pod, node, neighbours) is None), None)

    def best_to_reserve(self, pod: Pod) -> Node | None:
        """Of the nodes that are large enough, the one whose free space the ask would leave least of."""
        unpack = self.partition.units.unpack
        return min(
            (node for node in self.in_order() if is_large_enough(pod, node)),
            key=lambda node: reservation_score(unpack(pod.size), unpack(room(node, recorded))),
            default=None,
        )

    def by_id(self) -> Iterable[Node]:
        return sorted(filter(is_open, self.partition.nodes.values()), key=attrgetter("id"))

    def preemption_bounds(self, has_victims: Callable[[str | None], bool]) -> PreemptionBounds | None:
        """For victims from the leaves that pass the test. Without bounds, every node is searched."""
        return None

    def note_no_victims(self, node: Node) -> None:
        """A search has found none there, so later ones may well not either."""
