"""Queue preemption: an ask below its guarantee takes room from queues that are above theirs."""

from functools import reduce
from typing import NamedTuple

from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.limits import recorded, room, selects, shape_of
from hindcast.core.scheduler import reservations
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.index.partition_index import PartitionIndex
from hindcast.core.scheduler.ordering import Key, newest_first
from hindcast.core.scheduler.preemption.guarantees import Candidates, Guarantees
from hindcast.core.scheduler.preemption.victims import evict


class Solution(NamedTuple):
    """The least is the best. YuniKorn's batches of predicate checks come to the same choice."""

    flaws: tuple[bool, bool, bool]  # the node has no candidate; it reaches an opted-out pod; an originator
    victim_count: int
    node_id: str
    victims: list[Pod]


def preempt(context: DecisionContext, index: PartitionIndex, ask: Pod, nodes_tried: bool) -> bool:
    futile = index.turns.futile  # asks come in their thousands, and those of a kind fail alike
    kind = (ask.app.queue, shape_of(ask), ask.spec.priority, nodes_tried)
    if kind in futile and ask.reserved_node is None:
        return False
    if plan := _Search(ask, index).plan(context, nodes_tried):
        evict(context, plan.victims, ask)
        reservations.reserve(context, ask, ask.app.partition.nodes[plan.node_id])
    elif ask.reserved_node is None:
        futile.add(kind)
    return plan is not None


def _order(pod: Pod) -> Key:
    return not pod.spec.preemptible, pod.spec.originator, newest_first(pod), pod.key


