"""`idle`: an ask that fits gets placed. `starved`: an ask that could reserve a node does.

Both are judged by recounted values when scheduling comes to rest, and only for asks whose excuse may
have lapsed. Asks that share an excuse wait together, so a backlog costs one test and not one each.
"""

import heapq
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from hindcast.core.fold import Touched
from hindcast.core.invariants.violations import Invariant, Violation, ViolationTracker
from hindcast.core.model.books import Book, BookKey
from hindcast.core.model.events.decisions import Allocated, Configured
from hindcast.core.model.state import Node, Partition, Pod
from hindcast.core.rules import limits
from hindcast.core.rules.limits import recounted

Token = Book | Partition  # a partition stands for any of its nodes
# Partition, the books watched, whether nodes are, the step that last stirred it, and its asks.
SavedGroup = tuple[str, list[BookKey], bool, int, list[str]]


class Excuse(NamedTuple):
    name: Hashable
    watch: tuple[Token, ...]
    holds: Callable[[Iterable[Node]], bool]  # given the nodes that have changed since it last held


@dataclass(slots=True, eq=False)
class Group:
    excuse: Excuse
    pods: dict[Pod, None] = field(default_factory=dict)


class Liveness:
    def __init__(self, tracker: ViolationTracker) -> None:
        self._tracker, self._state = tracker, tracker.state
        self._due: dict[Pod, int] = {}  # to be judged at the next rest, with the event to blame
        self._groups: dict[Hashable, Group] = {}
        self._group_of: dict[Pod, Group] = {}
        self._watchers: dict[Token, dict[Group, None]] = {}
        self._stirred: dict[Group, int] = {}
        self._changed_nodes: dict[Node, None] = {}
        self._young: list[tuple[int, int, Pod]] = []  # a heap, by when each may reserve

    def follow(self, touched: Touched) -> None:
        idx, due = touched.cause_idx, self._due
        waiting, troubled = self._group_of, self._tracker.open
        for pod in touched.pods:
            if pod.phase == "pending" and not pod.gone:
                due[pod] = idx
            else:
                due.pop(pod, None)
            if waiting and pod in waiting:
                self._leave_group(pod)
            if troubled and (pod not in due or pod.reserved_node):
                self._tracker.update(("waiting", pod.app.partition.name, pod.spec.key, ""), None, idx)
        if waiting:
            self._stir(touched)

    def _stir(self, touched: Touched) -> None:
        idx, partitions = touched.cause_idx, self._state.partitions
        nodes, tokens = list(touched.nodes), list[Token]()
        if type(touched.cause) is not Allocated:  # which frees nothing, but for the node it had reserved
            tokens += self._watchers.keys() & touched.books
            on_nodes = (book for book in touched.books if book.scope == "node" and not book.gone)
            nodes += filter(None, (partitions[book.partition].nodes.get(book.name) for book in on_nodes))
        roused = [pod for node in nodes for pod in node.reservations.values()]
        if type(touched.cause) is Configured or any(queue.spec.dynamic for queue in touched.queues):
            roused += self._group_of
        for app in {*touched.apps, *(pod.app for pod in touched.pods if pod.spec.placeholder)}:
            roused += app.pods.values()
        for pod in roused:
            if pod in self._group_of:
                self._leave_group(pod)
                self._due[pod] = idx
        for node in nodes:
            self._changed_nodes[node] = None
            tokens.append(node.partition)
        for token in tokens:
            for group in self._watchers.get(token, ()):
                self._stirred[group] = idx

    def judge_at_rest(self) -> None:
        if not (self._due or self._stirred or self._young):
            return
        due, self._due = self._due, {}
        for group, idx in list(self._stirred.items()):
            if not group.excuse.holds(self._changed_nodes):
                for pod in list(group.pods):
                    self._leave_group(pod)
                    due[pod] = idx
        self._stirred.clear()
        self._changed_nodes.clear()
        while self._young and self._young[0][0] <= self._state.now_ns:
            if (pod := heapq.heappop(self._young)[2]) in self._group_of:
                self._leave_group(pod)
                due[pod] = pod.idx
        for pod in sorted(due, key=lambda pod: pod.idx):
            verdict = self._judge(pod)
            if isinstance(verdict, Violation):
                self._tracker.update(("waiting", pod.app.partition.name, pod.key, ""), verdict, due[pod])
            else:
                self._join_group(pod, verdict)

    def _judge(self, pod: Pod) -> Violation | Excuse:
        app, spec, partition = pod.app, pod.spec, pod.app.partition
        passed_over = limits.is_winding_down(app) or limits.is_backed_off(app) or not limits.is_reachable(app)
        if passed_over or limits.waits_for_placeholder(pod):
            return Excuse(app, (), lambda nodes: True)
        if cap := limits.blocker(pod, recounted):
            return _capped(cap, pod)
        if (own := partition.nodes.get(pod.reserved_node or "")) and _has_room(pod, own):
            return _violation("idle", pod, own, "it has room on the node that it reserved")
        if spec.required_node is not None:
            return self._judge_pinned(pod, partition.nodes.get(spec.required_node))
        old_enough_ns = limits.reserving_age_ns(self._state, pod)
        could_reserve = own is None and self._state.settings.reservations and not spec.node_selector
        must_reserve = could_reserve and old_enough_ns <= self._state.now_ns
        if could_reserve and not must_reserve:
            heapq.heappush(self._young, (old_enough_ns, pod.idx, pod))
        excuse = _no_node(pod, must_reserve)
        if excuse.name in self._groups or excuse.holds(partition.nodes.values()):
            return excuse
        open_nodes = [node for _, node in sorted(partition.nodes.items()) if _is_open(node)]
        if node := next((node for node in open_nodes if _has_room(pod, node)), None):
            return _violation("idle", pod, node, f"it fits on {node.id} and is within every limit")
        node = next(node for node in open_nodes if _is_large_enough(pod, node))
        return _violation("starved", pod, node, f"it has no reservation and could reserve {node.id}")

    def _judge_pinned(self, pod: Pod, node: Node | None) -> Violation | Excuse:
        if pod.reserved_node is not None:
            return Excuse(pod.app, (), lambda nodes: True)
        if node is None or not _is_large_enough(pod, node):
            return Excuse(("pinned", pod.app.partition), (pod.app.partition,), lambda nodes: False)
        invariant: Invariant = "idle" if _has_room(pod, node) else "starved"
        return _violation(invariant, pod, node, f"it could take or reserve its required node {node.id}")

    def _join_group(self, pod: Pod, excuse: Excuse) -> None:
        group = self._groups.get(excuse.name)
        if group is None:
            group = self._groups[excuse.name] = Group(excuse)
            for token in excuse.watch:
                self._watchers.setdefault(token, {})[group] = None
        group.pods[pod] = None
        self._group_of[pod] = group

    def _leave_group(self, pod: Pod) -> None:
        group = self._group_of.pop(pod)
        del group.pods[pod]
        if not group.pods:
            del self._groups[group.excuse.name]
            self._stirred.pop(group, None)
            for token in group.excuse.watch:
                del self._watchers[token][group]
                if not self._watchers[token]:
                    del self._watchers[token]

    def save(self) -> list[SavedGroup]:
        saved: list[SavedGroup] = [
            (pod.app.partition.name, [], False, idx, [pod.key]) for pod, idx in self._due.items()
        ]
        for group in self._groups.values():
            partition, watch = next(iter(group.pods)).app.partition, group.excuse.watch
            books = [token.key for token in watch if isinstance(token, Book)]
            keys = [pod.key for pod in group.pods]
            saved.append((partition.name, books, partition in watch, self._stirred.get(group, 0), keys))
        return saved

    def restore(self, saved: list[SavedGroup]) -> None:
        """An excuse cannot be saved, so a restored group is judged afresh when it is first stirred."""
        for number, (name, books, watches_nodes, stirred_idx, keys) in enumerate(saved):
            partition = self._state.partitions[name]
            watch: tuple[Token, ...] = tuple(partition.book(*key) for key in books)
            watch += (partition,) if watches_nodes else ()
            for pod in (partition.pods[key] for key in keys):
                if stirred_idx and not watch:
                    self._due[pod] = stirred_idx
                    continue
                self._join_group(pod, Excuse(number, watch, lambda nodes: False))
                if (old_enough_ns := limits.reserving_age_ns(self._state, pod)) > self._state.rested_ns:
                    heapq.heappush(self._young, (old_enough_ns, pod.idx, pod))
            if stirred_idx and watch:
                self._stirred[self._groups[number]] = stirred_idx


