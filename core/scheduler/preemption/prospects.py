"""A quick way to tell that an ask's search for victims would come to nothing.

An ask may wait for weeks, with a turn to preempt every 15 s. Nearly all of those fail for one of three
plain reasons: its guarantee is used up, no queue has a pod to spare, or no open node holds enough such
pods. This tests only those, so it may see hope where the search then fails, but never the reverse.
"""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import chain

from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.limits import caps_on, recorded, room
from hindcast.core.rules.nodes import has_room, is_open, node_refusal
from hindcast.core.scheduler.preemption.guarantees import Ceilings, Guarantees, scope_of

_Offer = tuple[Node, Amount, Amount]  # its room without the pods that might be victims, and their total


class Prospects:
    """For the asks of one leaf queue and priority, until the state changes."""

    def __init__(self, sample: Pod, stale: Collection[Pod]) -> None:
        self._partition, self._units = sample.app.partition, sample.app.partition.units
        self._sample, self._guarantees = sample, Guarantees(sample)
        self._own_guarantee = self._guarantees.own()
        self._outranks_stale = any(
            holder.spec.priority < sample.spec.priority
            and not (holder.spec.required_node or holder.triggered_preemption)
            for holder in stale
        )
        self._offers: list[_Offer] = []
        self._new_offers = self._survey()  # taken only as far as some ask needs

    def has_hope(self, ask: Pod) -> bool:
        units, own = self._units, self._own_guarantee
        lanes, lifted = units.positive(ask.size), units.signs - ask.size  # for `Units.fits`, unrolled
        if own and not units.fits(ask.size, own.amount, own.lanes & lanes):
            return False
        if self._outranks_stale:  # then trying cancels a reservation, whatever else it does
            return True
        if not self._ceilings.may_reach_any():
            return False
        reserved = (self._offer(self._partition.nodes[ask.reserved_node]),) if ask.reserved_node else ()
        for node, most, spare in chain(reserved, self._offers, self._new_offers):
            if (most + lifted) & lanes == lanes and self._would_do(ask, node, spare):
                return True
        return False

    @cached_property
    def _ceilings(self) -> Ceilings:
        return Ceilings(self._partition, scope_of(self._sample, any_size=True), self._guarantees)

    def _survey(self) -> Iterator[_Offer]:
        """A node without victims is of use only if it has room, and so if a maximum is what holds the ask."""
        partition, fits = self._partition, self._units.fits
        has_maximum = bool(caps_on(self._sample.app).queues)
        unused = partition.capacity - partition.queues["root"].allocated.recorded
        for node in filter(is_open, partition.nodes.values()):
            _, most, spare = offer = self._offer(node)
            if spare or has_maximum or not fits(most, unused, self._units.signs):
                self._offers.append(offer)
                yield offer

    def _offer(self, node: Node) -> _Offer:
        ceilings, spare = self._ceilings, 0
        for pod in self._partition.placed.get(node.id, {}).values():
            if pod.spec.priority <= ceilings[pod.app.queue]:
                spare += pod.size
        return node, room(node, recorded) + spare, spare

    def _would_do(self, ask: Pod, node: Node, spare: Amount) -> bool:
        """Free space is not credited, so the victims must hold as much as the ask in some type that both use."""
        if node_refusal(ask.spec, node):
            return False
        positive = self._units.positive
        return bool(positive(ask.size) & positive(spare) & ~positive(ask.size - spare)) or has_room(ask, node)