class _Search:
    def __init__(self, ask: Pod, index: PartitionIndex) -> None:
        self._index = index
        self._ask, self._units = ask, ask.app.partition.units
        self._needed = self._units.positive(ask.size)
        self._guarantees = Guarantees(ask)

    def plan(self, context: DecisionContext, nodes_tried: bool) -> Solution | None:
        ask, guarantees = self._ask, self._guarantees
        covered = guarantees.covers(ask.size)
        if not covered and ask.app.partition.queues[guarantees.asker].spec.guaranteed:
            return None  # no victim elsewhere can free any of a leaf's own guarantee
        candidates = Candidates(ask, guarantees)
        if not covered:
            for pod in candidates.everywhere():
                self._take(pod)
            if not guarantees.covers(ask.size):
                return None
        _cancel_stale_reservations(context, self._index, ask)
        context.end_step()  # so that the nodes freed are in the pool
        solution = self._choose_node(candidates, nodes_tried) if candidates.ceilings else None
        if solution is None:
            return None
        if not (victims := self._just_enough(solution.victims)):
            extra = self._further_victims(solution.victims, sorted(candidates.everywhere(), key=_order))
            if solution.victims:
                extra = [pod for pod in extra if pod.node == solution.node_id]
            victims = self._just_enough(solution.victims + extra)
        return solution._replace(victims=victims) if victims else None

    def _take(self, victim: Pod, sign: int = 1) -> None:
        self._guarantees.charge(victim.app.queue or "", -sign * victim.size)

    def _transfer(self, victim: Pod) -> bool:
        """Move a victim's usage to the asker, if the asker's guarantee has room for it."""
        self._take(victim)
        if not self._guarantees.covers(victim.size):
            self._take(victim, -1)
            return False
        self._guarantees.charge(self._guarantees.asker, victim.size)
        return True

    def _undo_transfer(self, victim: Pod) -> None:
        self._take(victim, -1)
        self._guarantees.charge(self._guarantees.asker, -victim.size)

    def _choose_node(self, candidates: Candidates, nodes_tried: bool) -> Solution | None:
        ask, units, sizes = self._ask, self._units, self._index.sizes
        largest = reduce(units.larger, (sizes.get(leaf, 0) for leaf in candidates.ceilings), 0)
        own = ask.app.partition.nodes.get(ask.reserved_node or "")
        best = self._solve(own, candidates, nodes_tried) if own and own.schedulable else None
        nodes, most_room = self._index.pool.survey()
        for node in nodes:
            if best is not None and not any(best.flaws):
                # To win, it needs fewer victims than the best so far, or as many and a lower ID.
                allowed = best.victim_count - (node.id > best.node_id)
                if allowed < 0 or not units.has_room(ask.size, most_room + allowed * largest):
                    break
                if not units.has_room(ask.size, room(node, recorded) + allowed * largest):
                    continue
            solution = self._solve(node, candidates, nodes_tried)
            if solution is not None and (best is None or solution < best):
                best = solution
        return best

    def _solve(self, node: Node, candidates: Candidates, nodes_tried: bool) -> Solution | None:
        ask = self._ask
        if not reservations.is_large_enough(ask, node) or not selects(ask, node):
            return None
        if reservations.has_room(ask, node):
            return (
                None if nodes_tried else Solution((not candidates.on(node.id), False, False), 0, node.id, [])
            )
        pool = sorted(candidates.on(node.id), key=_order)
        if (victims := self._victims_on(node, pool)) is None:
            return None
        reached = [pod.spec for pod in pool[: len(victims)]]  # YuniKorn looks at these, not at the victims
        harm = any(not spec.preemptible for spec in reached), any(spec.originator for spec in reached)
        return Solution((False, *harm), len(victims), node.id, victims)

    def _victims_on(self, node: Node, pool: list[Pod]) -> list[Pod] | None:
        """The shortest run of candidates that makes room, with those that would not help put last."""
        guarantees, units, size = self._guarantees, self._units, self._ask.size
        helpful, useless, free = [], [], room(node, recorded)
        guarantees.reset()
        for pod in pool:
            if not guarantees.can_spare(pod, self._needed):
                continue
            if not self._transfer(pod):
                break
            if units.positive(size - free) & units.positive(pod.size):
                helpful.append(pod)
                free += pod.size
            else:
                useless.append(pod)
                self._undo_transfer(pod)
        victims, free = [], room(node, recorded)
        guarantees.reset()
        for pod in helpful + useless:
            if guarantees.can_spare(pod, self._needed):
                self._take(pod)
                victims.append(pod)
                if units.fits(size, free := free + pod.size, self._needed):
                    return victims
        return None

    def _further_victims(self, chosen: list[Pod], pool: list[Pod]) -> list[Pod]:
        guarantees, extra = self._guarantees, []
        guarantees.reset()
        for pod in chosen:
            self._take(pod)
        for pod in pool:
            if pod in chosen or not guarantees.can_spare(pod, self._needed):
                continue
            if not self._transfer(pod):
                break
            if self._units.positive(pod.size) & guarantees.lanes(guarantees.asker):
                extra.append(pod)
            else:
                self._undo_transfer(pod)
        return extra

    def _just_enough(self, victims: list[Pod]) -> list[Pod]:
        """Victims while the ask exceeds their total; none if it exceeds them all. Free space is not credited."""
        total = 0
        for count, victim in enumerate(victims, 1):
            if not self._ask_exceeds(total := total + victim.size):
                return victims[:count]
        return []

    def _ask_exceeds(self, total: Amount) -> bool:
        units, size = self._units, self._ask.size
        shared = self._needed & units.positive(total)
        return units.fits(total, size, shared) and not units.fits(size, total, shared)


def _cancel_stale_reservations(context: DecisionContext, index: PartitionIndex, ask: Pod) -> None:
    """Very old asks of lower priority must not keep every node from being preempted on."""
    outranked = (holder for holder in index.turns.stale if holder.spec.priority < ask.spec.priority)
    for holder in sorted(outranked, key=lambda holder: holder.reserved_idx):
        if not holder.spec.required_node and not holder.triggered_preemption:
            reservations.unreserve(context, holder, f"it is stale, and {ask.key} is preempting")
