"""Who may be preempted for an ask, and how guarantees would stand if they were."""

from collections import defaultdict
from math import inf

from hindcast.core.config.properties import queue_policy
from hindcast.core.model.books import levels
from hindcast.core.model.resources import Amount, Mask
from hindcast.core.model.state import Bound, Pod, Queue
from hindcast.core.rules.limits import maximum_of, path_of
from hindcast.core.scheduler.preemption.victims import Spares, always, can_be_victim


class Guarantees:
    """Remaining guarantees as one asker sees them, with trial changes to usage laid over the books."""

    def __init__(self, ask: Pod) -> None:
        self._partition, self._units = ask.app.partition, ask.app.partition.units
        self.asker, *ancestors = levels(ask.app.queue)
        # A leaf with a guarantee of its own competes with its relatives, and not as one with them.
        own = self._partition.queues[self.asker].spec.guaranteed
        self._ignored = set(ancestors) if own else set()
        self._applicable: dict[str, list[tuple[str, Bound]]] = {}
        self._trial: dict[str, Amount] = defaultdict(int)

    def _of(self, leaf: str) -> list[tuple[str, Bound]]:
        if leaf not in self._applicable:
            found = self._applicable[leaf] = []
            for queue in (self._partition.queues[path] for path in levels(leaf) if path not in self._ignored):
                if bound := self._partition.bound(queue.spec.guaranteed):
                    used = queue.allocated.recorded - queue.preempting.recorded
                    found.append((queue.path, Bound(bound.amount - used, bound.lanes)))
        return self._applicable[leaf]

    def reset(self) -> None:
        self._trial.clear()

    def charge(self, leaf: str, amount: Amount) -> None:
        for path, _ in self._of(leaf):
            self._trial[path] += amount

    def lanes(self, leaf: str) -> Mask:
        """The types that are guaranteed anywhere on the leaf's path."""
        lanes = 0
        for _, bound in self._of(leaf):
            lanes |= bound.lanes
        return lanes

    def is_exceeded(self, leaf: str, lanes: Mask) -> bool:
        return not all(
            self._units.fits(self._trial[path], left.amount, left.lanes & lanes)
            for path, left in self._of(leaf)
        )

    def covers(self, size: Amount) -> bool:
        """Whether the asker's remaining guarantee has room for this much more."""
        self.charge(self.asker, size)
        covered = not self.is_exceeded(self.asker, self._units.positive(size))
        self.charge(self.asker, -size)
        return covered

    def can_spare(self, victim: Pod, needed: Mask) -> bool:
        """Judged before the victim goes, so one large victim can take a queue below its guarantee."""
        leaf = victim.app.queue or ""
        return not self._of(leaf) or self.is_exceeded(leaf, needed)


def _exceeds_maximum(queue: Queue, ask: Pod) -> bool:
    """Whether the ask would take the queue above the least of the maxima on its path."""
    partition, projected = queue.partition, queue.allocated.recorded + ask.size
    maxima = (maximum_of(partition.queues[path]) for path in levels(queue.path))
    return not all(partition.units.fits(projected, *maximum) for maximum in maxima if maximum)


def _scope(ask: Pod) -> dict[str, int]:
    """The queues from the asker's leaf up to its fence, with the ask's priority as seen at each."""
    priority, seen = ask.spec.priority, {}
    for queue in path_of(ask.app):
        policy = queue_policy(queue.spec.properties)
        priority = seen[queue.path] = policy.priority_offset + (0 if policy.priority_fence else priority)
        if policy.preemption == "fence" or _exceeds_maximum(queue, ask):
            break
    return seen


def _priority_ceiling(leaf: Queue, scope: dict[str, int]) -> float | None:
    """The highest priority that a victim in this leaf may have, or None if the leaf is out of reach."""
    path = levels(leaf.path)
    shared = next((depth for depth, level in enumerate(path) if level in scope), None)
    if not shared or not leaf.spec.leaf or queue_policy(leaf.spec.properties).preemption == "disabled":
        return None
    priority, fenced = scope[path[shared]], False
    for level in reversed(path[:shared]):
        policy = queue_policy(leaf.partition.queues[level].spec.properties)
        if not policy.priority_fence:
            priority -= policy.priority_offset
        elif policy.priority_offset > priority:
            return None
        else:
            fenced = True
    return inf if fenced else priority


class Candidates:
    """The pods that an ask may preempt, found a node at a time because most nodes are never looked at."""

    def __init__(self, ask: Pod, guarantees: Guarantees, spares: Spares = always) -> None:
        self._partition, self._spares, scope = ask.app.partition, spares, _scope(ask)
        units = self._partition.units
        self._needed = units.positive(ask.size)
        self.ceilings: dict[str | None, float] = {}  # by leaf
        for path, leaf in self._partition.queues.items():
            if leaf.allocated.recorded and (ceiling := _priority_ceiling(leaf, scope)) is not None:
                within_guarantee = guarantees.lanes(path) and not guarantees.is_exceeded(path, units.signs)
                if not within_guarantee:
                    self.ceilings[path] = ceiling

    def on(self, node_id: str) -> list[Pod]:
        ceiling = self.ceilings.get
        pods = self._partition.placed.get(node_id, {}).values()
        return [
            pod
            for pod in pods
            if pod.spec.priority <= ceiling(pod.app.queue, -inf)
            and can_be_victim(pod, self._needed, self._spares)
        ]

    def everywhere(self) -> list[Pod]:
        return [pod for node_id in self._partition.placed if self.ceilings for pod in self.on(node_id)]