def _is_open(node: Node) -> bool:
    return node.schedulable and not node.reservations and not node.gone


def _is_large_enough(pod: Pod, node: Node) -> bool:
    capacity = node.capacity or {}
    return all(amount <= capacity.get(name, 0) for name, amount in pod.spec.resources.items())


def _has_room(pod: Pod, node: Node) -> bool:
    free = node.size - node.allocated.recounted - node.occupied.recounted
    return node.partition.units.has_room(pod.size, free) and limits.selects(pod, node)


def _no_node(pod: Pod, must_reserve: bool) -> Excuse:
    partition, sample = pod.app.partition, pod.look_alike()
    would_do = _is_large_enough if must_reserve else _has_room

    def holds(nodes: Iterable[Node]) -> bool:
        return not any(
            _is_open(node) and node.partition is partition and would_do(sample, node) for node in nodes
        )

    return Excuse((partition, limits.shape_of(pod), must_reserve), (partition,), holds)


def _capped(cap: limits.Cap, pod: Pod) -> Excuse:
    partition, size = pod.app.partition, pod.size if cap.lanes else 0
    watch: tuple[Token, ...] = (cap.book, cap.slots) if cap.slots else (cap.book,)
    if limits.is_cluster_size(cap):
        return Excuse(
            (cap.book, size),
            (*watch, partition),
            lambda nodes: limits.cluster_cap(partition, size, recounted) is not None,
        )
    return Excuse((cap, size), watch, lambda nodes: limits.is_reached(cap, partition, size, recounted))


def _violation(invariant: Invariant, pod: Pod, node: Node, why: str) -> Violation:
    return Violation(
        invariant=invariant,
        rule="unplaced" if invariant == "idle" else "unreserved",
        message=f"{pod.key} is still waiting at rest, although {why}",
        partition=node.partition.name,
        app_id=pod.app.id,
        node_id=node.id,
        alloc_key=pod.key,
        queue=pod.app.queue,
    )
