"""One application's pending asks, and which of them each pass needs to look at.

Asks that are alike in all but age form a *lane*. If the first cannot be placed or reserve, neither
can the rest, so only the first is on the ordinary agenda, along with any whose turn to preempt it is.
"""

from bisect import bisect_left, insort
from collections import deque
from typing import NamedTuple

from hindcast.core.model.state import App, Pod
from hindcast.core.rules.limits import is_reachable, shape_of
from hindcast.core.scheduler.index.agenda import Agenda, Item
from hindcast.core.scheduler.index.gates import Gates
from hindcast.core.scheduler.index.tree import Branch
from hindcast.core.scheduler.ordering import NO_PRIORITY, Key, app_key, ask_rank

OWN_NODE, OTHER_NODES = 0, 1  # the two rounds of the reserved pass


class Passes(NamedTuple):
    gates: Gates
    reserved: Agenda
    swaps: Agenda
    ordinary: Agenda


class Backlog:
    def __init__(self, app: App, leaf: Branch, passes: Passes) -> None:
        self.app, self.leaf, self._passes = app, leaf, passes
        self.asks: dict[Pod, Key | None] = {}  # with its lane; a reserved ask is in none
        self.members: dict[Pod, None] = {}  # real asks of a task group
        self._reachable = is_reachable(app)
        self._lanes: dict[Key, deque[tuple[Key, Pod]]] = {}
        self._priorities: dict[int, int] = {}  # how many asks have each
        self._priority, self._key = NO_PRIORITY, app_key(app, leaf.queue, leaf.policy, NO_PRIORITY)
        self._ordinary: dict[Pod, Item] = {}
        self._reserved: dict[Pod, list[Item]] = {}
        self._swap: Item | None = None

    def add(self, pod: Pod) -> None:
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
                self.call(pod)
            return
        name = self.asks[pod] = (
            shape_of(pod),
            spec.priority,
            spec.task_group,
            spec.placeholder,
            spec.required_node,
        )
        lane, entry = self._lanes.get(name), (ask_rank(pod), pod)
        if lane is None:
            lane = self._lanes[name] = deque([entry])
        elif entry > lane[-1]:
            lane.append(entry)
        else:
            insort(lane, entry)
        if lane[0][1] is pod:
            self.call(pod)

    def remove(self, pod: Pod) -> None:
        name = self.asks.pop(pod)
        self.members.pop(pod, None)
        if name is None:
            for item in self._reserved.pop(pod):
                item.agenda.remove(item)
        else:
            lane = self._lanes[name]
            position = 0 if lane[0][1] is pod else bisect_left(lane, (ask_rank(pod),))
            del lane[position]
            if not lane:
                del self._lanes[name]
            elif position == 0:
                self._succeed(pod, *lane[0])
        if (called := self._ordinary.pop(pod, None)) is not None:
            called.agenda.remove(called)
        priority = pod.spec.priority
        self._priorities[priority] -= 1
        if not self._priorities[priority]:
            del self._priorities[priority]
            self.reorder()

    def _succeed(self, pod: Pod, rank: Key, successor: Pod) -> None:
        item = self._ordinary.get(pod)
        if (
            item is not None
            and successor not in self._ordinary
            and item.agenda.hand_over(item, successor, rank)
        ):
            self._ordinary[successor] = self._ordinary.pop(pod)
        else:
            self.call(successor)

    def call(self, pod: Pod) -> None:
        """Have the ordinary pass look at this ask."""
        if (item := self._ordinary.get(pod)) is not None:
            item.agenda.move(item, self._passes.gates.ready, self._key)
        elif self._reachable:
            self._ordinary[pod] = self._passes.ordinary.add(pod, self.leaf, self._key, ask_rank(pod))

    def dismiss(self, pod: Pod) -> bool:
        """Take an ask off the ordinary agenda, unless it leads a lane."""
        name = self.asks[pod]
        if self.leaf.policy.backoff_asks or (name is not None and self._lanes[name][0][1] is pod):
            return False
        item = self._ordinary.pop(pod)
        item.agenda.remove(item)
        return True

    def rouse(self, pod: Pod | None = None) -> None:
        """Have the passes look again at one ask, or at all."""
        self._drop_swap()
        if self.members and self._reachable and self.app.placeholder.recorded:
            self._swap = self._passes.swaps.add(next(iter(self.members)), self.leaf, self._key, ())
        if pod is None:
            items = self._items()
        else:
            items = [*self._reserved.get(pod, ()), *([self._ordinary[pod]] if pod in self._ordinary else ())]
        for item in items:
            item.agenda.move(item, self._passes.gates.ready, self._key)

    def reorder(self) -> None:
        priority = max(self._priorities, default=NO_PRIORITY)
        if priority != self._priority and self._reachable:
            self.leaf.swap_priority(self._priority, priority)
        self._priority = priority
        key = app_key(self.app, self.leaf.queue, self.leaf.policy, priority)
        if key != self._key:
            self._key = key
            for item in self._items():
                item.agenda.move(item, item.gate, key)

    def _drop_swap(self) -> None:
        if self._swap is not None:
            self._swap.agenda.remove(self._swap)
            self._swap = None

    def _items(self) -> list[Item]:
        reserved = (item for items in self._reserved.values() for item in items)
        return [*self._ordinary.values(), *reserved, *([self._swap] if self._swap else ())]
