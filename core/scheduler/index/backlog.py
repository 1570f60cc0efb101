"""One application's pending asks, and which of them each pass needs to look at.

Asks that differ only in age form a series. If the oldest cannot be placed or reserve a node, neither can
the rest. So the ordinary pass is offered only the oldest of each series, and any ask whose turn it is to
preempt.

A series pays no heed to labels, since each Spark executor has one of its own. They matter only to an ask
that other pods keep off a node. Such an ask is *set apart*, into a series of those with the same labels.
"""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

from hindcast.core.model.state import App, Pod
from hindcast.core.rules.limits import is_reachable
from hindcast.core.rules.nodes import shape_of
from hindcast.core.scheduler.index.asks import AskEntry, SortedAsks
from hindcast.core.scheduler.index.queues import QueueEntry
from hindcast.core.scheduler.index.wait_lists import WaitLists
from hindcast.core.scheduler.ordering import NO_PRIORITY, Key, app_key, ask_rank

OWN_NODE, OTHER_NODES = 0, 1  # the two rounds of the reserved pass


class Passes(NamedTuple):
    wait_lists: WaitLists
    reserved: SortedAsks
    swaps: SortedAsks
    ordinary: SortedAsks


class AskSeries(deque[tuple[Key, Pod]]):
    """Its asks with their ranks, oldest first."""

    __slots__ = ("name",)
    name: Key  # all that they have in common


class Backlog:
    def __init__(self, app: App, leaf: QueueEntry, passes: Passes) -> None:
        self.app, self.leaf, self._passes = app, leaf, passes
        self.asks: dict[Pod, AskSeries | None] = {}  # with its series; a reserved ask is in none
        self.members: dict[Pod, None] = {}  # real asks of a task group
        self._reachable = is_reachable(app)
        self._series: dict[Key, AskSeries] = {}
        self._priorities: dict[int, int] = {}  # how many asks have each
        self._priority, self._key = NO_PRIORITY, app_key(app, leaf.queue, leaf.policy, NO_PRIORITY)
        self._ordinary: dict[Pod, AskEntry] = {}
        self._reserved: dict[Pod, list[AskEntry]] = {}
        self._swap: AskEntry | None = None

    def add(self, pod: Pod, labelled: Hashable = None) -> None:
        spec = pod.spec
        self._priorities[spec.priority] = self._priorities.get(spec.priority, 0) + 1
        if spec.priority > self._priority or spec.created_ns is not None:
            self.reorder()
        if spec.task_group is not None and not spec.placeholder:
            self.members[pod] = None
        if pod.reserved_node is not None:
            self.asks[pod] = None
            rounds = (OWN_NODE,) if spec.required_node else (OWN_NODE, OTHER_NODES)
            self._reserved[pod] = [
                self._passes.reserved.add(pod, self.leaf, self._key, (round_, pod.reserved_idx))
                for round_ in (rounds if self._reachable else ())
            ]
            if self.leaf.policy.backoff_asks:  # where its failures count, reserved or not
                self.offer(pod)
            return
        name = (shape_of(pod), spec.priority, spec.task_group, spec.placeholder, spec.required_node, labelled)
        series, row = self._series.get(name), (ask_rank(pod), pod)
        if series is None:
            series = self._series[name] = AskSeries([row])
            series.name = name
        elif row > series[-1]:
            series.append(row)
        else:
            insort(series, row)
        self.asks[pod] = series
        if series[0][1] is pod:
            self.offer(pod)

    def remove(self, pod: Pod) -> None:
        series = self.asks.pop(pod)
        self.members.pop(pod, None)
        if series is None:
            for entry in self._reserved.pop(pod):
                entry.owner.remove(entry)
        else:
            position = 0 if series[0][1] is pod else bisect_left(series, (ask_rank(pod),))
            del series[position]
            if not series:
                del self._series[series.name]
            elif position == 0:
                self._succeed(pod, *series[0])
        if (offered := self._ordinary.pop(pod, None)) is not None:
            offered.owner.remove(offered)
        priority = pod.spec.priority
        self._priorities[priority] -= 1
        if not self._priorities[priority]:
            del self._priorities[priority]
            self.reorder()

    def set_apart(self, pod: Pod) -> bool:
        """False if it needs no series of its own, or has one already."""
        series = self.asks[pod]
        if series is None or series.name[-1] is not None:
            return False
        self.remove(pod)
        self.add(pod, (pod.spec.namespace, frozenset((pod.spec.labels or {}).items())))
        self.leaf.mark_stale()
        return True

    def _succeed(self, pod: Pod, rank: Key, successor: Pod) -> None:
        entry = self._ordinary.get(pod)
        if (
            entry is not None
            and successor not in self._ordinary
            and entry.owner.hand_over(entry, successor, rank)
        ):
            self._ordinary[successor] = self._ordinary.pop(pod)
        else:
            self.offer(successor)

    def offer(self, pod: Pod) -> None:
        """Have the ordinary pass look at this ask."""
        if (entry := self._ordinary.get(pod)) is not None:
            entry.owner.move(entry, self._passes.wait_lists.ready, self._key)
        elif self._reachable:
            self._ordinary[pod] = self._passes.ordinary.add(pod, self.leaf, self._key, ask_rank(pod))

    def withdraw(self, pod: Pod) -> bool:
        """Take an ask out of the ordinary pass, unless it is the oldest of its series."""
        series = self.asks[pod]
        if self.leaf.policy.backoff_asks or (series is not None and series[0][1] is pod):
            return False
        entry = self._ordinary.pop(pod)
        entry.owner.remove(entry)
        return True

    def wake(self, pod: Pod | None = None) -> None:
        """Have the passes look again at one ask, or at all."""
        self._drop_swap()
        if self.members and self._reachable and self.app.placeholder.recorded:
            self._swap = self._passes.swaps.add(next(iter(self.members)), self.leaf, self._key, ())
        if pod is None:
            entries = self._entries()
        else:
            entries = [
                *self._reserved.get(pod, ()),
                *([self._ordinary[pod]] if pod in self._ordinary else ()),
            ]
        for entry in entries:
            entry.owner.move(entry, self._passes.wait_lists.ready, self._key)

    def reorder(self) -> None:
        priority = max(self._priorities, default=NO_PRIORITY)
        if priority != self._priority and self._reachable:
            self.leaf.swap_priority(self._priority, priority)
        self._priority = priority
        key = app_key(self.app, self.leaf.queue, self.leaf.policy, priority)
        if key != self._key:
            self._key = key
            for entry in self._entries():
                entry.owner.move(entry, entry.wait_list, key)

    def _drop_swap(self) -> None:
        if self._swap is not None:
            self._swap.owner.remove(self._swap)
            self._swap = None

    def _entries(self) -> list[AskEntry]:
        reserved = (entry for entries in self._reserved.values() for entry in entries)
        return [*self._ordinary.values(), *reserved, *([self._swap] if self._swap else ())]
