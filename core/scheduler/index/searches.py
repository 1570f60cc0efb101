"""Searches of the sorted nodes that remember what they found.

Each later looks only at the nodes that have changed since. So an ask that fits nowhere, or only far down
the order, costs one scan and not one in every cycle.
"""

import heapq
import math
from bisect import bisect_left
from typing import Any

from hindcast.core.model.events.decisions import AskAdded
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Node
from hindcast.core.rules.neighbours import Neighbours
from hindcast.core.rules.nodes import node_refusal
from hindcast.core.scheduler.index.node_order import NodeEntry, NodeOrder
from hindcast.core.scheduler.ordering import reservation_score

_PAST_THE_END = (math.inf,)


class Eligible(dict[Node, bool]):
    """Whether each node's name, labels and taints allow an ask, and all that have its constraints."""

    def __init__(self, ask: AskAdded) -> None:
        self._ask = AskAdded("", "", {}, node_selector=ask.node_selector, constraints=ask.constraints)
        self.relabellings = -1

    def __missing__(self, node: Node) -> bool:
        verdict = self[node] = node_refusal(self._ask, node) is None
        return verdict


class FirstFit:
    """The first node in order that has room for one size, is eligible, and has acceptable neighbours."""

    def __init__(
        self, nodes: NodeOrder, size: Amount, eligible: Eligible, neighbours: Neighbours | None
    ) -> None:
        self._nodes, self._size, self._lanes = nodes, size, nodes.units.positive(size)
        self._eligible, self._neighbours = eligible, neighbours
        self._seen = self._version = -1
        self._floor: tuple[Any, ...] = ()  # no node before this fits

    def accepts(self, node: Node) -> bool:
        """Only after `find`."""
        return self._eligible[node] and not (self._neighbours and self._neighbours.refusal(node))

    def find(self) -> Node | None:
        nodes, lanes, eligible = self._nodes, self._lanes, self._eligible
        order, lifted = nodes.order, nodes.units.signs - self._size  # `Units.fits`, unrolled
        if eligible.relabellings != nodes.relabellings:
            eligible.clear()
            eligible.relabellings = nodes.relabellings
        if self._neighbours and (version := self._neighbours.version()) != self._version:
            self._version, self._floor = version, ()
        if self._seen != nodes.change_count:
            passed = len(order) if self._floor is _PAST_THE_END else bisect_left(order, self._floor)
            changes = nodes.changes_since(self._seen) if nodes.change_count - self._seen < passed else None
            self._seen = nodes.change_count
            if changes is None:
                self._floor = ()
            for entry in changes or ():
                if (entry[2] + lifted) & lanes == lanes and entry[:2] < self._floor and eligible[entry[3]]:
                    self._floor = entry[:2]
        if self._floor is _PAST_THE_END:
            return None
        for position in range(bisect_left(order, self._floor), len(order)):
            entry = order[position]
            if (entry[2] + lifted) & lanes == lanes and eligible[entry[3]] and self.accepts(entry[3]):
                self._floor = entry[:2]
                return entry[3]
        self._floor = _PAST_THE_END
        return None


class BestOffer:
    """Of the nodes large enough for one size, the one with the lowest reservation score."""

    def __init__(self, nodes: NodeOrder, size: Amount) -> None:
        self._nodes, self._size, self._lanes = nodes, size, nodes.units.positive(size)
        self._wanted = nodes.units.unpack(size)
        self._seen = -1
        self._offers: list[tuple[float, float, str, int, NodeEntry]] = []  # a heap, in part outdated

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
