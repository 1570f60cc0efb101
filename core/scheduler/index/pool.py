"""The nodes that are open to any ask (schedulable and unreserved), in node order.

A search remembers what it found, and later looks only at the nodes that have changed since. So an
ask that fits nowhere, or only far down the order, costs one scan and not one in every cycle.
"""

import heapq
import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterator
from functools import reduce
from operator import attrgetter
from typing import Any

from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Node, Partition, Pod
from hindcast.core.rules.limits import Shape, selects, shape_of
from hindcast.core.scheduler.ordering import Weights, node_score, node_weights, reservation_score

Place = tuple[float, str, Amount, Node]  # score and ID, which order it; then its room


class Pool:
    def __init__(self, partition: Partition) -> None:
        self.units = partition.units
        self.order: list[Place] = []
        self.places: dict[Node, Place] = {}
        self._weights: dict[Node, tuple[Amount, Weights]] = {}
        self._changes: list[Place] = []  # the latest places that were taken
        self.change_count = 0
        self._survey: tuple[int, deque[Node], Amount] = (-1, deque(), 0)
        self._fits: dict[Shape, FirstFit] = {}
        self._offers: dict[Amount, BestOffer] = {}
        for node in partition.nodes.values():
            self.update(node)

    def update(self, node: Node) -> bool:
        """Put a node in its place. True if it may now take an ask that it could not before."""
        order, old = self.order, self.places.pop(node, None)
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
        place = self.places[node] = (node_score(node, free, weights[1]), node.id, free, node)
        insort(order, place)
        self._changes.append(place)
        self.change_count += 1
        if len(self._changes) > 4 * len(order) + 1000:  # a search that far behind is better begun again
            self._changes, self._fits, self._offers = [], {}, {}
        return old is None or resized or not self.units.fits(free, old[2], self.units.signs)

    def changes_since(self, count: int) -> list[Place] | None:
        """None if that was too long ago."""
        start = len(self._changes) - (self.change_count - count)
        return self._changes[start:] if start >= 0 and count >= 0 else None

    def survey(self) -> tuple[Iterator[Node], Amount]:
        """The nodes by ID, and an amount that the room on none exceeds. Cheap while nodes only leave."""
        if self._survey[0] != self.change_count:
            rooms = (place[2] for place in self.order)
            by_id = deque(sorted(self.places, key=attrgetter("id")))
            self._survey = (self.change_count, by_id, reduce(self.units.larger, rooms, 0))
        _, by_id, most_room = self._survey
        while by_id and by_id[0] not in self.places:
            by_id.popleft()
        return filter(self.places.__contains__, by_id), most_room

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

    def best_to_reserve(self, size: Amount) -> Node | None:
        return self.offer_search(size).find()


class FirstFit:
    """The first node in order that has room for asks of one shape, and that they accept."""

    def __init__(self, pool: Pool, pod: Pod) -> None:
        self._pool, self._sample = pool, pod.look_alike()
        self._lanes = pool.units.positive(pod.size)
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
        pool, lanes = self._pool, self._lanes
        order, lifted = pool.order, pool.units.signs - self._sample.size  # `Units.fits`, unrolled
        if self._seen != pool.change_count:
            changes, self._seen = pool.changes_since(self._seen), pool.change_count
            if changes is None:
                self._floor = ()
            for place in changes or ():
                if (
                    (place[2] + lifted) & lanes == lanes
                    and place[:2] < self._floor
                    and self.accepts(place[3])
                ):
                    self._floor = place[:2]
        if self._floor is _PAST_THE_END:
            return None
        for position in range(bisect_left(order, self._floor), len(order)):
            place = order[position]
            if (place[2] + lifted) & lanes == lanes and self.accepts(place[3]):
                self._floor = place[:2]
                return place[3]
        self._floor = _PAST_THE_END
        return None


_PAST_THE_END = (math.inf,)


class BestOffer:
    """Of the nodes large enough for one size, the one with the lowest reservation score."""

    def __init__(self, pool: Pool, size: Amount) -> None:
        self._pool, self._size, self._lanes = pool, size, pool.units.positive(size)
        self._wanted = pool.units.unpack(size)
        self._seen = -1
        self._offers: list[tuple[float, float, str, int, Place]] = []  # a heap, with outdated places in it

    def find(self) -> Node | None:
        pool, places = self._pool, self._pool.places
        if self._seen != pool.change_count:
            changes, self._seen = pool.changes_since(self._seen), pool.change_count
            if changes is None or len(self._offers) > 4 * len(places) + 100:
                changes, self._offers = pool.order, []
            for place in changes:
                if places.get(place[3]) is place and pool.units.fits(self._size, place[3].size, self._lanes):
                    score = reservation_score(self._wanted, pool.units.unpack(place[2]))
                    heapq.heappush(self._offers, (score, place[0], place[1], self._seen, place))
        while self._offers:
            place = self._offers[0][-1]
            if places.get(place[3]) is place:
                return place[3]
            heapq.heappop(self._offers)
        return None
