"""Queue preemption: an ask below its guarantee takes room from queues that are above theirs."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from hindcast.core.faults.fault import Safeguard
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.limits import recorded, room
from hindcast.core.rules.neighbours import ports_clash, refusal_of
from hindcast.core.rules.nodes import has_room, is_large_enough
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.node_search import NodeSearch
from hindcast.core.scheduler.ordering import Key, newest_first
from hindcast.core.scheduler.preemption.guarantees import Candidates, Guarantees
from hindcast.core.scheduler.preemption.victims import Spares, evict


class Solution(NamedTuple):
    """The least is the best. YuniKorn's batches of predicate checks come to the same choice."""

    flaws: tuple[bool, bool, bool]  # the node has no candidate; it reaches an opted-out pod; an originator
    victim_count: int
    node_id: str
    victims: list[Pod]


def preempt(
    context: DecisionContext, nodes: NodeSearch, ask: Pod, nodes_tried: bool, open_nodes: Callable[[], None]
) -> Node | None:
    """The node on which it evicts victims, if it finds any. `open_nodes` is called once the ask is known to
    have the right to preempt, before a node is chosen."""
    spares = partial(context.applies, Safeguard.NO_SECOND_QUEUE_PREEMPTION)
    if (plan := _Search(ask, nodes).plan(nodes_tried, open_nodes, spares)) is None:
        return None
    evict(context, plan.victims, ask)
    return ask.app.partition.nodes[plan.node_id]


def _order(pod: Pod) -> Key:
    return not pod.spec.preemptible, pod.spec.originator, newest_first(pod), pod.key


class _Search:
    def __init__(self, ask: Pod, nodes: NodeSearch) -> None:
        self._nodes = nodes
        self._ask, self._units = ask, ask.app.partition.units
        self._needed = self._units.positive(ask.size)
        self._guarantees, self._neighbours = Guarantees(ask), nodes.neighbours_of(ask)

    def plan(self, nodes_tried: bool, open_nodes: Callable[[], None], spares: Spares) -> Solution | None:
        ask, guarantees = self._ask, self._guarantees
        covered = guarantees.covers(ask.size)
        if not covered and ask.app.partition.queues[guarantees.asker].spec.guaranteed:
            return None  # no victim elsewhere can free any of a leaf's own guarantee
        candidates = Candidates(ask, guarantees, spares)
        if not covered:
            for pod in candidates.everywhere():
                self._take(pod)
            if not guarantees.covers(ask.size):
                return None
        open_nodes()
        solution = self._choose_node(candidates, nodes_tried) if candidates.ceilings.may_reach_any() else None
        if solution is None:
            return None
        if not (victims := self._just_enough(solution.victims)):
            extra = self._further_victims(solution.victims, sorted(candidates.everywhere(), key=_order))
            if solution.victims:
                extra = [pod for pod in extra if pod.node == solution.node_id]
            victims = self._just_enough(solution.victims + extra)
        if not victims:
            return None
        holding_ports = [
            pod for pod in solution.victims if ports_clash(ask.spec, pod.spec) and pod not in victims
        ]
        return solution._replace(victims=victims + holding_ports)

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
        ask, units, bounds = (
            self._ask,
            self._units,
            self._nodes.preemption_bounds(candidates.ceilings.reaches),
        )
        own = ask.app.partition.nodes.get(ask.reserved_node or "")
        best = self._solve(own, candidates, nodes_tried) if own and own.schedulable else None
        for node in self._nodes.by_id():
            if bounds is not None and best is not None and not any(best.flaws):
                # To win, it needs fewer victims than the best so far, or as many and a lower ID.
                allowed = best.victim_count - (node.id > best.node_id)
                most_freed = allowed * bounds.largest_victim
                if allowed < 0 or not units.has_room(ask.size, bounds.most_room + most_freed):
                    break
                if not units.has_room(ask.size, room(node, recorded) + most_freed):
                    continue
            if bounds is not None and node in bounds.without_victims and not has_room(ask, node):
                continue
            solution = self._solve(node, candidates, nodes_tried)
            if solution is not None and (best is None or solution < best):
                best = solution
        return best

    def _solve(self, node: Node, candidates: Candidates, nodes_tried: bool) -> Solution | None:
        """Victims give up their host ports. As in YuniKorn, they still count for affinity and spread."""
        ask = self._ask
        if not is_large_enough(ask, node) or refusal_of(ask, node, self._neighbours, ports=False):
            return None
        if has_room(ask, node):
            if nodes_tried or self._ports_held(node):
                return None
            return Solution((not candidates.on(node.id), False, False), 0, node.id, [])
        if not (eligible := sorted(candidates.on(node.id), key=_order)):
            self._nodes.note_no_victims(node)
        if (victims := self._victims_on(node, eligible)) is None:
            return None
        reached = [
            pod.spec for pod in eligible[: len(victims)]
        ]  # YuniKorn looks at these, not at the victims
        harm = any(not spec.preemptible for spec in reached), any(spec.originator for spec in reached)
        return Solution((False, *harm), len(victims), node.id, victims)

    def _ports_held(self, node: Node, victims: Iterable[Pod] = ()) -> bool:
        """Whether a host port that the ask needs would be in use after the victims had gone."""
        return self._neighbours is not None and self._neighbours.ports_held(node, victims)

    def _victims_on(self, node: Node, eligible: list[Pod]) -> list[Pod] | None:
        """The shortest run of candidates that makes room, with those that would not help put last."""
        guarantees, units, size = self._guarantees, self._units, self._ask.size
        helpful, useless, free = [], [], room(node, recorded)
        guarantees.reset()
        for pod in eligible:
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
                free += pod.size
                if units.fits(size, free, self._needed) and not self._ports_held(node, victims):
                    return victims
        return None

    def _further_victims(self, chosen: list[Pod], eligible: list[Pod]) -> list[Pod]:
        guarantees, extra = self._guarantees, []
        guarantees.reset()
        for pod in chosen:
            self._take(pod)
        for pod in eligible:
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
