"""The queue tree, with each parent's children kept in scheduling order."""

from bisect import bisect_left, insort
from collections import Counter
from dataclasses import dataclass, field
from operator import itemgetter

from hindcast.core.config.properties import QueuePolicy, queue_policy
from hindcast.core.model.state import Partition, Queue
from hindcast.core.scheduler.ordering import (
    NO_PRIORITY,
    Key,
    fair_divisors,
    queue_key,
    reported_priority,
)

_KEY = itemgetter(0)


@dataclass(slots=True, eq=False)
class QueueEntry:
    queue: Queue
    parent: "QueueEntry | None"
    policy: QueuePolicy
    priority: int = NO_PRIORITY  # as its parent sees it
    below: Counter[int] = field(default_factory=Counter)  # the priorities of its applications or children
    divisors: dict[str, int] | None = None
    key: Key | None = None  # its place in its parent's `waiting`
    waiting: "list[tuple[Key, QueueEntry]]" = field(default_factory=list)  # children with asks pending
    stale: "dict[QueueEntry, None]" = field(default_factory=dict)  # children whose place is out of date

    def mark_stale(self) -> None:
        entry = self
        while (parent := entry.parent) is not None:
            parent.stale[entry] = None
            entry = parent

    def swap_priority(self, old: int, new: int) -> None:
        """One of its applications or children has changed priority."""
        if old != NO_PRIORITY:
            self.below[old] -= 1
            if not self.below[old]:
                del self.below[old]
        if new != NO_PRIORITY:
            self.below[new] += 1
        was, self.priority = (
            self.priority,
            reported_priority(max(self.below, default=NO_PRIORITY), self.policy),
        )
        if was != self.priority and self.parent is not None:
            self.parent.swap_priority(was, self.priority)

    def children_in_order(self) -> "list[tuple[Key, QueueEntry]]":
        waiting = self.waiting
        for child in self.stale:
            if child.key is not None:
                del waiting[0 if waiting[0][1] is child else bisect_left(waiting, child.key, key=_KEY)]
                child.key = None
            queue = child.queue
            if queue.pending.recorded and not queue.gone:
                if child.divisors is None:
                    child.divisors = fair_divisors(queue)
                child.key = queue_key(queue, self.policy, child.priority, child.divisors)
                insort(waiting, (child.key, child), key=_KEY)
        self.stale.clear()
        return waiting


class SortedQueues:
    def __init__(self, partition: Partition) -> None:
        self.entries: dict[str, QueueEntry] = {}
        for path in sorted(partition.queues):
            self.add(partition.queues[path])

    def add(self, queue: Queue) -> None:
        parent = self.entries.get(queue.parent or "")
        self.entries[queue.path] = QueueEntry(queue, parent, queue_policy(queue.spec.properties))

    def remove(self, queue: Queue) -> None:
        entry = self.entries.pop(queue.path, None)
        if entry is not None and entry.parent is not None:
            entry.parent.children_in_order()  # which lets go of it

    def capacity_changed(self) -> None:
        for entry in self.entries.values():
            if entry.divisors is not None:
                entry.divisors = None
                entry.mark_stale()
