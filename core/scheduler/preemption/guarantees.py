"""Who may be preempted for an ask, and how guarantees would stand if they were."""

from collections import defaultdict
from math import inf
from typing import NamedTuple

from hindcast.core.config.properties import QueuePolicy, queue_policy
from hindcast.core.model.books import Book, levels
from hindcast.core.model.resources import Amount, Mask
from hindcast.core.model.state import Bound, Partition, Pod, Queue
from hindcast.core.rules.limits import maximum_of
from hindcast.core.scheduler.preemption.victims import Spares, always, can_be_victim


class _QueueSettings(NamedTuple):
    queue: Queue
    policy: QueuePolicy
    guarantee: Bound | None


def _path_from(partition: Partition, leaf: str) -> list[_QueueSettings]:
    """Up to root."""
    found = partition.memo.get(key := (_QueueSettings, leaf))
    if not isinstance(found, list):
        queues = (partition.queues[path] for path in levels(leaf) if path in partition.queues)
        found = partition.memo[key] = [
            _QueueSettings(queue, queue_policy(queue.spec.properties), partition.bound(queue.spec.guaranteed))
            for queue in queues
        ]
    return found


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
            self._applicable[leaf] = [
                (
                    queue.path,
                    Bound(bound.amount - queue.allocated.recorded + queue.preempting.recorded, bound.lanes),
                )
                for queue, _, bound in _path_from(self._partition, leaf)
                if bound and queue.path not in self._ignored
            ]
        return self._applicable[leaf]

    def own(self) -> Bound | None:
        """What is left of the guarantee of the asker's leaf itself."""
        return next((left for path, left in self._of(self.asker) if path == self.asker), None)

    def protect(self, path: list[_QueueSettings]) -> bool:
        """Whether a leaf has a guarantee on its path and is within all of them, before any trial change."""
        guaranteed = False
        for queue, _, bound in path:
            if bound and queue.path not in self._ignored:
                if not self._units.fits(queue.allocated.recorded - queue.preempting.recorded, *bound):
                    return False
                guaranteed = True
        return guaranteed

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


def safe_while(partition: Partition, leaf: str) -> list[Book]:
    """If guarantees protect the leaf from every ask, the books that must stay as they are for that to last."""
    path, books = _path_from(partition, leaf), list[Book]()
    for queue, _, bound in path if path and path[0].guarantee else ():
        if bound:
            if not partition.units.fits(queue.allocated.recorded - queue.preempting.recorded, *bound):
                return []
            books += queue.allocated, queue.preempting
    return books


def _exceeds_maximum(queue: Queue, ask: Pod) -> bool:
    """Whether the ask would take the queue above the least of the maxima on its path."""
    partition, projected = queue.partition, queue.allocated.recorded + ask.size
    maxima = (maximum_of(partition.queues[path]) for path in levels(queue.path))
    return not all(partition.units.fits(projected, *maximum) for maximum in maxima if maximum)


def scope_of(ask: Pod, any_size: bool = False) -> dict[str, int]:
    """The queues from the asker's leaf up to its fence, with the ask's priority as seen at each.

    A maximum that the ask would exceed is a fence too. `any_size` gives the scope of the smallest ask.
    """
    priority, seen = ask.spec.priority, {}
    for queue, policy, _ in _path_from(ask.app.partition, ask.app.queue or ""):
        priority = seen[queue.path] = policy.priority_offset + (0 if policy.priority_fence else priority)
        if policy.preemption == "fence" or (not any_size and _exceeds_maximum(queue, ask)):
            break
    return seen


class Ceilings(dict[str | None, float]):
    """The highest priority that a victim in each leaf may have, worked out when it is first wanted."""

    def __init__(self, partition: Partition, scope: dict[str, int], guarantees: Guarantees) -> None:
        self._partition, self._scope, self._guarantees = partition, scope, guarantees
        self._any_leaf: bool | None = None

    def __missing__(self, leaf: str | None) -> float:
        path = _path_from(self._partition, leaf or "")
        exposed = path and path[0].queue.allocated.recorded and not self._guarantees.protect(path)
        ceiling = self[leaf] = self._by_priority(path) if exposed else -inf
        return ceiling

    def reaches(self, leaf: str | None) -> bool:
        return self[leaf] > -inf

    def may_reach_any(self) -> bool:
        """It saves a look at every node, so the queues are gone through only if they are not far more."""
        if self._any_leaf is None:
            queues = self._partition.queues
            in_use = (path for path, queue in queues.items() if queue.allocated.recorded)
            self._any_leaf = len(queues) > 4 * len(self._partition.nodes) + 16 or any(
                map(self.reaches, in_use)
            )
        return self._any_leaf

    def _by_priority(self, path: list[_QueueSettings]) -> float:
        shared, (leaf, own_policy, _) = 0, path[0]
        while shared < len(path) and path[shared].queue.path not in self._scope:
            shared += 1
        if not 0 < shared < len(path) or not leaf.spec.leaf or own_policy.preemption == "disabled":
            return -inf
        priority, fenced = self._scope[path[shared].queue.path], False
        for _, policy, _ in reversed(path[:shared]):
            if not policy.priority_fence:
                priority -= policy.priority_offset
            elif policy.priority_offset > priority:
                return -inf
            else:
                fenced = True
        return inf if fenced else priority


class Candidates:
    """The pods that an ask may preempt, found a node at a time because most nodes are never looked at."""

    def __init__(self, ask: Pod, guarantees: Guarantees, spares: Spares = always) -> None:
        self._partition, self._spares = ask.app.partition, spares
        self._needed = self._partition.units.positive(ask.size)
        self.ceilings = Ceilings(self._partition, scope_of(ask), guarantees)

    def on(self, node_id: str) -> list[Pod]:
        ceilings, pods = self.ceilings, self._partition.placed.get(node_id, {}).values()
        return [
            pod
            for pod in pods
            if pod.spec.priority <= ceilings[pod.app.queue] and can_be_victim(pod, self._needed, self._spares)
        ]

    def everywhere(self) -> list[Pod]:
        nodes = self._partition.placed if self.ceilings.may_reach_any() else ()
        return [pod for node_id in nodes for pod in self.on(node_id)]
